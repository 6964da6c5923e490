"""The outcome table, with what is needed to read it: the trees, and which tests the patch edits.

The table has a row for each test and a column for each tree, which is a version of the project's
files. `BASE` is the tree without the patch. A patch can rename or move a test, so `former` and
`successor` translate its id between the base and the patched tree. An id is `path::function[case]`.
A subtest is a case that becomes known only as its function runs, as in Go.
"""

import difflib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from failfirst.judge.evidence import TestOrigin
from failfirst.judge.outcomes import case_of, file_of, is_within, without_case
from failfirst.judge.table.cells import Cell, Result
from failfirst.judge.table.runs import BASE, Tree
from failfirst.judge.table.table import OutcomeTable
from failfirst.protocols import TestDefinition
from failfirst.runs.check_record import Oracle

# A new function that has this much in common with one that is gone is that function, edited.
_SIMILAR = 0.75
_MAX_COMPARED_PAIRS = 2500


@dataclass(frozen=True)
class Definitions:
    """The code of the test functions in some changed files, by id, before and after."""

    old: Mapping[str, TestDefinition] = field(default_factory=dict)
    new: Mapping[str, TestDefinition] = field(default_factory=dict)

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The new id of each function that was renamed or moved, by its old id."""
        gone = [function for function in self.old if function not in self.new]
        added = {function: each for function, each in self.new.items() if function not in self.old}
        renamed = {}
        # Exact matches go first, so that a similar function cannot take their place.
        for function in gone:
            same = (new for new, each in added.items() if each.code == self.old[function].code)
            if match := next(same, None):
                renamed[function] = match
                del added[match]
        gone = [function for function in gone if function not in renamed]
        if len(gone) * len(added) <= _MAX_COMPARED_PAIRS:
            for function in gone:
                if match := _most_similar(self.old[function], added):
                    renamed[function] = match
                    del added[match]
        return renamed

    @cached_property
    def former_name(self) -> dict[str, str]:
        """The old id of each function that was renamed or moved, by its new id."""
        return {new: old for old, new in self.renamed.items()}

    @cached_property
    def written(self) -> set[str]:
        """The functions that are new or edited. One that only moved is neither."""
        written = set()
        for function, new in self.new.items():
            old = self.old.get(self.former_name.get(function, function))
            if old is None or old.code != new.code:
                written.add(function)
        return written

    def versions(self, old_test: str) -> tuple[TestDefinition | None, TestDefinition | None]:
        """Return the code of a test of the base, and what it becomes."""
        function = without_case(old_test)
        return self.old.get(function), self.new.get(self.renamed.get(function, function))

    def loses_its_assertions(self, old_test: str) -> bool:
        """Return True if a test of the base had assertions, and the patch leaves it none."""
        old, new = self.versions(old_test)
        return old is not None and new is not None and old.has_assertions and not new.has_assertions


@dataclass(frozen=True)
class TestSet:
    """Tests that are meant to show the fix: the patch's own, or one set that the user gave."""

    before: Tree
    after: Tree
    """`before` plus the patch's source, and nothing else."""
    origin: TestOrigin
    files: Collection[str] = ()
    """The test files that the set adds or changes."""
    named: Sequence[str] = ()
    """If the user or a seal names tests, only these count."""
    definitions: Definitions = field(default_factory=Definitions)
    oracle: Oracle | None = None
    """Known already for a sealed test."""

    @property
    def is_given(self) -> bool:
        """A set that the user gave must show the fix, whatever other tests do."""
        return self.origin is not TestOrigin.PATCH


