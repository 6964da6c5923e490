"""Running the suite as several parts at once, for --jobs.

`tree` is the version of the project's files to test. `filler` makes the runs, and keeps the results
that count in its table. A part is green if it ran to its end with no failure.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from failfirst.judge.outcomes import Results, file_of
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.running.watchers import HangWatcher
from failfirst.judge.table.runs import Purpose, Run, RunRequest, Tree
from failfirst.workspace.parallel import in_parallel
from failfirst.workspace.process import StopReason


def split_files(tests: Sequence[str], jobs: int) -> list[list[str]]:
    """Cut the suite's files into at most `jobs` stretches with about as many tests in each."""
    parts: dict[int, list[str]] = {}
    tests_before = 0
    for file, count in Counter(map(file_of, tests)).items():
        middle = tests_before + count / 2
        parts.setdefault(int(middle * jobs / len(tests)), []).append(file)
        tests_before += count
    return list(parts.values())


def run_in_parts(
    filler: TableFiller, tree: Tree, jobs: int, report: Callable[[int], None]
) -> frozenset[str] | None:
    """Run the parts at once, and return the files that still have to run in one process.

    A test may fail only because an earlier one is in another part. So the table gets nothing from
    a part that is not green, or from those before it. None means that the whole suite has to run.
    `report` is told now and then how many tests have ended.
    """
    listing = filler.table.runs(tree, Purpose.LIST_SUITE)[0]
    parts = split_files(listing.results.collected, jobs)
    if len(parts) < 2:
        return None
    ended = [0] * len(parts)

    def run_part(number: int) -> Run:
        hang = HangWatcher({}, filler.timeout)

        def watch(results: Results) -> StopReason | None:
            ended[number] = len(results.outcomes)
            report(sum(ended))
            return hang(results)

        # Each part collects the whole suite, so that its tests find all modules imported as usual.
        request = RunRequest(Purpose.IN_ORDER, only=frozenset(parts[number]))
        return filler.runner.run(tree, request, watch)

    runs = in_parallel([partial(run_part, number) for number in range(len(parts))], jobs)
    last_red = max((n for n, run in enumerate(runs) if not _is_green(run)), default=-1)
    if last_red == len(parts) - 1:
        return None
    filler.add(runs[last_red + 1 :])
    return frozenset(file for part in parts[: last_red + 1] for file in part)


def _is_green(run: Run) -> bool:
    """Return True if a run went to its end with no failure."""
    results = run.results
    has_ended = results.ended_normally and not results.process.stopped
    has_red = any(outcome.is_red for outcome in results.outcomes.values())
    return has_ended and not has_red and results.process.exit_code == 0
