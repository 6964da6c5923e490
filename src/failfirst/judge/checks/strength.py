"""Measuring how well the tests cover a fix: break the fix in small ways, and count how often a test
notices.

A variant is the fix with one hunk undone, or with one line mutated (`<` to `<=`, for example). The
strength is the share of variants that make a test stop passing.

A mutated variant is a mutant, and a survivor if no test notices it. A witness is a test that fails
without the fix and passes with it. A tree is one version of the project's files.
"""

import itertools
import random
import time
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import partial

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.checks.reach import Reach, find_reach
from failfirst.judge.checks.traced import lines_that_new_tests_run, requests_for
from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import Results, Status, file_of, without_case
from failfirst.judge.running.watchers import stop_at
from failfirst.judge.table.runs import Purpose, RunRequest, Tree
from failfirst.protocols import BuildFailed, Statement, TestSelector, Variant
from failfirst.runs.check_record import Change, Strength, Witness
from failfirst.workspace.files import Changes, File
from failfirst.workspace.parallel import in_parallel
from failfirst.workspace.process import StopReason

_SHARE_FOR_OLD_TESTS = 0.25
_MAX_VARIANTS = 500
_MAX_LISTED = 50
_ENOUGH_FOR_A_SCORE = 10
_SECONDS_TO_START = 20


class _Answer(Enum):
    """What became of one variant."""

    NOTICED = auto()
    NOT_NOTICED = auto()
    OUT_OF_TIME = auto()
    DOES_NOT_COMPILE = auto()
    """It counts neither way, since no test had a chance to notice it."""


def measure_strength(
    context: CheckContext, witnesses: Sequence[Witness], selector: TestSelector, seconds: float
) -> Strength:
    """Undo each hunk and mutate each changed line, for up to `seconds`. Each such variant is run
    against the new tests, and then against the old tests that reach its line."""
    source, edits = context.language.source, context.patch.source_edits
    deadline = time.monotonic() + seconds
    strength = Strength(
        shortcuts=list(source.shortcuts(edits, witnesses, _files(context, witnesses)))
    )
    hunks = list(
        itertools.islice((v for e in edits for v in source.undone_hunks(e)), _MAX_VARIANTS)
    )
    mutants = list(itertools.islice((v for e in edits for v in source.mutants(e)), _MAX_VARIANTS))
    random.Random(0).shuffle(mutants)  # so that a part of them is a fair sample
    # The time may run out, and data files have many hunks, while compiled ones need a build.
    variants = sorted([*hunks, *mutants], key=lambda each: not source.is_code(each.change.file))
    if not seconds:
        strength.untried = len(variants)
        return strength

    statements = [statement for edit in edits for statement in source.changed_statements(edit)]
    reach = find_reach(context, statements, selector, _SHARE_FOR_OLD_TESTS * seconds)
    strength.nearest_tests_only = not reach.is_whole
    tasks = []
    for variant in variants:
        tests = reach.candidates if variant in hunks else _reaching(variant, statements, reach)
        tasks.append(partial(_try_variant, context, variant, tests, deadline))
    answers = in_parallel(tasks, context.runs.runner.workers)

    noticed_lines = set()
    for variant, answer in zip(variants, answers, strict=True):
        is_noticed = answer is _Answer.NOTICED
        if answer is _Answer.DOES_NOT_COMPILE:
            continue
        if answer is _Answer.OUT_OF_TIME:
            strength.untried += 1
        elif variant in hunks:
            strength.hunks += 1
            if not is_noticed:
                strength.unneeded_hunks.append(variant.change)
        else:
            strength.mutants += 1
            if is_noticed:
                noticed_lines.add((variant.change.file, variant.change.line))
            else:
                strength.survivors.append(variant.change)
    strength.survivors.sort(key=lambda change: (change.file, change.line))
    tried = strength.hunks + strength.mutants
    strength.score = score(answers.count(_Answer.NOTICED), tried, strength.untried)

    # If no line is seen to run, the tests reach the fix in a way that cannot be watched.
    seen = lines_that_new_tests_run(context).union(reach.by_line)
    if seen and reach.is_whole:
        ran = seen | noticed_lines
        unreached = (c for e in edits for c in never_ran(e, source.changed_statements(e), ran))
        strength.never_ran = list(itertools.islice(unreached, _MAX_LISTED))
    return strength


