"""Downloading packages from the index that pip is configured to use.

`pip download` is not used, because it would run a package's `setup.py` outside the sandbox.

`release.py` uses this to set up a benchmark's task. The "row" in the messages is that task's entry
in the benchmark's file. A pin is a requirement with an exact version, such as `six==1.16.0`.
"""

import ast
import hashlib
import subprocess
import tarfile
from pathlib import Path

import httpx2
from unearth import PackageFinder, TargetPython, UnpackError
from unearth.errors import HashMismatchError

from failfirst.bench.task import Release
from failfirst.errors import SetupError

_ADVICE = "Check the row's `release`, the network, and pip's index-url."


class Index:
    """Downloads packages for one interpreter into the folder `downloads`. Raises SetupError."""

    def __init__(self, python: Path, downloads: Path) -> None:
        """`python` is run to read pip's settings, so nothing untrusted may be installed in it
        yet."""
        self._downloads, self._config = downloads, _pip_config(python)
        self._target = TargetPython(py_ver=_version(python))

    def source(self, release: Release) -> Path:
        """Download a release's source archive, check its sha256, and return its path."""
        pin = f"{release.package}=={release.version}"
        archive = self._download(pin, {"sha256": [release.sha256]}, no_binary=[release.package])
        if hashlib.sha256(archive.read_bytes()).hexdigest() != release.sha256:
            raise SetupError(f"The source of {pin} does not have the row's sha256.", _ADVICE)
        return archive

    def requirement(self, pin: str) -> Path:
        """Download `name==version` as a wheel, or as source if it has none, and return its path."""
        return self._download(pin, None, no_binary=[])

    def _download(
        self, pin: str, hashes: dict[str, list[str]] | None, no_binary: list[str]
    ) -> Path:
        """Download the best file for `name==version`. Packages in `no_binary` come only as
        source."""
        config = self._config
        index_urls = [
            *config.get("index-url", ["https://pypi.org/simple/"]),
            *config.get("extra-index-url", []),
        ]
        finder = PackageFinder(
            index_urls=[] if "no-index" in config else index_urls,
            find_links=config.get("find-links", []),
            trusted_hosts=config.get("trusted-host", []),
            target_python=self._target,
            no_binary=no_binary,
        )
        try:
            with finder.session:  # type: ignore[attr-defined]
                found = finder.find_best_match(pin, allow_yanked=True, hashes=hashes).best
                if found is None:
                    what = f"source of {pin} with the row's sha256" if hashes else pin
                    raise SetupError(f"The package index gave no {what}.", _ADVICE)
                return finder.download(found.link, self._downloads, hashes)
        except HashMismatchError as error:
            raise SetupError(f"{pin} does not have the expected sha256.", _ADVICE) from error
        except (httpx2.HTTPError, UnpackError, ValueError) as error:
            raise SetupError(f"Cannot download {pin}: {error}", _ADVICE) from error


def unpack(archive: Path, scratch: Path) -> Path:
    """Extract a source archive into `scratch`, and return the one folder that it holds."""
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(scratch, filter=_without_git)
        (top,) = scratch.iterdir()
    except (tarfile.TarError, ValueError, EOFError) as error:
        raise SetupError(
            f"{archive.name} is not a safe tar archive of one folder: {error}", _ADVICE
        ) from error
    return top


def _without_git(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A tar filter that drops `.git`, whose configuration and hooks could run any program."""
    return None if ".git" in member.name.lower().split("/") else tarfile.data_filter(member, folder)


def _version(python: Path) -> tuple[int, ...]:
    """Return an interpreter's version. All three numbers matter: a package may rule out 3.9.0 and
    allow 3.9.2."""
    code = "import sys; print(*sys.version_info[:3])"
    return tuple(map(int, subprocess.check_output([python, "-I", "-c", code]).split()))


def _pip_config(python: Path) -> dict[str, list[str]]:
    """Return pip's settings for installing, each as a list of words."""
    listing = subprocess.run(
        [python, "-I", "-m", "pip", "config", "list"], capture_output=True, text=True, check=False
    )
    values = dict(line.split("=", 1) for line in listing.stdout.splitlines() if "=" in line)
    return {
        key.removeprefix(section): str(ast.literal_eval(value)).split()
        for section in ("global.", "install.", ":env:.")
        for key, value in values.items()
        if key.startswith(section)
    }
