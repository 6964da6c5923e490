"""Outdated tests in a repair: which to ask about, storing an update, and the verdict after one."""

from dataclasses import replace

from failfirst.judge.evidence import GivenTestSet
from failfirst.judge.judge import JudgedPatch
from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.seal import combined
from failfirst.judge.sealed import record_test
from failfirst.judge.table.cells import Result
from failfirst.judge.verdict import Decision, and_more
from failfirst.languages.python.project import PythonProject
from failfirst.protocols import Kind
from failfirst.repair.old_tests import OldTestsReviewed, code_of
from failfirst.repair.run_files import BEFORE_UPDATE_PATCH
from failfirst.runs.folder import TEST_PATCH, RunFolder
from failfirst.runs.record import Repair

# A fix that breaks more tests than this is far more likely to be wrong than they are.
_MOST_RULINGS = 12


def maybe_outdated(project: PythonProject, state: Repair, judged: JudgedPatch) -> list[str]:
    """Return the test functions that a tester should be asked about.

    Those are old tests, broken by a fix that passes the hidden tests, which no ruling has upheld.
    """
    judgement = judged.decision.judgement
    if judged.decision.verdict != "regression" or not judgement.witnesses or not judged.context:
        return []
    comparison, base = judged.context.comparison, project.base
    # The id of a case may hold a value that the fix produced, so only the function is named.
    broken = dict.fromkeys(
        without_case(each.test)
        for each in judgement.existing.broken
        if comparison.on_base(each.test).result is Result.PASSES
    )
    settled = {ruling.test for ruling in state.old_tests if ruling.outcome != "updated"}
    tests = [
        test
        for test in broken
        if test not in settled and project.layout.kind(file_of(test)) is Kind.TEST
        if code_of(test, base.read(file_of(test)))
    ]
    return tests if len(state.old_tests) + len(tests) <= _MOST_RULINGS else []


def record_rulings(
    run: RunFolder, state: Repair, project: PythonProject, reviewed: OldTestsReviewed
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
        record_test(
            run, *combined(record.test, update.test, patch, project.runner.command), "model"
        )
        return
    run.write(TEST_PATCH, patch)
    record.test_patch = str(run.path / TEST_PATCH)
    if state.own_tests:  # with no ids, every test that the patch edits counts already
        state.own_tests += update.test.contract.test_nodes
    run.save()


def with_updates_shown(decision: Decision, state: Repair, tests: GivenTestSet | None) -> Decision:
    """Turn `proven` into `behaviour_changed` if it rests on a tester's update of an old test.

    The judge accepts every rewritten test in a repair, since the user may have given it.
    """
    updated = [ruling.test for ruling in state.old_tests if ruling.outcome == "updated"]
    if not updated and tests and tests.is_sealed:  # as from an earlier run, given as --tests
        changed = decision.judgement.existing.changed
        updated = [each.test for each in changed if each.change == "rewritten"]
    if decision.verdict != "proven" or not updated:
        return decision
    reason = (
        f"The fix passes, but only after a tester updated {updated[0]}{and_more(updated)} to agree "
        "with the report. Read the old and the new expectation before you apply it."
    )
    return replace(decision, verdict="behaviour_changed", reason=reason)
