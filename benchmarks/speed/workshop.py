"""The projects and the peer that are measured, and the way that a command is timed."""

import argparse
import json
import subprocess
import sys
import tarfile
import tempfile
import time
import venv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

PEER = "mini-swe-agent==2.4.6"
RELEASES = {"django": "5.2.7", "sympy": "1.12", "more-itertools": "9.0.0"}
NEEDED = ["asgiref==3.10.0", "sqlparse==0.5.3", "mpmath==1.3.0"]
_WATCHED = Path(__file__).with_name("watched.py")


@dataclass(frozen=True)
class Pair:
    work: str
    ours: float
    theirs: float
    beside: str
    goal: float
    unit: str = "s"

    def row(self) -> str:
        ratio = self.ours / self.theirs
        goal = f"{self.goal:g}" + " (missed)" * (ratio > self.goal)
        cells = [f"{self.ours:.3g} {self.unit}", f"{self.beside}: {self.theirs:.3g} {self.unit}"]
        return f"| {self.work} | {' | '.join(cells)} | {ratio:.2f} | {goal} |"


@dataclass(frozen=True)
class Timed:
    started: float
    seconds: float
    output: bytes


@dataclass(frozen=True)
class Watched:
    timed: Timed
    record: dict
    megabytes: float


def timed(command, *, accept=(0,), **options) -> Timed:
    started = time.monotonic()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, **options)
    if accept and done.returncode not in accept:
        sys.exit(f"{command} failed:\n{(done.stdout + done.stderr).decode()[-3000:]}")
    return Timed(started, time.monotonic() - started, done.stdout)


class Workshop:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.folder, self.peak_mb = arguments.work.resolve(), 0.0
        self.folder.mkdir(exist_ok=True)
        self.history, self.clones = arguments.history, arguments.clones
        self.bugs, self.releases = arguments.bugs, arguments.release

    @cached_property
    def peer(self) -> Path:
        return self.venv("peer", [PEER]) / "mini"

    @cached_property
    def python(self) -> Path:
        return self.venv("python", NEEDED) / "python"

    def project(self, name: str) -> Path:
        """The source release as a checkout, in which nothing has run."""
        folder = self.folder / name
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", scratch]
                timed([*pip, "--no-binary", name, f"{name}=={RELEASES[name]}"])
                with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                    archive.extractall(scratch, filter="data")
                unpacked = next(path for path in Path(scratch).iterdir() if path.is_dir())
                timed(["git", "init", "-q", unpacked])
                timed(["git", "-C", unpacked, "add", "-A"])
                unpacked.rename(folder)
        return folder

    def failfirst(self, repo: Path, *arguments, accept=(0,), python=None, env=None) -> Watched:
        notes = self.folder / "watched.json"
        command = [sys.executable, _WATCHED, notes, *arguments, "--json", "--repo", repo]
        run = timed([*command, "--python", python or self.python], accept=accept, env=env)
        seen = json.loads(notes.read_text())
        self.peak_mb = max(self.peak_mb, seen["megabytes"])
        return Watched(run, json.loads(run.output), **seen)

    def venv(self, name: str, requirements: list[str]) -> Path:
        folder = self.folder / name
        if not (folder / "ready").exists():
            venv.create(folder, symlinks=True, with_pip=True)
            timed([folder / "bin/pip", "install", *requirements])
            (folder / "ready").touch()
        return folder / "bin"
