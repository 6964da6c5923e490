"""Scoring a fix by SWE-bench's rule: with the real tests in place, every listed test must pass.

The listed tests are the instance's FAIL_TO_PASS and PASS_TO_PASS.

An instance is one bug. Its FAIL_TO_PASS tests fail until the bug is fixed, and its PASS_TO_PASS
tests pass before and after. `reference` holds the project, with its maintainers' real fix and real
tests.
"""

from collections import defaultdict

from failfirst.bench.scoring.names import SweBenchNames
from failfirst.bench.scoring.reference import Reference
from failfirst.errors import SetupError
from failfirst.judge.outcomes import Status
from failfirst.runs.bench_record import FixScore
from failfirst.workspace.files import Changes

_PASSING = {Status.PASSED, Status.XFAILED, Status.XPASSED}
_UNHARMED = _PASSING | {Status.SKIPPED}


def score_fix(reference: Reference, patch: str) -> FixScore:
    """Return whether a patch applies, and whether it resolves the bug.

    Raises SetupError if even the real fix does not pass here. A PASS_TO_PASS name that matches no
    test is reported as unchecked, and does not count against the patch.
    """
    fix = reference.applied(patch)
    if fix is None:
        return FixScore(applies=False)
    failing, _ = _failing(reference, fix)
    if not failing:
        return FixScore(applies=True, resolved=True)
    # Before a fix is blamed, the real one must do better here.
    failing_with_real_fix, not_found = _failing(reference, reference.fix)
    unchecked = [name for name in not_found if name not in reference.answer.fail_to_pass]
    if broken := [name for name in failing_with_real_fix if name not in unchecked]:
        raise SetupError(
            f"Even with the real fix, {len(broken)} of the listed tests do not pass here. "
            f"The first: {broken[0]}",
            "Check the row's environment, --timeout and --max-memory.",
        )
    failing = [name for name in failing if name not in unchecked]
    return FixScore(applies=True, resolved=not failing, failing=failing, unchecked=unchecked)


def _failing(reference: Reference, fix: Changes) -> tuple[list[str], list[str]]:
    """Return the listed tests that do not pass with `fix`, and those of them that match no test."""
    answer, changes = reference.answer, {**fix, **reference.tests}
    paths = reference.project.base.paths | {p for p, file in reference.tests.items() if file}
    names = SweBenchNames(paths, lambda path: reference.source(reference.tests, path))
    allowed_statuses = dict.fromkeys(answer.pass_to_pass, _UNHARMED)
    allowed_statuses |= dict.fromkeys(answer.fail_to_pass, _PASSING)
    files = {
        *reference.test_files(reference.tests),
        *filter(None, map(names.file_named, allowed_statuses)),
    }
    runs = reference.run(changes, sorted(files)).values()
    seen: defaultdict[str, set[Status]] = defaultdict(set)
    for outcome in (outcome for run in runs for outcome in run.outcomes.values()):
        for name in names.of(outcome.id):
            seen[name].add(outcome.status)
    failing = [
        name
        for name, allowed in allowed_statuses.items()
        if seen[name].isdisjoint(allowed) or not seen[name] <= _UNHARMED
    ]
    # Where a file did not load, a missing test is a failure and not an unknown name.
    all_files_ran = not any(run.errors or run.process.stopped for run in runs)
    return failing, [name for name in failing if all_files_ran and not seen[name]]
