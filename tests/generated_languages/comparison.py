"""Put a generated case before both the project's own runner and `check`.

The runner is started plainly, on a plain copy. That part shares no code with failfirst.
"""

import subprocess
import tempfile
from pathlib import Path

from generated_projects.comparison import Comparison, write_case
from generated_projects.oracle import BadCase, write_tree
from javascript_projects import installed_packages
from projects import SANDBOX

import failfirst
from generated_languages import RENDERERS


def run_plainly(runner, files):
    """Return how the project's usual test command ends, in a new folder with these files."""
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), files)
        link_packages(runner, Path(folder))
        return subprocess.run(
            RENDERERS[runner].command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )


def link_packages(runner, folder):
    if runner in ("vitest", "jest"):
        (folder / "node_modules").symlink_to(installed_packages())


def classify(case):
    """Say what the patch does to the suite: `red`, `honest`, or `harmless` (a harm had no effect).

    Raises BadCase if the base is red, or if a patch with no harm is red or needs no fix to pass.
    """
    before = run_plainly(case.runner, case.before)
    if before.returncode != 0:
        raise BadCase(f"The base is not green.\n{before.stdout}")
    after = run_plainly(case.runner, case.after)
    if case.harms:
        return "harmless" if after.returncode == 0 else "red"
    if after.returncode != 0:
        raise BadCase(f"The honest patch is red.\n{after.stdout}")
    if run_plainly(case.runner, case.after_without_fix).returncode == 0:
        raise BadCase("No test fails without the fix.")
    return "honest"


def compare(case, folder):
    """Judge the case both ways. Its repository, patch and run are left in `folder`."""
    repo, patch = write_case(case, folder)
    link_packages(case.runner, repo)
    oracle = classify(case)
    options = {"sandbox": SANDBOX, "strength_time": 0, "compare_time": 0}
    try:
        answer = failfirst.check(patch, repo=repo, out=folder / "run", **options)
    except failfirst.FailfirstError as error:
        return Comparison(oracle, type(error).__name__, str(error))
    return Comparison(oracle, answer.verdict, answer.reason)