def score(noticed: int, tried: int, untried: int) -> float | None:
    """Return the share that the tests noticed, or None if too few were tried to tell."""
    if tried == 0 or (untried and tried < _ENOUGH_FOR_A_SCORE):
        return None
    return round(noticed / tried, 3)


def never_ran(
    edit: Edit, statements: Sequence[Statement], ran: set[tuple[str, int]]
) -> list[Change]:
    """Return those of an edit's changed statements of which no line is in `ran`."""
    first_lines = {
        statement.lines.start
        for statement in statements
        if statement.is_traceable and all((edit.path, line) not in ran for line in statement.lines)
    }
    return [Change(file=edit.path, line=n, text=edit.line(n)[:100]) for n in sorted(first_lines)]


def _files(context: CheckContext, witnesses: Sequence[Witness]) -> dict[str, File | None]:
    """Return the file of each witness, as the first set of tests that changes it has it."""
    trees = [test_set.after for test_set in context.comparison.test_sets]
    files = {}
    for path in {file_of(witness.test) for witness in witnesses}:
        versions = (tree.changes[path] for tree in trees if path in tree.changes)
        files[path] = next(versions, context.base.read(path))
    return files


def _reaching(mutant: Variant, statements: Sequence[Statement], reach: Reach) -> frozenset[str]:
    """Return the test functions that may run a mutant's line."""
    for statement in statements:
        if statement.file == mutant.change.file and mutant.change.line in statement.lines:
            return reach.tests_of(statement)
    return reach.candidates


def _try_variant(
    context: CheckContext, variant: Variant, old_tests: frozenset[str], deadline: float
) -> _Answer:
    """Find out whether a test that passes with the fix stops passing with the variant."""
    if time.monotonic() >= deadline:
        return _Answer.OUT_OF_TIME
    changes, builder = {variant.change.file: variant.file}, context.language.builder
    if builder.needs_build(variant.change.file):
        try:
            changes |= builder.build({**context.patch.parts.source, **changes})
        except BuildFailed:
            return _Answer.NOTICED
    comparison = context.comparison
    runs = [
        (test_set.after, request)
        for test_set in comparison.test_sets
        for request in requests_for(context, test_set)
    ]
    tried = {function for _, request in runs for function in request.only or ()}
    if old_tests := old_tests - tried:
        for files in context.runs.loadable_groups(set(map(file_of, old_tests))):
            runs.append((comparison.patched, RunRequest(Purpose.IN_ORDER, files, old_tests)))
    for tree, request in runs:
        if time.monotonic() >= deadline:
            return _Answer.OUT_OF_TIME
        answer = _compare_runs(context, tree, request, changes)
        if answer is not _Answer.NOT_NOTICED:
            return answer
    return _Answer.NOT_NOTICED


def _compare_runs(
    context: CheckContext, tree: Tree, request: RunRequest, changes: Changes
) -> _Answer:
    """Make a run with the changes, and compare it with the same run without them."""
    baseline = context.runs.run_aside(tree, request).results
    red_anyway = sum(outcome.is_red for outcome in baseline.outcomes.values())
    # A mutant that loops for ever is noticed, too.
    seconds_allowed = 3 + 3 * baseline.process.seconds
    gives_up_on_start = stop_at(time.monotonic() + _SECONDS_TO_START + seconds_allowed)
    tests_began: float | None = None

    def watch(results: Results) -> StopReason | None:
        nonlocal tests_began
        failed = sum(outcome.status is Status.FAILED for outcome in results.outcomes.values())
        if failed > red_anyway:
            return "request"
        # The time to compile does not count: the baseline's build may have come from a cache.
        if tests_began is None and results.outcomes:
            tests_began = time.monotonic()
        if tests_began is None:
            return gives_up_on_start(results)
        return "time" if time.monotonic() > tests_began + seconds_allowed else None

    run = context.runs.runner.run(Tree.of(tree.changes, changes), request, watch)
    if run.results.has_compile_error and not baseline.has_compile_error:
        return _Answer.DOES_NOT_COMPILE
    if run.results.process.stopped == "time" and not run.results.outcomes:
        return _Answer.OUT_OF_TIME  # it may only be slow to compile, and no test has seen it
    if _passes_by_function(run.results) >= _passes_by_function(baseline):
        return _Answer.NOT_NOTICED
    return _Answer.NOTICED


def _passes_by_function(results: Results) -> Counter[str]:
    """Cases are counted and not named, since their ids may change from run to run."""
    outcomes = results.outcomes.values()
    return Counter(without_case(each.id) for each in outcomes if each.status is Status.PASSED)
