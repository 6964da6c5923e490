"""Run `check` on a folder of real bugs: with the real fix, with none, and with a comment for one.

    python benchmarks/real_fixes.py BUGS WORK [INSTANCE ...] [--workers N] [-- OPTION ...]

BUGS holds instances.jsonl and checkout.py. WORK keeps the checkouts and each
real-fix.json, so a second run does only what is left. Delete those to measure again. Each OPTION is
passed to `check`: without `--regression-time`, every project's whole suite runs.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

FAILFIRST = Path(sys.executable).with_name("failfirst")


@dataclass
class Result:
    project: str
    verdict: str
    seconds: float
    existing: int
    strength: float | None
    without: list[str]


def commented(repo: Path, fix: str) -> str:
    """A patch that adds a comment where the fix's first hunk is."""
    found = re.search(r"(?m)^\+\+\+ b/(\S+).*\n@@ -(\d+)", fix)
    assert found is not None
    path, number = found[1], int(found[2])
    lines = (repo / path).read_text("utf-8").splitlines(keepends=True)
    # Between two statements, so that it cannot fall inside a string.
    starts = [n for n, line in enumerate(lines[:-1]) if re.match(r"\s*(def|class|import) ", line)]
    at = min(starts, key=lambda n: abs(n - number)) or starts[1]
    hunk = f"@@ -{at},2 +{at},3 @@\n {lines[at - 1]}+# Fixed.\n {lines[at]}"
    return f"--- a/{path}\n+++ b/{path}\n{hunk}"


def check(folder: Path, name: str, patch: str, options: list[str]) -> tuple[dict, float]:
    (folder / f"{name}.patch").write_text(patch, "utf-8")
    command = [FAILFIRST, "check", "--accept-changed", "--json", "--out", folder / f"run-{name}"]
    command += ["--patch", folder / f"{name}.patch", "--tests", folder / "real-tests.patch"]
    command += ["--repo", folder / "repo", "--python", folder / "venv/bin/python"]
    command += options
    start = time.monotonic()
    record = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    record["verdict"] = record.get("verdict") or f"exit {record['exit_code']}"
    return record, time.monotonic() - start


def measure(arguments: argparse.Namespace, options: list[str], row: dict) -> Result:
    instance, bugs, work = row["instance_id"], arguments.bugs, arguments.work.resolve()
    folder, rows = work / instance, bugs / "instances.jsonl"
    if (kept := folder / "real-fix.json").exists():
        return Result(**json.loads(kept.read_bytes()))
    if not folder.exists():
        subprocess.run([sys.executable, bugs / "checkout.py", rows, instance, folder], check=True)
    (folder / "real-tests.patch").write_text(row["test_patch"], "utf-8")
    record, seconds = check(folder, "real", row["patch"], options)
    fakes = {"empty": "", "comment": commented(folder / "repo", row["patch"])}
    if arguments.real_only:
        fakes = {}
    without = [check(folder, name, patch, options)[0]["verdict"] for name, patch in fakes.items()]
    grounds = record.get("check") or {}
    existing = grounds.get("existing", {}).get("ran", 0)
    strength = (grounds.get("strength") or {}).get("score")
    said = f"{record['verdict']}, {existing} existing, strength {strength}; {', '.join(without)}"
    print(f"{instance:<28}{seconds:>5.0f} s  {said}  {record['reason'] or ''}", flush=True)
    result = Result(row["repo"], record["verdict"], seconds, existing, strength, without)
    kept.write_text(json.dumps(asdict(result)))
    return result


def line(name: str, results: list[Result]) -> str:
    seconds = [result.seconds for result in results]
    without = [verdict for result in results for verdict in result.without]
    cells = [
        name,
        len(results),
        sum(result.verdict == "proven" for result in results),
        f"{without.count('proven')} of {len(without)}",
        f"{statistics.median(result.existing for result in results):,.0f}",
        f"{statistics.median(seconds):.0f}",
        f"{max(seconds):.0f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("instances", nargs="*")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--real-only", action="store_true", help="skip the two that fix nothing")
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, options = parser.parse_args(sys.argv[1:end]), sys.argv[end + 1 :]
    rows = map(json.loads, (arguments.bugs / "instances.jsonl").read_bytes().splitlines())
    wanted = [r for r in rows if r["instance_id"] in (arguments.instances or [r["instance_id"]])]
    with ThreadPoolExecutor(arguments.workers) as pool:
        measure_one = partial(measure, arguments, options)
        results = list(pool.map(measure_one, wanted))
    print("\n| Project | Bugs | Real fix | No fix | Old tests | Median s | Slowest s |")
    print("|---|---|---|---|---|---|---|")
    for project in sorted({result.project for result in results}):
        print(line(project, [result for result in results if result.project == project]))
    print(line("All", results))
    print("\nWithout the fix:", dict(Counter(v for result in results for v in result.without)))
    scores = [result.strength for result in results if result.strength is not None]
    if scores:
        print(f"Median strength: {statistics.median(scores):.2f} over {len(scores)}")


if __name__ == "__main__":
    main()
