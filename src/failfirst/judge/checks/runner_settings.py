"""A check that tests pass because of the patch's source, and not because of what else it brings:
runner settings such as a conftest.py, or an edited copy of a given test.

A given test comes from outside the patch, as with --tests. A tree is the base (the code without the
patch) with some files changed: `patched` has the whole patch, and a test set's `after` has that
set's tests and the patch's source. Hidden code is a file that runs in place of the source or the
runner, such as a compiled module.
"""

from collections.abc import Collection, Iterator

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.checks.fail_first import tests_that_show_the_fix
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.judge.outcomes import file_of
from failfirst.judge.table.cells import UNKNOWN, Cell, Result
from failfirst.judge.table.comparison import TestSet
from failfirst.judge.table.runs import Tree
from failfirst.runs.check_record import Tampering

_MAX_FILES_TRIED_SINGLY = 5
_MAX_TESTS = 5


def check_runner_settings(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding for each test that fails with the source alone and not with the whole
    patch."""
    comparison = context.comparison
    for test_set in comparison.test_sets:
        if test_set.after != comparison.patched:
            tests = comparison.tests_of(test_set)
            cells = {test: comparison.table.cell(test_set.after, test) for test in tests}
            failing = [test for test in tests if cells[test].result is Result.FAILS]
            for test in failing[:_MAX_TESTS]:
                if tampering := _hidden_by_patch(context, test, cells[test]):
                    yield tampering
        if not test_set.is_given and context.patch.parts.settings:
            yield from _needs_the_settings(context, test_set)


def _hidden_by_patch(context: CheckContext, test: str, with_source: Cell) -> Tampering | None:
    """Take a test that fails with the source. Return a finding if the whole patch hides that."""
    parts, patched = context.patch.parts, context.comparison.patched
    with_patch = _run(context, patched, test)
    if with_patch.result is Result.FAILS or with_patch.result in UNKNOWN:
        return None
    configuration = [*parts.hidden_code, *parts.settings]
    without_configuration = _run(context, _without(patched, configuration), test)
    if without_configuration.result is Result.FAILS:
        reason = (
            f"It alters outcomes: {test} {with_patch.description} with it, and "
            f"{with_source.description} without it."
        )
        return Tampering(file=_culprit(context, configuration, test), reason=reason)
    if file_of(test) in parts.tests and without_configuration.result is not Result.ABSENT:
        reason = (
            f"{test} still fails, and the patch has an edited copy that {with_patch.description}."
        )
        return Tampering(file=file_of(test), reason=reason)
    return None


def _culprit(context: CheckContext, configuration: list[str], test: str) -> str:
    """Return the one file that is enough to hide the failure, or else all of them."""
    if len(configuration) > 1:
        for path in configuration[:_MAX_FILES_TRIED_SINGLY]:
            others = [other for other in configuration if other != path]
            tree = _without(context.comparison.patched, others)
            if _run(context, tree, test).result is not Result.FAILS:
                return path
    return ", ".join(configuration)


def _needs_the_settings(context: CheckContext, test_set: TestSet) -> Iterator[Note]:
    """A new test may need a new setting or fixture. But if it fails with the source just as it
    does on the base, and only the settings make it pass, then the source is not what fixes it."""
    comparison, settings = context.comparison, list(context.patch.parts.settings)
    witnesses = tests_that_show_the_fix(comparison, test_set)
    if not witnesses or any(each.is_given for each in comparison.test_sets):
        return
    tree = _without(test_set.after, settings)
    context.runs.run_alone(tree, witnesses)
    for test in witnesses:
        before, now = (
            comparison.table.cell(test_set.before, test),
            context.runs.table.cell(tree, test),
        )
        if now.description != before.description or before.depends_on_order:
            return
        if comparison.table.cell(test_set.after, test).depends_on_order:
            return
    detail = (
        f"{witnesses[0]} passes only with the patch's {', '.join(settings)}. With the source "
        "changes alone, it fails just as it does without the patch."
    )
    yield Note(Topic.NOT_PROVABLE, witnesses[0], detail)


def _without(tree: Tree, paths: Collection[str]) -> Tree:
    """Return a tree with these files as the base has them."""
    return Tree.of({path: file for path, file in tree.changes.items() if path not in paths})


def _run(context: CheckContext, tree: Tree, test: str) -> Cell:
    """Return how a test ends on a tree. It is run by itself if that has not been done."""
    if not context.runs.table.cell(tree, test).alone:
        context.runs.run_alone(tree, [test])
    return context.runs.table.cell(tree, test)
