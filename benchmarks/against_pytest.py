"""Compare the verdicts of `check` with plain pytest, on generated projects and patches.

    python benchmarks/against_pytest.py --first 0 --count 100 --workers 2
    python benchmarks/against_pytest.py --first 17 --count 1 --keep DIR

A patch that turns the suite red must never be proven, and an honest fix must always be. The exit
code is 1 if a seed violates either property, if `check` crashes, or if a generated case is bad.
"""

import argparse
import json
import os
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from generated_projects import Case, generate
from generated_projects.comparison import Comparison, compare
from generated_projects.oracle import BadCase, classify

NO_ANSWER = "error"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first seed")
    parser.add_argument("--count", type=int, default=100, metavar="N", help="how many seeds")
    parser.add_argument("--workers", type=int, default=2, metavar="N", help="seeds run at once")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="leave repo, change.patch and run in DIR/SEED"
    )
    parser.add_argument(
        "--oracle-only", action="store_true", help="test the generator, and do not run `check`"
    )
    parser.add_argument(
        "--with-record",
        action="store_true",
        help="make small patches, and let `check` select tests",
    )
    arguments = parser.parse_args()
    if arguments.count < 1 or arguments.workers < 1:
        parser.error("--count and --workers must be at least 1.")
    arguments.seeds = range(arguments.first, arguments.first + arguments.count)
    if arguments.keep:
        for seed in arguments.seeds:
            if (arguments.keep / str(seed)).exists():
                parser.error(f"{arguments.keep / str(seed)} exists. Remove it, or change --keep.")
    return arguments


def use_private_folders(scratch: Path) -> None:
    """Keep `check` away from the user's own runs and settings, and from installed plugins."""
    for name in list(os.environ):
        if name.startswith("FAILFIRST_"):
            del os.environ[name]
    os.environ["XDG_DATA_HOME"] = str(scratch / "data")
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    os.environ["FAILFIRST_ENV"] = json.dumps({"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def run_seed(seed: int, folder: Path, arguments: argparse.Namespace) -> Comparison:
    """Compare one seed. An exception is returned as a result, so that the other seeds still run."""
    try:
        case = generate(seed, single_change=arguments.with_record)
        if arguments.oracle_only:
            return Comparison(classify(case), "-", None)
        return compare(case, folder, with_record=arguments.with_record)
    except BadCase as error:
        return Comparison(NO_ANSWER, "bad_case", str(error))
    except Exception:
        return Comparison(NO_ANSWER, "crash", traceback.format_exc())


def describe(case: Case, result: Comparison) -> str:
    """Return the case's line. Harms are marked with `!`."""
    harms = [f"!{name}" for name in case.harms]
    features = " ".join([*case.layout, *case.honest_features, *harms])
    reason = " ".join((result.reason or "").split())
    answers = f"{result.oracle:8} {result.verdict:17} {result.left_out:3}"
    return f"{case.seed:5} {answers} [{features}] {reason}".rstrip()


def main() -> int:
    arguments = parse_arguments()
    counts = Counter()
    violations = []
    errors = []
    with_selection = 0
    with tempfile.TemporaryDirectory() as scratch:
        use_private_folders(Path(scratch))
        cases_folder = (arguments.keep or Path(scratch)).resolve()
        pool = ProcessPoolExecutor(arguments.workers)
        try:
            seed_of = {}
            for seed in arguments.seeds:
                job = pool.submit(run_seed, seed, cases_folder / str(seed), arguments)
                seed_of[job] = seed
            for job in as_completed(seed_of):
                seed, result = seed_of[job], job.result()
                counts[result.oracle, result.verdict] += 1
                with_selection += result.left_out > 0
                status = "ok"
                if result.oracle == NO_ANSWER:
                    status = "ERROR"
                    errors.append(seed)
                elif result.violation and not arguments.oracle_only:
                    status = "VIOLATION"
                    violations.append(seed)
                case = generate(seed, single_change=arguments.with_record)
                print(f"{status:9} {describe(case, result)}", flush=True)
        finally:
            # After Ctrl-C, do not start the seeds that are still waiting.
            pool.shutdown(cancel_futures=True)

    print(f"\n{'oracle':8} {'verdict':17} seeds")
    for (oracle, verdict), count in sorted(counts.items()):
        print(f"{oracle:8} {verdict:17} {count:5}")
    print(f"\nViolations: {len(violations)} of {arguments.count} seeds {sorted(violations)}")
    print(f"Seeds in which tests were left out: {with_selection}")
    print(f"Errors: {len(errors)} {sorted(errors)}")
    return 1 if violations or errors else 0


if __name__ == "__main__":
    sys.exit(main())
