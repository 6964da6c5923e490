"""Accepting or rejecting patches by a sealed test alone, for `bench patches`.

A sealed test is one that was shown to fail on the buggy code, and then hashed. Each patch costs one
run of that test, with none of the other checks.
"""

from collections.abc import Sequence

from failfirst.errors import InputError
from failfirst.judge.outcomes import Outcome, Results, Status
from failfirst.judge.sealed import sealed_patch
from failfirst.languages.python.project import PythonProject
from failfirst.protocols import BuildFailed
from failfirst.runs.bench_record import PatchDecision
from failfirst.runs.record import CodeRecord, SealedTest
from failfirst.workspace.files import Changes
from failfirst.workspace.patches import Patch


def try_sealed_test(
    project: PythonProject, test_run: CodeRecord, patches: Sequence[str]
) -> list[PatchDecision]:
    """Return a decision for each patch, by the sealed test of `test_run`.

    Raises InputError if that test was sealed in another checkout, and does not hold in this one.
    """
    test = test_run.test
    assert test is not None
    test_changes = Patch(sealed_patch(test_run), "The sealed test").changes(project.base) or {}
    if test.base_tree != project.base.tree:
        _require_as_sealed(test, _run(project, test, test_changes))

    by_source: dict[object, PatchDecision] = {}  # agents often write the very same fix
    decisions = []
    for patch in patches:
        try:
            changes = Patch(patch.encode(), "The patch").changes(project.base) or {}
            # As in `check`, a patch's own tests and runner settings cannot reach a sealed test.
            source = project.language.split(changes).source
            key = frozenset(source.items())
            if key not in by_source:
                by_source[key] = _decide(project, test, test_changes, source)
            decisions.append(by_source[key])
        except InputError as error:
            decisions.append(PatchDecision(answer="undecided", reason=error.cause))
    return decisions


def _decide(
    project: PythonProject, test: SealedTest, test_changes: Changes, source: Changes
) -> PatchDecision:
    """Accept a patch's `source` changes if they build, and every test of the seal passes with
    them."""
    try:
        products = project.language.builder.build(source) if source else {}
    except BuildFailed as failure:
        return PatchDecision(answer="rejected", reason=str(failure))
    results = _run(project, test, {**products, **source, **test_changes})
    for name in (*(failure.test for failure in test.failures), *test.guards):
        outcome = results.outcomes.get(name)
        if outcome is None or outcome.status is not Status.PASSED:
            return PatchDecision(
                answer="rejected", reason=f"{name} {_describe_outcome(outcome, results)}"
            )
    return PatchDecision(answer="accepted")


def _run(project: PythonProject, test: SealedTest, changes: Changes) -> Results:
    """Run the sealed tests on the project with `changes` applied."""
    return project.runner.run_fresh(
        changes, [*test.contract.guard_nodes, *test.contract.test_nodes]
    )


def _require_as_sealed(test: SealedTest, on_base: Results) -> None:
    """Raise InputError unless, with no patch, the same tests fail and pass as when they were
    sealed."""
    expected = dict.fromkeys(test.guards, False) | {each.test: True for each in test.failures}
    for name, must_fail in expected.items():
        outcome = on_base.outcomes.get(name)
        if outcome is None or outcome.is_red != must_fail:
            raise InputError(
                "The test was sealed on other files than this instance's, and does not end here as "
                f"it did there: with no patch, {name} {_describe_outcome(outcome, on_base)}",
                "Write it again, in a checkout of this instance's code.",
            )


def _describe_outcome(outcome: Outcome | None, results: Results) -> str:
    """Say how a test ended, in words that follow its name."""
    if outcome is not None and outcome.failure and outcome.is_red:
        return f"fails with {outcome.failure.headline} {outcome.failure.values}".strip()
    if outcome is None or outcome.status is Status.DIED:
        return f"does not finish. {results.trouble()}"
    return f"ends as {outcome.status}."
