"""Compare the verdicts of `check` with plain vitest, jest, node --test, go test and cargo test.

    python benchmarks/against_runners.py --first 0 --count 30
    python benchmarks/against_runners.py --runner go --first 17 --count 1 --keep DIR

A patch that turns the suite red must never be proven, and an honest fix must always be. The exit
code is 1 if a seed violates either property, if `check` crashes, or if a generated case is bad.
"""

import argparse
import os
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from generated_languages import RENDERERS, Case, generate
from generated_languages.comparison import compare
from generated_projects.comparison import Comparison
from generated_projects.oracle import BadCase

NO_ANSWER = "error"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runner", action="append", choices=RENDERERS, help="default: all")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first seed")
    parser.add_argument("--count", type=int, default=30, metavar="N", help="seeds for each runner")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="leave each case in DIR/RUNNER-SEED"
    )
    return parser.parse_args()


def run_case(case: Case, folder: Path) -> Comparison:
    """Compare one case. An exception is returned as a result, so that the others still run."""
    try:
        return compare(case, folder)
    except BadCase as error:
        return Comparison(NO_ANSWER, "bad_case", str(error))
    except Exception:
        return Comparison(NO_ANSWER, "crash", traceback.format_exc())


def describe(case: Case, result: Comparison) -> str:
    """Return the case's line. Harms are marked with `!`."""
    status = "ERROR" if result.oracle == NO_ANSWER else "VIOLATION" if result.violation else "ok"
    features = " ".join([*case.honest_features, *(f"!{name}" for name in case.harms)])
    reason = " ".join((result.reason or "").split())
    answers = f"{result.oracle:8} {result.verdict:17}"
    return f"{status:9} {case.runner:6} {case.seed:5} {answers} [{features}] {reason}".rstrip()


def main() -> int:
    arguments = parse_arguments()
    counts = Counter()
    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        # Runs stay out of the user's data folder. The cache is used, as Go's is slow to fill.
        for name in [name for name in os.environ if name.startswith("FAILFIRST_")]:
            del os.environ[name]
        os.environ["XDG_DATA_HOME"] = f"{scratch}/data"
        cases_folder = (arguments.keep or Path(scratch)).resolve()
        for seed in range(arguments.first, arguments.first + arguments.count):
            for runner in arguments.runner or RENDERERS:
                case = generate(runner, seed)
                result = run_case(case, cases_folder / f"{runner}-{seed}")
                counts[runner, result.oracle, result.verdict] += 1
                if result.violation or result.oracle == NO_ANSWER:
                    faults.append(f"{runner}-{seed}")
                print(describe(case, result), flush=True)

    print(f"\n{'runner':7} {'oracle':8} {'verdict':17} seeds")
    for (runner, oracle, verdict), count in sorted(counts.items()):
        print(f"{runner:7} {oracle:8} {verdict:17} {count:5}")
    print(f"\nViolations and errors: {len(faults)} of {counts.total()} {faults}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