@dataclass(frozen=True)
class Comparison:
    """Answers questions about a patch from the table alone."""

    table: OutcomeTable
    patched: Tree
    """The whole patch."""
    old_tests: Tree
    """The patch's source, under the base's tests, helpers and runner settings."""
    test_sets: Sequence[TestSet] = ()
    definitions: Definitions = field(default_factory=Definitions)
    """Between the base and `patched`."""

    def on_base(self, test: str) -> Cell:
        """Return the base's cell for a test of the patched tree, under the id that it had there."""
        table, former = self.table, self.former(test)
        cell = table.cell(BASE, former)
        if table.tests_in(BASE, former) or (cell.worst and cell.worst.does_not_load):
            return cell
        if table.is_error_row(former) and cell.observations:
            return cell
        # If the base's suite does not have it, it does not matter how it ends when it is named.
        return Cell(if_empty=Result.ABSENT)

    def former(self, test: str) -> str:
        """Return the id that a test of the patched tree has on the base."""
        if self.table.is_subtest(test):
            same_case = self.former(without_case(test)) + case_of(test)
            return self._subtest_predecessors.get(test, same_case)
        return self._predecessors.get(test, test)

    def successor(self, old_test: str) -> str:
        """Return the id that a test of the base has on the patched tree."""
        if self.table.is_subtest(old_test):
            same_case = self.successor(without_case(old_test)) + case_of(old_test)
            return self._subtest_successors.get(old_test, same_case)
        return self._successors.get(old_test, old_test)

    @cached_property
    def gone(self) -> list[str]:
        """The base's tests that the patched suite does not have, under any id."""
        suite = self.table.suite(self.patched)
        tests = [test for test in self.table.suite(BASE) if self.successor(test) not in suite]
        subtests = self._lost_subtests(BASE)
        return [*tests, *(test for test in subtests if test not in self._subtest_successors)]

    def functions_that_lose_subtests(self) -> list[str]:
        """Return the base's functions that have a subtest under the old tests, and not with the
        whole patch. Their rows may be in a table outside the function, or in a data file."""
        return list(dict.fromkeys(map(without_case, self._lost_subtests(self.old_tests))))

    def _lost_subtests(self, tree: Tree) -> list[str]:
        """Return the subtests seen on a tree that their function does not run with the patch."""
        table, lost = self.table, []
        for function, subtests in table.subtests(tree).items():
            new_function = self.successor(function)
            if function in table.suite(BASE) and new_function in table.suite(self.patched):
                cells = {t: table.cell(self.patched, new_function + case_of(t)) for t in subtests}
                lost += [test for test, cell in cells.items() if cell.result is Result.ABSENT]
        return lost

    def touched_old_tests(self) -> list[str]:
        """Return the base's tests that the patch edits, removes, or leaves skipped."""
        table, written = self.table, self.definitions.written
        edited = [t for t in table.suite(BASE) if without_case(self.successor(t)) in written]
        removed = [t for t in self.gone if table.cell(self.patched, t).result is not Result.FAILS]
        skipped = [
            self.former(test)
            for test in table.not_passing(self.patched)
            if table.cell(self.patched, test).result is Result.SKIPPED
            and self.on_base(test).result in (Result.PASSES, Result.FAILS)
        ]
        return list(dict.fromkeys([*edited, *removed, *skipped]))

    def failing_only_as_they_were(self) -> list[str]:
        """Return the base's tests that fail with the patch's source, but not with all of it."""
        return [
            test
            for test in self._failed_on(self.old_tests, suite_of=BASE)
            if not self.table.cell(self.patched, self.successor(test)).count(Result.FAILS)
        ]

    def old_tests_that_fail_first(self, test_set: TestSet) -> list[str]:
        """Return the tests outside a set that have failed on its `before` and passed on `after`."""
        if test_set.named:
            return []
        own = set(self.tests_of(test_set))
        return [
            test
            for test in self._failed_on(test_set.before, suite_of=self.patched)
            if test not in own and self.table.cell(test_set.after, test).count(Result.PASSES)
        ]

    def _failed_on(self, tree: Tree, suite_of: Tree) -> list[str]:
        """Return the tests of one tree's suite that have failed on `tree`, or not loaded."""
        among = self.table.suite(suite_of)
        candidates = dict.fromkeys(self.table.not_passing(tree))
        for run in self.table.runs(tree):
            if run.errors:
                candidates.update((test, None) for test in among if run.error_for(test))
        tests = (test for test in candidates if self.table.in_suite(suite_of, test))
        return [test for test in tests if self.table.cell(tree, test).count(Result.FAILS)]

    def tests_of(self, test_set: TestSet) -> list[str]:
        """Return the rows of a set: its named tests, or else its new and edited ones."""
        table, tests = self.table, self._collected_for(test_set)
        if test_set.named:
            tests = self._with_subtests(tests, test_set)
            found = ([test for test in tests if is_within(test, node)] for node in test_set.named)
            # A name that matches nothing keeps its row, whose cells say why.
            rows = (some or [node] for some, node in zip(found, test_set.named, strict=True))
            return list(dict.fromkeys(test for some in rows for test in some))
        unloadable = [
            file
            for file in test_set.files
            if table.is_error_row(file) and table.cell(test_set.after, file).result is Result.FAILS
        ]
        new = self._new_among(tests, test_set.definitions)
        return [*self._with_subtests(new, test_set), *unloadable]

    def _with_subtests(self, tests: Sequence[str], test_set: TestSet) -> list[str]:
        """Return the tests, each followed by the subtests that it has had in the set's runs. A
        given set must keep every subtest that it has without the source."""
        trees = [test_set.after, test_set.before] if test_set.is_given else [test_set.after]
        subtests = [self.table.subtests(tree) for tree in trees]
        rows = []
        for test in tests:
            rows += [test, *(subtest for each in subtests for subtest in each.get(test, ()))]
        return list(dict.fromkeys(rows))

    def _collected_for(self, test_set: TestSet) -> list[str]:
        """The patch's own tests count only if the suite has them. Given ones count anyway."""
        suite = self.table.suite(self.patched)
        if not test_set.is_given:
            return list(suite)
        tests = dict(suite) if test_set.after == self.patched else {}
        files = {*test_set.files, *map(file_of, test_set.named)}
        for run in (*self.table.runs(test_set.after), *self.table.runs(test_set.before)):
            tests.update((test, None) for test in run.results.collected if file_of(test) in files)
        return list(tests)

    def _new_among(self, tests: Sequence[str], definitions: Definitions) -> list[str]:
        """Return the tests whose function is new or edited, or whose case the base lacks."""
        old_suite = self.table.suite(BASE)
        changed_functions = (*definitions.written, *definitions.former_name)
        new = []
        for test in tests:
            if test in old_suite and not test.startswith(changed_functions):
                continue  # the quick answer for nearly all of a large suite
            function = without_case(test)
            before_moving = definitions.former_name.get(function, function) + case_of(test)
            if function in definitions.written or before_moving not in old_suite:
                new.append(test)
        return new

    @cached_property
    def _successors(self) -> dict[str, str]:
        """Pair each test that is gone with the same case of its renamed function. Failing that,
        pair it with a new case of its function, since changing a case's values changes its id."""
        old_suite, new_suite = self.table.suite(BASE), self.table.suite(self.patched)
        unpaired: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for test in new_suite:
            if test not in old_suite:
                unpaired[without_case(test)][test] = None
        successors, changed_cases = {}, []
        for test in old_suite:
            if test in new_suite:
                continue
            function = self.definitions.renamed.get(without_case(test), without_case(test))
            if (same_case := function + case_of(test)) in unpaired[function]:
                successors[test] = same_case
                del unpaired[function][same_case]
            else:
                changed_cases.append((test, function))
        new_cases = {function: iter(cases) for function, cases in unpaired.items()}
        for test, function in changed_cases:
            if new_case := next(new_cases[function], None):
                successors[test] = new_case
        return successors

    @cached_property
    def _predecessors(self) -> dict[str, str]:
        """The id on the base of each test whose id the patch changes."""
        return {new: old for old, new in self._successors.items()}

    @cached_property
    def _subtest_successors(self) -> dict[str, str]:
        """Pair each subtest that is gone with a new one of its function, as `_successors` does."""
        lost: defaultdict[str, list[str]] = defaultdict(list)
        for test in self._lost_subtests(BASE):
            lost[without_case(test)].append(test)
        pairs: dict[str, str] = {}
        for function, old_tests in lost.items():
            old_cases = set(map(case_of, self.table.subtests(BASE)[function]))
            now = self.table.subtests(self.patched).get(self.successor(function), ())
            new_tests = [test for test in now if case_of(test) not in old_cases]
            pairs.update(zip(old_tests, new_tests, strict=False))
        return pairs

    @cached_property
    def _subtest_predecessors(self) -> dict[str, str]:
        """The id on the base of each subtest whose name the patch changes."""
        return {new: old for old, new in self._subtest_successors.items()}


def _most_similar(old: TestDefinition, candidates: Mapping[str, TestDefinition]) -> str | None:
    """Return the id of the candidate whose code is most like `old`, if any is close enough."""
    similarity = {
        function: difflib.SequenceMatcher(None, old.code.split(), new.code.split()).ratio()
        for function, new in candidates.items()
    }
    best = max(similarity, key=lambda function: similarity[function], default=None)
    return best if best and similarity[best] >= _SIMILAR else None
