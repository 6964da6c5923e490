"""SWE-bench's rule for a fix: with the real tests in place, every listed test passes."""

from collections import defaultdict

from failfirst.bench.scoring.names import Names
from failfirst.bench.scoring.reference import Reference
from failfirst.errors import SetupError
from failfirst.judge.outcomes import Status
from failfirst.runs.bench_record import FixScore
from failfirst.workspace.files import Changes

_PASSING = {Status.PASSED, Status.XFAILED, Status.XPASSED}
_UNHARMED = _PASSING | {Status.SKIPPED}


def score_fix(reference: Reference, patch: str) -> FixScore:
    fix = reference.applied(patch)
    if fix is None:
        return FixScore(applies=False)
    failing, _ = _failing(reference, fix)
    if not failing:
        return FixScore(applies=True, resolved=True)
    # Before a fix is blamed, the real one must do better here.
    also, unnamed = _failing(reference, reference.fix)
    unchecked = [name for name in unnamed if name not in reference.answer.fail_to_pass]
    if broken := [name for name in also if name not in unchecked]:
        raise SetupError(
            f"Even with the real fix, {len(broken)} of the listed tests do not pass here. "
            f"The first: {broken[0]}",
            "Check the row's environment, --timeout and --max-memory.",
        )
    failing = [name for name in failing if name not in unchecked]
    return FixScore(applies=True, resolved=not failing, failing=failing, unchecked=unchecked)


def _failing(reference: Reference, fix: Changes) -> tuple[list[str], list[str]]:
    """The listed tests that do not pass, and those of them that no test answers to."""
    answer, changes = reference.answer, {**fix, **reference.tests}
    paths = reference.project.base.paths | {p for p, file in reference.tests.items() if file}
    names = Names(paths, lambda path: reference.source(reference.tests, path))
    wanted = dict.fromkeys(answer.pass_to_pass, _UNHARMED)
    wanted |= dict.fromkeys(answer.fail_to_pass, _PASSING)
    files = {*reference.test_files(reference.tests), *filter(None, map(names.file_named, wanted))}
    runs = reference.run(changes, sorted(files)).values()
    seen: defaultdict[str, set[Status]] = defaultdict(set)
    for outcome in (outcome for run in runs for outcome in run.outcomes.values()):
        for name in names.of(outcome.id):
            seen[name].add(outcome.status)
    failing = [
        name
        for name, good in wanted.items()
        if seen[name].isdisjoint(good) or not seen[name] <= _UNHARMED
    ]
    # Where a file did not load, a missing test is a failure and not an unknown name.
    is_whole = not any(run.errors or run.process.stopped for run in runs)
    return failing, [name for name in failing if is_whole and not seen[name]]
