"""Matching test cases whose ids change from run to run, as when one holds a uuid or the time.

`test_get[3f2a]` in one run and `test_get[91bc]` in the next both become `test_get[case 1]`, so that
their results can be compared. A run's tree is the version of the project's files that it ran on.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from failfirst.judge.table.runs import Run, Tree


def with_stable_ids(runs: Sequence[Run]) -> list[Run]:
    """Return the runs with each changing id replaced by its function and position.

    A function has changing ids if two runs of one tree collect different ids for it. A difference
    between two trees is not enough, since the patch may have changed a case on purpose.
    """
    first_seen: dict[tuple[Tree, str], list[str]] = {}
    unstable = set()
    for run in runs:
        for function, ids in run.cases.items():
            first = first_seen.setdefault((run.tree, function), ids)
            if first != ids and set(first) != set(ids):
                unstable.add(function)
    if not unstable:
        return list(runs)

    listings = defaultdict(list)
    for run in runs:
        for function in unstable.intersection(run.cases):
            listings[function].append(set(run.cases[function]))
    in_every_run = {function: set.intersection(*ids) for function, ids in listings.items()}
    return [_renamed(run, in_every_run) for run in runs]


def _renamed(run: Run, stable_ids: dict[str, set[str]]) -> Run:
    """Return a run in which each case that is not in `stable_ids` is named by its position."""
    names = {}
    for function, stable in stable_ids.items():
        changing = [test for test in run.cases.get(function, ()) if test not in stable]
        for position, test in enumerate(changing, 1):
            names[test] = f"{function}[case {position}]"
    if not names:
        return run
    results = replace(
        run.results,
        collected=[names.get(test, test) for test in run.results.collected],
        outcomes={names.get(test, test): each for test, each in run.results.outcomes.items()},
    )
    return replace(run, results=results)
