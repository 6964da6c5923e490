"""What the judge gives to a language in order to compare behaviour, and what it gets back.

Comparing behaviour means making the same calls without and with a patch, to find results that
change although no test asks for that. The language does the work. This file chooses the tests whose
calls it may use.

The base is the code without the patch, and a tree is the base with some files changed. The outcome
table holds each test's results on each tree.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import Status, file_of
from failfirst.judge.table.runs import BASE, Purpose
from failfirst.protocols import TestSelector
from failfirst.runs.review_record import Behaviour, Difference
from failfirst.workspace.files import Changes

_SECONDS_IF_UNKNOWN = 0.03


@dataclass(frozen=True)
class CompareRequest:
    """Which patch to compare with the base, through which tests, and for how long."""

    edits: Sequence[Edit]
    """The changed files that are neither tests nor the runner's settings."""
    patched: Changes
    """The whole patch."""
    tests: Mapping[str, float]
    """The tests that do not fail with it, nearest to the change first, each with its seconds."""
    has_all_tests: bool
    """False if some tests are left out because they cannot be loaded beside the others."""
    before: Changes
    after: Changes
    """Two trees with the same tests, without and with the patch's source."""
    comparable: Collection[str]
    """The tests that those two trees have."""
    fail_to_pass: Collection[str]
    """The tests that fail without the patch, and so ask for a difference."""
    needs_reach: bool
    """Whether to list the changed code that no test reaches."""
    seconds: float


@dataclass(frozen=True)
class Compared:
    """The differences that were found, and how far the search got."""

    changes_source: bool
    """False if only tests, documentation, comments or settings changed."""
    differences: Sequence[Difference]
    behaviour: Behaviour


def compare_request(
    context: CheckContext,
    edits: Sequence[Edit],
    fail_to_pass: Collection[str],
    selector: TestSelector,
    seconds: float,
    *,
    needs_reach: bool,
) -> CompareRequest:
    """Build the request for a patch whose outcome table is full.

    `fail_to_pass` are the tests that show the fix. `seconds` limits the whole comparison.
    """
    comparison = context.comparison
    table, patched = comparison.table, comparison.patched
    tests = _usable_tests(context, fail_to_pass, selector)
    test_set = comparison.test_sets[-1]
    before, after, comparable = test_set.before, test_set.after, set(tests)
    if any(run.errors for run in table.runs(before)) and before != BASE:
        # The patch's tests need something that the base lacks, so the old ones are used.
        before, after = BASE, comparison.old_tests
        rewritten = {*fail_to_pass, *comparison.failing_only_as_they_were()}
        comparable = {test for test in tests if test in table.suite(BASE)} - rewritten
    return CompareRequest(
        edits=edits,
        patched=patched.changes,
        tests=tests,
        has_all_tests=not table.separate_groups(patched),
        before=before.changes,
        after=after.changes,
        comparable=comparable,
        fail_to_pass=fail_to_pass,
        needs_reach=needs_reach,
        seconds=seconds,
    )


def _usable_tests(
    context: CheckContext, fail_to_pass: Collection[str], selector: TestSelector
) -> dict[str, float]:
    """Return the tests that show the fix, and then the others that load in the same process."""
    table, patched = context.comparison.table, context.comparison.patched
    apart = {file for group in table.separate_groups(patched) for file in group}
    by_file: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for run in table.runs(patched, Purpose.IN_ORDER):
        for test, outcome in run.results.outcomes.items():
            if outcome.status is Status.PASSED and file_of(test) not in apart:
                by_file[file_of(test)][test] = outcome.seconds
    # Under --regression-time, the tests that reach the change may be among those that did not run.
    has_ended = table.ran_in_order(patched).union(table.unaffected(patched))
    for test in table.suite(patched):
        if test not in has_ended and file_of(test) not in apart:
            by_file[file_of(test)].setdefault(test, _SECONDS_IF_UNKNOWN)
    tests = {test: by_file[file_of(test)].get(test, 0.0) for test in fail_to_pass}
    for file in selector.rank(by_file, context.patch.source_edits):
        tests.update(by_file[file])
    return tests
