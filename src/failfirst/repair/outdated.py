"""What the repair loop does about old tests that may assert the bug: choosing which to have
reviewed, storing their updates, and adjusting the verdict. `old_tests.py` has the review.

For example, an old test expects the very result that the bug report calls wrong, so every right fix
breaks it. The tester (the model that writes tests) is then asked for a ruling on that test. The
hidden tests are those that judge the fix, and the run's `test.patch` holds them.
"""

from collections.abc import Sequence
from dataclasses import replace

from failfirst.judge.evidence import GivenTestSet
from failfirst.judge.judge import JudgedPatch
from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.seal import combined
from failfirst.judge.sealed import record_test
from failfirst.judge.table.cells import Result
from failfirst.judge.verdict import Decision, and_more
from failfirst.languages.project import Project
from failfirst.protocols import Kind
from failfirst.repair.old_tests import OldTestsReviewed
from failfirst.repair.run_files import BEFORE_UPDATE_PATCH
from failfirst.runs.folder import TEST_PATCH, RunFolder
from failfirst.runs.record import FixRecord, Repair
from failfirst.workspace.files import Changes

# A fix that breaks more tests than this is far more likely to be wrong than they are.
_MOST_RULINGS = 12


def maybe_outdated(project: Project, state: Repair, judged: JudgedPatch) -> list[str]:
    """Return the ids of the old test functions that a tester should be asked about.

    Those pass without the fix and fail with it, and have not been ruled to stay as they are. The
    list is empty unless the fix passes the hidden tests.
    """
    judgement = judged.decision.judgement
    passes_hidden_tests = bool(judgement.witnesses)
    if judged.decision.verdict != "regression" or not passes_hidden_tests or not judged.context:
        return []
    comparison, base = judged.context.comparison, project.base
    # The id of a case may hold a value that the fix produced, so only the function is named.
    broken = dict.fromkeys(
        without_case(each.test)
        for each in judgement.existing.broken
        if comparison.on_base(each.test).result is Result.PASSES
    )
    settled = {ruling.test for ruling in state.old_tests if ruling.outcome != "updated"}
    tests = []
    for test in broken:
        path = file_of(test)
        # A doctest, or a test that a plugin makes up, has no function that could be updated.
        code = project.for_testers.code_of_test(test, base.read(path))
        is_a_function = project.layout.kind(path) is Kind.TEST and bool(code)
        if is_a_function and test not in settled:
            tests.append(test)
    return tests if len(state.old_tests) + len(tests) <= _MOST_RULINGS else []


def record_rulings(
    run: RunFolder[FixRecord], state: Repair, project: Project, reviewed: OldTestsReviewed
) -> None:
    """Store the rulings, and make any update part of `test.patch`."""
    record, update = run.record, reviewed.update
    if update and record.test_patch:
        run.write(BEFORE_UPDATE_PATCH, (run.path / TEST_PATCH).read_bytes())
    # Saved first, so that no kill can leave an update which the verdict does not know of.
    state.old_tests += reviewed.rulings
    run.save()
    if update is None:
        return
    patch = project.base.diff(update.changes)
    if record.test:
        bundle, test = combined(record.test, update.test, patch, project.runner.command)
        record_test(run, bundle, test, "model")
        return
    run.write(TEST_PATCH, patch)
    record.test_patch = str(run.path / TEST_PATCH)
    if state.own_tests:  # with no ids, every test that the patch edits counts already
        state.own_tests += update.test.contract.test_nodes
    run.save()


def with_changed_tests_shown(
    decision: Decision, state: Repair, tests: GivenTestSet | None, fix: Changes
) -> Decision:
    """Turn `proven` into `behaviour_changed` if the tester or the fix changed an old test.

    In a repair the judge accepts every changed test, which is right only for those that the user
    gave as --tests.
    """
    if decision.verdict != "proven":
        return decision
    changed = [each.test for each in decision.judgement.existing.changed]
    if updated := _updated_by_a_tester(state, tests, changed):
        reason = (
            f"The fix passes, but only after a tester updated {updated[0]}{and_more(updated)} to "
            "agree with the report."
        )
    elif doctests := [test for test in changed if file_of(test) in fix]:
        reason = f"The fix itself changes the old test {doctests[0]}{and_more(doctests)}."
    else:
        return decision
    advice = "Read the old and the new expectation before you apply it."
    return replace(decision, verdict="behaviour_changed", reason=f"{reason} {advice}")


def _updated_by_a_tester(
    state: Repair, tests: GivenTestSet | None, changed: Sequence[str]
) -> list[str]:
    """Return the old tests that were updated in this run, or in the sealed run of --tests."""
    updated = [ruling.test for ruling in state.old_tests if ruling.outcome == "updated"]
    if updated or tests is None or not tests.is_sealed:
        return updated
    # A sealed test names an old function only if it updates it.
    sealed_functions = set(map(without_case, tests.named))
    return [test for test in changed if without_case(test) in sealed_functions]
