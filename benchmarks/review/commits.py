"""Run `failfirst review` on real commits, each against its parent.

    python benchmarks/review/commits.py ROWS.jsonl CLONES WORK [--only TEXT] [-- OPTION ...]

A row has `repo` (OWNER/NAME), `commit`, `parent`, `needs` (the packages that its tests need),
`kind` and `expected`. Any other field is for scoring, and is not read. CLONES holds a git clone of
each repo, named OWNER+NAME, and is never changed. Each OPTION is passed to `review`.

WORK gets a folder for each commit. Its checkout and environment are made once. The review is run
again every time, and its answer is saved there as review.json.
"""

import argparse
import shutil
import sys
from functools import partial
from pathlib import Path

from reviewing import Case, measure_all, parse_arguments, read_rows, run

UV = Path(sys.executable).with_name("uv")
# packaging imports this in tests that it deselects, so without it the suite does not load whole.
ALSO_NEEDED = {"pypa/packaging": ["hypothesis"]}


def prepare(row: dict, clones: Path, folder: Path) -> None:
    """Make `folder`/repo at the row's commit and `folder`/venv, unless they are ready."""
    needs = [*row["needs"].split(), *ALSO_NEEDED.get(row["repo"], [])]
    ready = folder / "ready"
    if ready.exists() and ready.read_text().split() == needs:
        return
    shutil.rmtree(folder, ignore_errors=True)
    repo, venv = folder / "repo", folder / "venv"
    run("git", "clone", "--no-checkout", clones / row["repo"].replace("/", "+"), repo)
    run("git", "-C", repo, "checkout", "--detach", row["commit"])

    # An editable install points at one checkout, so each commit has an environment of its own.
    # They share their packages' files, which uv links from its cache.
    run(UV, "venv", "--python", sys.executable, venv)
    run(UV, "pip", "install", "--python", venv, "--compile-bytecode", "--editable", repo, *needs)

    # What the install generated, such as _version.py, must not count as part of the change.
    generated = run("git", "-C", repo, "ls-files", "--others", "--exclude-standard").splitlines()
    (repo / ".git/info/exclude").write_text("".join(f"/{path}\n" for path in generated))
    ready.write_text(" ".join(needs))


def make_case(row: dict, clones: Path, work: Path) -> Case:
    """Describe the review of one row."""
    commit, expected = row["commit"][:8], row.get("expected", "-")
    folder = work / f"{row['repo'].replace('/', '+')}-{commit}"
    label = f"{row['repo']:<28} {commit}  {row['kind']:<12} expected: {expected:<16}"
    return Case(label, folder, row["parent"], partial(prepare, row, clones, folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="a JSON Lines file of commits")
    parser.add_argument("clones", type=Path, help="a folder of git clones")
    arguments = parse_arguments(parser)
    rows = read_rows(arguments.rows)
    measure_all([make_case(row, arguments.clones, arguments.work) for row in rows], arguments)


if __name__ == "__main__":
    main()
