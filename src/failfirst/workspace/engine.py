"""The `podman` or `docker` client, an image that it has, and how a container of that is started."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import SetupError

ENGINES = ("podman", "docker")
_SECONDS_TO_ANSWER = 60
_SECONDS_TO_PULL = 3600
_REFERENCE = re.compile(
    r"([A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*"
    r"(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?",
    re.ASCII,
)
# podman reads `dir:name` and the like as a place on this machine.
_TRANSPORT = re.compile(r"(dir|oci|sif|ostree|tarball|atomic|[a-z]+-(archive|daemon|storage)):")
_SAFETY_FLAGS = (
    *("--rm", "--pull=never", "--log-driver=none", "--no-healthcheck", "--init=false"),
    *("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--ipc=private"),
    "--stop-timeout=0",  # the first process ignores every signal that can be ignored
    "--security-opt=label=disable",  # SELinux would refuse every mounted folder
)
# podman limits processes by default, but passes on the user's proxy, which may hold a password.
_FLAG_BY_ENGINE = {"docker": "--pids-limit=2048", "podman": "--http-proxy=false"}


@dataclass(frozen=True)
class Image:
    """A container image, and the engine (podman or docker) that has it."""

    name: str
    engine: Path
    id: str
    """Containers start from this, so that a tag which moves cannot change a run."""
    variables: dict[str, str]
    """The environment variables that the image sets with ENV."""

    @classmethod
    def find(cls, name: str) -> "Image":
        """Return the image from the first engine that has it, or pull it. Raises SetupError."""
        if len(name) > 400 or not _REFERENCE.fullmatch(name) or _TRANSPORT.match(name):
            raise SetupError(
                f"{name[:200]!r} is not an image's name.",
                "Give one such as python:3.12 or ghcr.io/owner/project:tag, in lower case.",
            )
        engines = _installed_engines()
        for engine in engines:
            if image := cls._inspect(engine, name):
                return image
        engine = _first_that_answers(engines)
        cause = f"{engine.name} has no image {name}."
        if not name.startswith("localhost/"):  # podman's prefix for what was built here
            done = ask(engine, "pull", "--quiet", _with_registry(name), seconds=_SECONDS_TO_PULL)
            if image := cls._inspect(engine, name):
                return image
            last_line = done.stderr.strip().rpartition(b"\n")[2]
            cause += f" Pulling it failed: {complaint(last_line)}"
        raise SetupError(
            cause,
            f"Check the name against `{engine.name} images`, then build it or pull it yourself.",
        )

    @classmethod
    def _inspect(cls, engine: Path, name: str) -> "Image | None":
        """Return the image if this engine has it."""
        done = ask(engine, "image", "inspect", name)
        if done.returncode:
            return None
        facts = json.loads(done.stdout)[0]
        entries = (entry.partition("=") for entry in (facts.get("Config") or {}).get("Env") or ())
        return cls(name, engine, facts["Id"], {key: value for key, _, value in entries if key})

    def command(
        self, argv: Sequence[str], options: Sequence[str] = (), *, network: bool = False
    ) -> list[str]:
        """Return the command line that runs `argv` in a container, in place of the entry point."""
        reach = f"--network={'host' if network else 'none'}"
        flags = [*_SAFETY_FLAGS, _FLAG_BY_ENGINE[self.engine.name], reach, *options]
        return [str(self.engine), "run", *flags, f"--entrypoint={argv[0]}", self.id, *argv[1:]]


def bind(source: Path, target: Path, *, writable: bool = False) -> str:
    """Return the engine's option that mounts the host's `source` at `target`."""
    fields = ["type=bind", f"source={source}", f"target={target}"]
    if not writable:
        fields.append("readonly")
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(fields)  # a path may hold a comma
    return f"--mount={row.getvalue()}"


def ask(
    engine: str | Path, *arguments: str, seconds: float = _SECONDS_TO_ANSWER
) -> "subprocess.CompletedProcess[bytes]":
    """Run an engine command. If it does not end in time, that is returned as exit code 1."""
    command = [str(engine), *arguments]
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, b"", b"no answer in %d seconds" % seconds)


def complaint(output: bytes) -> str:
    """Return the end of an engine's or an image's output as one line that is safe to print."""
    text = output[-2000:].decode(errors="replace")
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[-500:]


def _installed_engines() -> list[Path]:
    """Return the engines on PATH, or only the one that FAILFIRST_ENGINE names."""
    chosen = os.environ.get("FAILFIRST_ENGINE")
    if chosen and chosen not in ENGINES:
        raise SetupError(f"FAILFIRST_ENGINE is {chosen!r}.", "Set it to podman or docker.")
    names = [chosen] if chosen else ENGINES
    if found := [Path(path) for name in names if (path := shutil.which(name))]:
        return found
    raise SetupError(
        f"An image needs a container engine, and there is no {' or '.join(names)} on PATH.",
        "Install podman (`sudo apt install podman`, `brew install podman`) or Docker.",
    )


def _first_that_answers(engines: Sequence[Path]) -> Path:
    """Return the first engine that is running. Raises SetupError if none is."""
    complaints = []
    for engine in engines:
        done = ask(engine, "ps", "--quiet")
        if done.returncode == 0:
            return engine
        complaints.append(f"{engine.name}: {complaint(done.stderr)}")
    raise SetupError(
        f"No container engine answers. {' '.join(complaints)}",
        "Start it (Docker Desktop, `sudo systemctl start docker`, `podman machine start`), and "
        f"check that `{engines[0].name} ps` works for your user.",
    )


def _with_registry(name: str) -> str:
    """Put docker.io before a name that has no registry. podman may have no default, or may ask."""
    first, slash, _ = name.partition("/")
    return name if slash and ("." in first or ":" in first) else f"docker.io/{name}"
