"""Judge real fix commits of any project, whole and with their source changes left out.

    python benchmarks/real_commits.py CLONE COMMIT... --suite "npm test" --out results.jsonl

CLONE is a clone that this script may move from commit to commit, with its dependencies installed.
Each commit should be `proven` as it is, and never without its source. Which files are source is
decided here by the `--tests` pattern, and not by failfirst. Arguments after `--` go to `check`.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TEST_FILES = r"(^|/)(tests?|__tests__|__snapshots__|testdata|fixtures)/|[._](test|spec)s?\.\w+$"


def git(clone: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=clone, check=True, capture_output=True).stdout


def timed(argv: list[str], cwd: Path) -> tuple[subprocess.CompletedProcess[bytes], dict]:
    """Run a command. Returns how it ended, and its seconds on the clock and on the processor."""
    started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(argv, cwd=cwd, capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return done, {"seconds": round(time.monotonic() - started, 1), "cpu_seconds": round(cpu, 1)}


def check(clone: Path, patch: bytes, options: list[str]) -> dict:
    """Return the verdict of `failfirst check` on a patch to the clone as it stands."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "fix.patch").write_bytes(patch)
        argv = [str(Path(sys.executable).with_name("failfirst")), "check", "--json"]
        argv += ["--patch", f"{folder}/fix.patch", "--out", f"{folder}/run", *options]
        done, times = timed(argv, clone)
    record = json.loads(done.stdout)
    return {"verdict": record.get("verdict"), "reason": record.get("reason"), **times}


def measure(clone: Path, commit: str, arguments: argparse.Namespace, options: list[str]) -> dict:
    """Judge one commit both ways, and time the project's own command on it."""
    changed = git(clone, "diff", "--name-only", f"{commit}^", commit).decode().splitlines()
    test_files = [path for path in changed if re.search(arguments.tests, path)]
    diff = ["diff", "--binary", f"{commit}^", commit]
    git(clone, "checkout", "-q", "--detach", f"{commit}^")
    row = {"project": clone.name, "commit": commit}
    row["whole"] = check(clone, git(clone, *diff), options)
    if arguments.tests_only:
        tests_only = (arguments.tests_only / f"{commit}.patch").read_bytes()
    else:
        tests_only = git(clone, *diff, "--", *test_files) if test_files else b""
    row["without_source"] = check(clone, tests_only, options) if tests_only else None
    git(clone, "checkout", "-q", "--detach", commit)
    no_network = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    suite, times = timed([*no_network, f"ip link set lo up; {arguments.suite}"], clone)
    row["suite"] = {"exit_code": suite.returncode, **times}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("commits", nargs="+")
    parser.add_argument("--suite", required=True, help="the project's own test command")
    parser.add_argument("--tests", default=TEST_FILES, help="matches the paths of test files")
    parser.add_argument(
        "--tests-only",
        type=Path,
        help="a folder with COMMIT.patch for each commit, where tests sit inside source files",
    )
    parser.add_argument("--out", type=Path, required=True, help="a row is added for each commit")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:split])
    for commit in arguments.commits:
        row = json.dumps(measure(arguments.clone.resolve(), commit, arguments, words[split + 1 :]))
        print(row, flush=True)
        with arguments.out.open("a") as file:
            print(row, file=file)


if __name__ == "__main__":
    main()
