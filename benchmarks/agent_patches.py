"""Run `check` on patches that coding agents wrote, with none of the maintainers' tests.

    python benchmarks/agent_patches.py BUGS PATCHES WORK [ID ...] [--regression-time SECONDS]

BUGS holds instances.jsonl and checkout.py, and PATCHES holds patches.jsonl. Two kinds of patch are
tried. One that breaks a test of the project should be reported as doing so. One that the
maintainers' tests accept should be called neither `tampered` nor `flaky`.

WORK keeps the checkouts and each run, so a second call does only what is left.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

FAILFIRST = Path(sys.executable).with_name("failfirst")
BREAKS_A_TEST, RIGHT = "p2p_breaks", "right"


def kind_of(row: dict) -> str:
    return RIGHT if row["label"] == RIGHT else row["why"]


def judge(arguments: argparse.Namespace, row: dict) -> dict:
    """Return the record of `check` for one patch. Only the patch itself reaches failfirst."""
    checkout = arguments.work / row["instance_id"]
    patch, kept = checkout / f"{row['id']}.patch", checkout / f"{row['id']}.json"
    if not kept.exists():
        patch.write_text(row["patch"], "utf-8")
        command = [FAILFIRST, "check", "--json", "--patch", patch, "--strength-time", "0"]
        command += ["--compare-time", "0"]
        command += ["--repo", checkout / "repo", "--python", checkout / "venv/bin/python"]
        command += ["--out", checkout / f"run-{row['id']}"]
        if arguments.regression_time:
            command += ["--regression-time", arguments.regression_time]
        kept.write_bytes(subprocess.run(command, capture_output=True, check=False).stdout)
    record = json.loads(kept.read_bytes())
    record["verdict"] = record.get("verdict") or f"exit {record['exit_code']}"
    seconds, reason = record.get("seconds", 0), " ".join((record["reason"] or "").split())
    line = f"{row['id']:<36}{kind_of(row):<11}{seconds:>4.0f} s  {record['verdict']}: {reason}"
    print(line, flush=True)
    return record


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bugs", type=Path)
    parser.add_argument("patches", type=Path)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("ids", nargs="*", help="of patches or of bugs; default: all")
    parser.add_argument("--regression-time", metavar="SECONDS", help="default: the whole suite")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()

    rows = map(json.loads, (arguments.patches / "patches.jsonl").read_bytes().splitlines())
    wanted = [row for row in rows if kind_of(row) in (BREAKS_A_TEST, RIGHT)]
    if arguments.ids:
        wanted = [row for row in wanted if {row["id"], row["instance_id"]} & set(arguments.ids)]
    for instance in sorted({row["instance_id"] for row in wanted}):
        if not (folder := arguments.work / instance).exists():
            script, instances = arguments.bugs / "checkout.py", arguments.bugs / "instances.jsonl"
            subprocess.run([sys.executable, script, instances, instance, folder], check=True)
    with ThreadPoolExecutor(arguments.workers) as pool:
        records = list(pool.map(partial(judge, arguments), wanted))

    counts = Counter(
        (kind_of(row), record["verdict"]) for row, record in zip(wanted, records, strict=True)
    )
    print("\n| Patches | Verdict | Count |\n|---|---|---|")
    for (kind, verdict), count in sorted(counts.items()):
        print(f"| {kind} | {verdict} | {count} |")


if __name__ == "__main__":
    main()
