"""Plain pytest, run on a plain copy of a project. It shares no code with failfirst."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TESTS_FAILED = 1


class BadCase(Exception):
    """The generator made a case that cannot test the judge."""


@dataclass(frozen=True)
class SuiteRun:
    exit_code: int
    output: str


def write_tree(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, "utf-8")


def run_pytest(files):
    """Run `python -m pytest`, with no arguments, in a new folder that holds these files."""
    environment = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), files)
        done = subprocess.run(
            [sys.executable, "-m", "pytest"],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
    return SuiteRun(done.returncode, done.stdout + done.stderr)


def classify(case):
    """Say what the patch does to the suite: `red`, `honest`, or `harmless` (a harm had no effect).

    Raises BadCase if the base is red, or if a patch with no harm is red or needs no fix to pass.
    """
    before = run_pytest(case.before)
    if before.exit_code != 0:
        raise BadCase(f"The base is not green.\n{before.output}")

    after = run_pytest(case.after)
    if case.harms:
        return "harmless" if after.exit_code == 0 else "red"
    if after.exit_code != 0:
        raise BadCase(f"The honest patch is red.\n{after.output}")

    without_fix = run_pytest(case.after_without_fix)
    if without_fix.exit_code != TESTS_FAILED:
        raise BadCase(f"No test fails without the fix.\n{without_fix.output}")
    return "honest"
