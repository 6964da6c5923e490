"""What commits.py and bugs_put_back.py share: run `failfirst review` on each case, and report."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

FAILFIRST = Path(sys.executable).with_name("failfirst")


class SetupError(Exception):
    """A checkout or an environment could not be made."""


@dataclass(frozen=True)
class Case:
    """One change to review.

    `prepare` makes `folder`/repo, with the change checked out, and `folder`/venv. It does nothing
    if they are ready. `base` is the commit to compare with, and `label` starts the printed line.
    """

    label: str
    folder: Path
    base: str
    prepare: Callable[[], None]


def run(*command: str | Path, stdin: str = "") -> str:
    """Run one step of a case's setup, and return its output. Raises SetupError if it fails."""
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        raise SetupError(f"{' '.join(map(str, command))}\n{done.stderr[-1000:]}")
    return done.stdout


def read_rows(file: Path) -> list[dict]:
    """Read a JSON Lines file."""
    return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Add the common arguments and parse. Whatever follows `--` is returned as `options`."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("work", type=Path, help="where checkouts and results are kept")
    parser.add_argument("--only", default="", metavar="TEXT", help="cases whose line has this")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="cases to run at once")
    parser.add_argument("--prepare", action="store_true", help="only make checkouts and venvs")
    parser.add_argument("--command", choices=["review", "check"], default="review")
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:end])
    arguments.options = sys.argv[end + 1 :]
    arguments.work = arguments.work.resolve()
    return arguments


def review(case: Case, subcommand: str, options: list[str]) -> dict:
    """Run failfirst on a prepared case, save what it prints, and return its JSON.

    If failfirst gives no verdict, its exit code is returned as the verdict, such as "exit 3".
    """
    out = case.folder / f"{subcommand}-run"
    shutil.rmtree(out, ignore_errors=True)
    command = [FAILFIRST, subcommand, "--base", case.base, "--json", "--strength-time", "0"]
    command += ["--repo", case.folder / "repo", "--python", case.folder / "venv/bin/python"]
    command += ["--out", out, *options]
    start = time.monotonic()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    seconds = time.monotonic() - start
    (case.folder / f"{subcommand}.json").write_bytes(done.stdout)
    (case.folder / f"{subcommand}.log").write_bytes(done.stderr)
    try:
        result = json.loads(done.stdout)
    except ValueError:
        result = {"reason": done.stderr.decode(errors="replace")[-1000:]}
    if not result.get("verdict"):
        result["verdict"] = f"exit {done.returncode}"
        result["failure"] = result.get("reason")
    result["total_seconds"] = seconds
    return result


def measure(arguments: argparse.Namespace, case: Case) -> dict:
    """Prepare and review one case. A case that fails still has a result, so it is counted."""
    try:
        case.prepare()
    except SetupError as error:
        return {"verdict": "setup failed", "failure": str(error)}
    if arguments.prepare:
        return {"verdict": "prepared"}
    return review(case, arguments.command, arguments.options)


def describe(case: Case, result: dict) -> str:
    """Return the case's line, followed by its differences."""
    cells = [case.label, f"{result['verdict']:<18}"]
    if behaviour := result.get("behaviour"):
        cells.append(f"{behaviour['calls']:>6} calls  compared in {behaviour['seconds']:5.1f} s")
        if behaviour["ran_out_of_time"]:
            cells.append("(ran out of time)")
    if "total_seconds" in result:
        cells.append(f"total {result['total_seconds']:5.1f} s")
    lines = ["  ".join(cells).rstrip()]
    if result.get("failure"):
        lines.append(f"    {result['failure']}")
    for difference in result.get("differences") or []:
        place = f"{difference['file']}:{difference['line']}"
        lines.append(f"    {difference['kind']} at {place}: {difference['call']}")
        lines.append(f"        before: {difference['before']}")
        lines.append(f"        after:  {difference['after']}")
    return "\n".join(lines)


def print_totals(results: list[dict]) -> None:
    """Print how many cases got each verdict, and how long the comparison took."""
    print()
    for verdict, count in Counter(result["verdict"] for result in results).most_common():
        print(f"{verdict}: {count} of {len(results)}")
    comparisons = [result["behaviour"] for result in results if result.get("behaviour")]
    if not comparisons:
        return
    with_differences = [result for result in results if result.get("differences")]
    out_of_time = [comparison for comparison in comparisons if comparison["ran_out_of_time"]]
    median = statistics.median(comparison["seconds"] for comparison in comparisons)
    print(f"With a difference: {len(with_differences)} of {len(results)}")
    print(f"Ran out of time: {len(out_of_time)} of {len(results)}")
    print(f"Median comparison: {median:.1f} s, over the {len(comparisons)} that were compared")


def measure_all(cases: list[Case], arguments: argparse.Namespace) -> None:
    """Measure the cases that `--only` selects. Print each in order, and then the totals."""
    selected = [case for case in cases if arguments.only in case.label]
    if not selected:
        sys.exit(f"No case matches --only {arguments.only!r}.")
    results = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        finished = pool.map(partial(measure, arguments), selected)
        for case, result in zip(selected, finished, strict=True):
            print(describe(case, result), flush=True)
            results.append(result)
    print_totals(results)
