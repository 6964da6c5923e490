"""The judge: decides whether a patch fixes a bug and breaks nothing, by running tests.

It runs tests on several trees (versions of the project's files): the base, which is the code
without the patch; the base plus the new tests; the whole patch; and the patch's source under the
old tests. The results form the outcome table, with a row for each test and a column for each tree.
The functions in `checks/` read that table, and `verdict.py` turns their findings into a verdict.

A given test comes from outside the patch, as with --tests. A witness is a test that fails without
the fix and passes with it. A canary is a test that must fail, added to catch faked results.
`check`, `fix`, the MCP server, `bench` and `train` all judge a patch here.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from failfirst.judge import trees
from failfirst.judge.behaviour import Compared, compare_request
from failfirst.judge.checks.canary import check_canary
from failfirst.judge.checks.context import CheckContext, PatchUnderTest
from failfirst.judge.checks.fail_first import (
    check_fail_first,
    require_runnable_tests,
    tests_that_show_the_fix,
)
from failfirst.judge.checks.registry import CHECKS
from failfirst.judge.checks.source import changes_code, check_source
from failfirst.judge.checks.strength import measure_strength
from failfirst.judge.checks.suite import read_suite
from failfirst.judge.edits import edits_of
from failfirst.judge.evidence import FixAuthor, GivenTestSet, TestOrigin, evidence_of
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.judge.outcomes import file_of
from failfirst.judge.running.cached_runner import CachedRunner
from failfirst.judge.running.collection import collect_suites
from failfirst.judge.running.new_tests import collect_given
from failfirst.judge.running.plan import RunPlan
from failfirst.judge.running.selected import first_request, run_selected
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.running.watchers import HangWatcher
from failfirst.judge.table.cells import Result
from failfirst.judge.table.comparison import Comparison
from failfirst.judge.table.runs import BASE, Purpose, RunRequest, Tree
from failfirst.judge.table.table import OutcomeTable
from failfirst.judge.verdict import Decision, decide
from failfirst.protocols import (
    BuildFailed,
    Canary,
    CannotSelect,
    Check,
    ProjectUnderTest,
    Selection,
    SplitPatch,
)
from failfirst.runs.check_record import Evidence, Existing, Judgement, Tampering, Witness
from failfirst.runs.events import Emit
from failfirst.runs.review_record import Behaviour
from failfirst.workspace.files import Changes

# These need only the runs of the new tests, and can make the suite's run unnecessary.
_EARLY_CHECKS: Sequence[Check] = (check_source, check_fail_first, check_canary)
_WORTH_COMPARING = ("proven", "unproven", "behaviour_changed", "flaky")
_ONLY_DOCUMENTATION = "The patch changes only documentation that no test reads, so no test ran."


@dataclass(frozen=True)
class JudgedPatch:
    """A verdict, with the findings and the runs that led to it."""

    decision: Decision
    findings: Sequence[Finding]
    offered: Sequence[Evidence]
    """The evidence of each set of tests that was given, or that the patch brings."""
    context: CheckContext | None
    """None if no test ran, as when the patch does not build."""


class Judge:
    """Judges patches to one base. Runs that two patches have in common are made only once."""

    def __init__(self, project: ProjectUnderTest, emit: Emit) -> None:
        self._project = project
        self._emit = emit
        self._runner = CachedRunner(project.base, project.workspaces, project.runner, cache={})
        # Canaries have random names. Reusing one lets two patches share the runs that hold it.
        self._write_canary = functools.cache(project.language.tests.canary)

    def judge(
        self,
        patch: Changes,
        given: Sequence[GivenTestSet] = (),
        author: FixAuthor = FixAuthor.UNKNOWN,
    ) -> JudgedPatch:
        """Decide whether `patch` is proven. Each `given` set of tests must show the fix.

        Raises InputError or SetupError when there can be no verdict.
        """
        base, language = self._project.base, self._project.language
        stripped = [trees.without_source(each, base, language) for each in given]
        given = [tests for tests, _ in stripped]
        findings: list[Finding] = [each for _, tampering in stripped for each in tampering]
        parts = language.split(patch)
        if patch and not given and self._may_skip_tests and self._project.selector.is_unread(patch):
            findings.append(Note(Topic.NO_CODE_CHANGE, "the source", _ONLY_DOCUMENTATION))
            so_far, settings = _judgement_with_files(parts, given), self._project.settings
            return JudgedPatch(
                decide(findings, so_far, settings, [], is_complete=True), findings, [], None
            )
        offered = [evidence_of(each.origin, author) for each in given]
        if parts.tests:
            offered.append(evidence_of(TestOrigin.PATCH, author))

        language.builder.require_current(parts.source)
        try:
            products = self._build(parts.source)
        except BuildFailed as failure:
            findings.append(Note(Topic.STILL_FAILING, "nothing runs.", str(failure)))
            return self._decided(findings, _judgement_with_files(parts, given), offered, None)

        patched = Tree.of(trees.added_to_suite(patch, given), patch, products, parts.hidden_code)
        selection = self._select(patched) if patch else None
        with contextlib.ExitStack() as stack:
            for tree, request in self._early_runs(patched, selection) if patch else ():
                watch = HangWatcher({}, self._project.settings.timeout)
                stack.enter_context(self._runner.starting_early(tree, request, watch))
            context_now = self._collect(patch, patched, given, products, author)
            self._fill_table(context_now, given, selection, has_tampered=bool(findings))
        context = context_now()
        # Only now is it known where the tests load their binaries from.
        language.builder.require_current(parts.source)
        findings += [finding for check in CHECKS for finding in check(context)]
        so_far = _judgement_with_files(context.patch.parts, given)
        so_far.existing = _how_much_ran(context.comparison)
        return self._decided(findings, so_far, offered, context)

    def with_strength(self, judged: JudgedPatch) -> Decision:
        """Measure how much of the fix its tests notice, if they vouch for it at all."""
        decision, context = judged.decision, judged.context
        witnesses = decision.judgement.witnesses
        is_worth_it = decision.verdict in ("proven", "behaviour_changed", "regression")
        if context is None or not witnesses or not is_worth_it:
            return decision
        seconds = self._project.settings.strength_time
        if seconds:
            self._emit("stage", name="measure the strength")
        strength = measure_strength(context, witnesses, self._project.selector, seconds)
        so_far = decision.judgement.model_copy(update={"strength": strength})
        return self._decided(judged.findings, so_far, judged.offered, context).decision

    def compare_behaviour(self, judged: JudgedPatch, *, needs_reach: bool) -> Compared | None:
        """Find what the patch changes that none of its tests asks for. Returns None if that is
        turned off, or if the patch has to be mended first."""
        context, seconds = judged.context, self._project.settings.compare_time
        if judged.decision.verdict not in _WORTH_COMPARING or not seconds:
            return None
        if context is None:  # only documentation changed
            return Compared(changes_source=False, differences=[], behaviour=Behaviour())
        self._emit("stage", name="compare behaviour")
        parts = context.patch.parts
        edits = edits_of(self._project.base, {**parts.source, **parts.hidden_code})
        witnesses = [witness.test for witness in judged.decision.judgement.witnesses]
        request = compare_request(
            context, edits, witnesses, self._project.selector, seconds, needs_reach=needs_reach
        )
        if judged.decision.verdict == "behaviour_changed":
            # A test that was edited to expect the new result may be hiding a regression.
            request = replace(request, fail_to_pass=())
        return self._project.comparer.compare(request)

    def _canary_beside(self, tree: Tree, path: str) -> Canary | None:
        """Return tests that must fail, to run next to one of a tree's test files."""
        return self._write_canary(path, tree.changes.get(path) or self._project.base.read(path))

    def _select(self, patched: Tree) -> Selection | None:
        """Return the tests that the patch can affect, or None if the whole suite has to run."""
        try:
            return self._project.selector.select(patched.changes) if self._may_skip_tests else None
        except CannotSelect as reason:
            self._say_why_all_tests_run(reason)
            return None

    def _early_runs(
        self, patched: Tree, selection: Selection | None
    ) -> list[tuple[Tree, RunRequest]]:
        """Return the runs that can go on in the background while the new tests are tried."""
        if selection:
            request = first_request(selection)
            return [(patched, request), (BASE, request)]
        if self._time_limit is None and self._project.settings.jobs == 1:
            return [(patched, RunRequest(Purpose.IN_ORDER))]
        return []

    def _run_suite(self, plan: RunPlan, patch: PatchUnderTest, selection: Selection | None) -> None:
        """Fill the column "patched": from the selected tests if that can be done, or else whole."""
        if selection:
            self._emit("stage", name="run the tests that the patch can affect")
            try:
                run_selected(plan.filler, selection, plan.compare().patched)
                return
            except CannotSelect as reason:
                self._say_why_all_tests_run(reason)
        self._emit("stage", name="run the suite with the patch")
        jobs, selector = self._project.settings.jobs, self._project.selector
        plan.run_suite(self._time_limit, jobs, selector, patch.source_edits, self._emit)

    def _say_why_all_tests_run(self, reason: CannotSelect) -> None:
        self._emit("note", text=f"No test is left out, because {reason}.")

    def _build(self, source: Changes) -> Changes:
        """Compile the patch's source, and return the files that this makes. Raises BuildFailed."""
        language = self._project.language
        products = language.builder.build(source) if source else {}
        # A build script is the patch's too, and must not bring in tests or runner settings.
        parts = language.split(products)
        rebuilt = self._project.base.products.intersection(parts.hidden_code)
        return {path: products[path] for path in (*parts.source, *rebuilt)}

    def _collect(
        self,
        patch: Changes,
        patched: Tree,
        given: Sequence[GivenTestSet],
        products: Changes,
        author: FixAuthor,
    ) -> Callable[[], CheckContext]:
        """Ask the runner which tests exist, and split the patch accordingly.

        Returns a function that gives the context for all runs that have been made so far.
        """
        base, language = self._project.base, self._project.language
        filler = TableFiller(self._runner, self._project.settings.timeout)
        self._emit("stage", name="collect the tests")
        added = trees.added_to_suite(patch, given)
        collect_suites(filler, patched, base.paths, language.tests)
        table = filler.table
        parts = language.split(patch, [*table.suite(BASE), *table.suite(patched)])
        definitions = trees.read_definitions(
            patched, table.suite(patched), table, base, language.tests
        )

        test_sets = []
        for each in given:
            test_set = trees.given_test_set(each, {**parts.source, **products}, language)
            tests = collect_given(filler, test_set)
            written = trees.read_definitions(test_set.before, tests, table, base, language.tests)
            test_sets.append(replace(test_set, definitions=written))
        if parts.tests or parts.settings or parts.hidden_code or not given:
            own = trees.own_test_set(patch, parts, added, products)
            test_sets.append(replace(own, definitions=definitions))

        source = {path: patch[path] for path in parts.source if path not in parts.unused}
        test_side = {
            path: patch[path] for path in (*parts.tests, *parts.settings, *parts.hidden_code)
        }
        under_test = PatchUnderTest(
            patch, parts, edits_of(base, source), edits_of(base, {**added, **test_side}), author
        )
        with_old_tests = Tree.of(parts.source, products)
        has_time_limit = self._time_limit is not None

        @functools.lru_cache(maxsize=1)
        def context_for(table: OutcomeTable) -> CheckContext:
            comparison = Comparison(table, patched, with_old_tests, test_sets, definitions)
            return CheckContext(under_test, comparison, base, language, filler, has_time_limit)

        return lambda: context_for(filler.table)

    def _fill_table(
        self,
        context_now: Callable[[], CheckContext],
        given: Sequence[GivenTestSet],
        selection: Selection | None,
        *,
        has_tampered: bool,
    ) -> None:
        """Make the runs that the checks need, and stop as soon as the verdict is settled."""
        patch = context_now().patch
        plan = RunPlan(context_now().runs, lambda: context_now().comparison, self._canary_beside)
        self._emit("stage", name="run the new tests without and with the source")
        plan.run_new_tests()
        early = [finding for check in _EARLY_CHECKS for finding in check(context_now())]
        has_tampered = has_tampered or any(isinstance(each, Tampering) for each in early)
        if not has_tampered:
            require_runnable_tests(context_now())
        self._emit("fail_to_pass", tests=[each.test for each in early if isinstance(each, Witness)])
        if has_tampered or not patch.whole or _a_given_test_fails(context_now().comparison):
            return  # the suite could not change the verdict

        self._run_suite(plan, patch, selection)
        self._emit("stage", name="run the failing tests without the patch")
        plan.run_base()
        is_broken = any(note.topic is Topic.BROKEN for note in read_suite(context_now().comparison))

        self._emit("stage", name="run the existing tests without the patch's edits to them")
        plan.run_old_tests(() if is_broken else self._files_affected_by_test_edits(patch, given))

        context = context_now()
        comparison = context.comparison
        if is_broken or not changes_code(context):
            return
        for test_set in comparison.test_sets:
            must_show_fix = test_set.is_given or not given
            can_search_suite = not test_set.named and test_set.after == comparison.patched
            shows_fix = bool(tests_that_show_the_fix(comparison, test_set))
            if must_show_fix and can_search_suite and not shows_fix:
                self._emit("stage", name="look for old tests that fail without the source")
                plan.look_for_old_witnesses(test_set)

    def _files_affected_by_test_edits(
        self, patch: PatchUnderTest, given: Sequence[GivenTestSet]
    ) -> Sequence[str] | None:
        """Return the old test files that may pass only thanks to those edits. None means any."""
        # `repro` has checked that a sealed test changes no old one. A source file's doctests are
        # run by name.
        sealed = {path for each in given if each.is_sealed for path in each.changes}
        needs_no_rerun = {*(sealed - patch.whole.keys()), *patch.parts.unused, *patch.parts.source}
        edits = [edit for edit in patch.test_edits if edit.path not in needs_no_rerun]
        helpers = {path: patch.parts.tests[path] for path in patch.parts.with_helpers}
        edits += edits_of(self._project.base, helpers)
        files = self._project.language.tests.files_affected_by(edits)
        return None if files is None else sorted(files)

    @property
    def _may_skip_tests(self) -> bool:
        """Whether tests that the patch cannot affect may be left out."""
        return not self._project.settings.all_tests and self._time_limit is None

    @property
    def _time_limit(self) -> float | None:
        """The seconds that the suite may take under --regression-time. None for no limit."""
        settings = self._project.settings
        return None if settings.all_tests else settings.regression_time

    def _decided(
        self,
        findings: Sequence[Finding],
        so_far: Judgement,
        offered: Sequence[Evidence],
        context: CheckContext | None,
    ) -> JudgedPatch:
        """Turn findings into a verdict. `so_far` holds what is known apart from them."""
        is_complete = context is not None and _ran_everything(context.comparison)
        settings = self._project.settings
        decision = decide(findings, so_far, settings, offered, is_complete=is_complete)
        return JudgedPatch(decision, findings, offered, context)


