"""Run `failfirst review` on changes that put a real bug back, where no test notices.

    python benchmarks/review/bugs_put_back.py BUGS WORK [--only TEXT] [-- OPTION ...]

The base is the fixed source with the tests from before the fix, and the change undoes the fix.
BUGS holds instances.jsonl and checkout.py. Each OPTION is passed to `review`: without
`--regression-time`, every project's whole suite runs.

WORK gets a folder for each bug. Its checkout and environment are made once. The review is run
again every time, and its answer is saved there as review.json.
"""

import argparse
import shutil
import sys
from functools import partial
from pathlib import Path

from reviewing import Case, measure_all, parse_arguments, read_rows, run

GIT_AUTHOR = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@invalid"]


def prepare(row: dict, bugs: Path, folder: Path) -> None:
    """Make the bug's checkout, with one commit that fixes it and one that undoes the fix."""
    ready = folder / "ready"
    if ready.exists():
        return
    # checkout.py writes issue.md last, so a folder without it was left half made.
    if not (folder / "issue.md").exists():
        shutil.rmtree(folder, ignore_errors=True)
        checkout, instances = bugs / "checkout.py", bugs / "instances.jsonl"
        run(sys.executable, checkout, instances, row["instance_id"], folder)
    git = ["git", "-C", folder / "repo", *GIT_AUTHOR]
    run(*git, "apply", "--index", stdin=row["patch"])
    run(*git, "commit", "--message", "Base")
    run(*git, "revert", "--no-commit", "HEAD")
    run(*git, "commit", "--message", "Change")
    ready.touch()


def make_case(row: dict, bugs: Path, work: Path) -> Case:
    """Describe the review of one bug."""
    folder = work / row["instance_id"]
    label = f"{row['instance_id']:<26} bug put back  expected: differs"
    return Case(label, folder, "HEAD~1", partial(prepare, row, bugs, folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", type=Path, help="the folder with instances.jsonl and checkout.py")
    arguments = parse_arguments(parser)
    rows = read_rows(arguments.bugs / "instances.jsonl")
    measure_all([make_case(row, arguments.bugs, arguments.work) for row in rows], arguments)


if __name__ == "__main__":
    main()
