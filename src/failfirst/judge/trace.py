"""Asking a test runner to watch the lines of a fix, and reading what it saw."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from failfirst.judge.outcomes import Results


@dataclass(frozen=True)
class Trace:
    """What a test runner is to watch in one run."""

    lines: Mapping[str, Collection[int]]
    """The lines to watch, by file."""
    tests: Collection[str]
    """The tests in which a failed assertion is noted, whatever the runner then reports."""
    ordinary_files: Collection[str] = ()
    """The watched files that are not part of a test runner, and so have no business with one."""
    hide_runner: bool = False
    """Whether the process looks as it does in production while those files' lines run."""


def traced(results: Results, what: Literal["ran", "raised", "meddled"]) -> list[tuple[str, str]]:
    """Return (file, value) pairs: each line that ran, each test in which an assertion failed, or
    each change that the watched code made to the runner."""
    return sorted(
        (file, str(finding[what]))
        for finding in results.findings
        if what in finding and isinstance(finding.get("files"), list)
        for file in finding["files"]
    )


def lines_run(results: Results) -> set[tuple[str, int]] | None:
    """Return the watched lines that ran, or None if something turned the tracing off."""
    if not any(finding.get("traced") for finding in results.findings):
        return None
    return {(file, int(line)) for file, line in traced(results, "ran") if line.isdecimal()}