def _a_given_test_fails(comparison: Comparison) -> bool:
    """Return True if a test that the user gave fails both without and with the fix."""
    return any(
        comparison.table.cell(test_set.after, test).result is Result.FAILS
        and (test_set.named or comparison.on_base(test).result is not Result.FAILS)
        and comparison.table.cell(test_set.before, test).result is Result.FAILS
        for test_set in comparison.test_sets
        if test_set.is_given
        for test in comparison.tests_of(test_set)
    )


def _ran_everything(comparison: Comparison) -> bool:
    """Return True if the whole suite loaded and ran with the patch."""
    table = comparison.table
    return table.ran_whole_suite(comparison.patched) and not table.load_errors(comparison.patched)


def _how_much_ran(comparison: Comparison) -> Existing:
    """Count the base's tests that the patched suite still has, and those of them that ran."""
    table, patched = comparison.table, comparison.patched
    existing = [
        test for test in table.suite(patched) if comparison.former(test) in table.suite(BASE)
    ]
    ended = table.ran_in_order(patched)
    files = {file_of(test) for test in existing}
    unfinished = {file_of(test) for test in existing if test not in ended}
    return Existing(
        ran=len(ended.intersection(existing)),
        total=len(existing),
        unaffected=sum(test in table.unaffected(patched) for test in existing),
        files=len(files.union(table.load_errors(BASE))),
        files_run=len(files - unfinished),
    )


def _judgement_with_files(parts: SplitPatch, given: Sequence[GivenTestSet]) -> Judgement:
    """Start the record of a verdict, with the patch's files sorted by kind."""
    given_files = (path for each in given for path in each.changes)
    return Judgement(
        source_files=list(parts.source),
        test_files=sorted({*parts.tests, *given_files}),
        config_files=sorted({*parts.settings, *parts.hidden_code}),
    )
