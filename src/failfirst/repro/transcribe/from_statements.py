"""Making tests from a bug report whose example is plain statements, and not a test function.

The statements are run once. For each target (a statement that goes wrong as the report says), the
set-up that it needs is run again by itself. The test is that set-up followed by a check.

A *claim* is a passage of the report that gives a value or names an exception. A statement is
*inline* if it stands inside a sentence, and not in an example. A test's *contract* says what it
checks, and quotes the passages that justify it.
"""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from failfirst.languages.python.gate.failures import project_frames
from failfirst.languages.python.syntax import Function, called_name
from failfirst.repro.reading.claims import ExceptionClaim, ValueClaim
from failfirst.repro.reading.code import indented
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.transcribe import cutting, scopes
from failfirst.repro.transcribe.candidate import CandidateTest
from failfirst.repro.transcribe.claim_matching import ClaimMatcher, displays, same_text
from failfirst.repro.transcribe.context import ReportContext
from failfirst.repro.transcribe.expectation import compare, compare_output, to_evaluate
from failfirst.repro.transcribe.file_writer import Draft
from failfirst.repro.transcribe.snippets import snippet
from failfirst.repro.transcribe.targets import Target, Targets
from failfirst.repro.transcribe.trial import StatementResult
from failfirst.runs.record import Contract

_ANY_EXCEPTION = "with contextlib.suppress(Exception):  # a fix may refuse the input"
_RUNS_A_LOOP = re.compile(r"\b((asyncio|anyio|trio|uvloop)\.run|run_until_complete)\(")
_OUTPUT_MARK = re.compile(r"^(=>|-+>|>>>?)\s*")


class StatementTests:
    """Runs the report's statements when it is created, which may raise TrialFailed."""

    def __init__(self, context: ReportContext) -> None:
        self._context, self._reading = context, context.reading
        self._steps = context.script.steps
        uses_self = "self" in scopes.names_undefined(
            step.node for step in self._steps if not step.inline
        )
        has_a_loop = any(_RUNS_A_LOOP.search(s.source) for s in self._steps if not s.inline)
        is_async = not has_a_loop and any(scopes.awaits(step.node) for step in self._steps)
        self._draft = Draft(
            context.names.lines, context.script.models, uses_self=uses_self, is_async=is_async
        )
        self._observed = context.trial.replay(self._draft, self._steps)
        self._matcher = ClaimMatcher(self._reading, self._steps, self._observed, context.crashes)
        self._take_notes()
        for step, observed in self._observed.items():
            # A comment that is just what the statement gives is its output.
            commented_output = _OUTPUT_MARK.sub("", step.comment)
            if commented_output and step.shown is None and displays(observed, commented_output):
                step.shown = commented_output

    def candidates(self) -> Iterator[CandidateTest]:
        """Yield tests to try, those with the strongest evidence first."""
        for target in Targets(self._context, self._observed, self._matcher):
            yield from self._tests_for(target)

    def _tests_for(self, target: Target) -> Iterator[CandidateTest]:
        """Yield the test for one target, once for each folder that it could go in."""
        statement, claim = target.statement, target.expectation
        expected = to_evaluate(claim) if isinstance(claim, ValueClaim) else None
        confirmed = self._smallest_set_up(statement, expected)
        if confirmed is None:
            return
        set_up, observed = confirmed
        if self._statements_after_crash(target):
            set_up = cutting.everything_before(self._steps, self._observed, statement)
        last = self._final_check(target, observed)
        if last is None:
            return
        definitions, body = _split_definitions_from_body(set_up)
        draft = replace(
            self._draft,
            definitions=definitions,
            body=[*body, last],
            models=self._models(set_up, last),
        )
        failure = observed.failure
        frames = project_frames(self._context.project, failure) if failure else []
        ran = [
            file for step in (statement, *reversed(set_up)) for file in self._observed[step].files
        ]
        sources = [frame.file for frame in reversed(frames)] or ran
        for folder in self._context.file_writer.folders(draft, list(dict.fromkeys(sources))):
            written = self._context.file_writer.write(draft, folder)
            exception = failure.type if failure and target.crash else None
            yield CandidateTest(written.changes, self._contract(target, written.node), exception)

    def _smallest_set_up(
        self, statement: ReportStatement, expected: str | None
    ) -> tuple[list[ReportStatement], StatementResult] | None:
        """Return the set-up after which the statement behaves as it did in the whole report, and
        its result. None if there is none. `expected` is an expression to compare the result
        with."""
        reported = [step for step in self._observed if self._matcher.crash(step)]
        try:
            shortest = cutting.cut(self._steps, self._observed, statement, reported)
        except cutting.Incomplete:
            return None
        longest = cutting.everything_before(self._steps, self._observed, statement)
        choices = [shortest] if shortest == longest else [shortest, longest]
        for set_up in choices:
            observed = self._context.trial.replay(
                self._draft, [*set_up, statement], expected=expected
            )
            ran = all(
                step in observed and (not observed[step].failure or observed[step].value)
                for step in set_up
            )
            if (
                ran
                and statement in observed
                and _same_result(observed[statement], self._observed[statement])
            ):
                return set_up, observed[statement]
        return None

    def _final_check(self, target: Target, observed: StatementResult) -> str | None:
        """Return the code that ends the test, by running the target and checking it. None if no
        safe check can be written."""
        statement, claim = target.statement, target.expectation
        class_style = self._context.file_writer.is_class_style(self._draft)
        trigger = _trigger(statement, observed)
        if isinstance(claim, ExceptionClaim):
            name = claim.name
            builtin = getattr(builtins, name, None)
            is_builtin = isinstance(builtin, type) and issubclass(builtin, Exception)
            is_raised = observed.failure is not None and name in observed.failure.types
            if (
                is_raised
                or name.endswith("Warning")
                or not (is_builtin or name in self._context.names.errors)
            ):
                return None
            own = "raises" if self._context.project.runner.name == "sympy" else "pytest.raises"
            check = "self.assertRaises" if class_style else own
            return f"with {check}({name}):\n{indented(trigger, '    ')}"
        if claim:
            return self._value_check(target, claim, observed, class_style)
        if observed.failure and observed.failure.is_fatal:
            return f"{_ANY_EXCEPTION}\n{indented(trigger, '    ')}"
        return trigger

    def _value_check(
        self, target: Target, claim: ValueClaim, observed: StatementResult, class_style: bool
    ) -> str | None:
        """Return code that asserts that the target gives or prints the claimed value, or None."""
        statement, actual = target.statement, self._matcher.actual_text(target.statement)
        if observed.failure and _runs_a_procedure(statement, self._steps):
            return None  # the claim is about printed text, whose layout the crash hides
        if observed.prints:
            capture = "with contextlib.redirect_stdout(io.StringIO()) as output:"
            lines = [capture, indented(statement.source, "    ")]
            comparison = compare_output(claim, observed, actual)
        else:
            *before, final = [statement, *self._statements_after_crash(target)]
            if final.subject is None or any(s.printed or s.shown for s in before):
                return None
            lines = [
                s.source
                for s in (*before, final)
                if s is not final or isinstance(s.node, ast.Assign)
            ]
            comparison = compare(final, claim, observed, actual)
        if comparison is None:
            return None
        return "\n".join([*lines, comparison.assertion(class_style=class_style)])

    def _statements_after_crash(self, target: Target) -> list[ReportStatement]:
        """Return the rest of the example after a target that crashes. The claimed value is then
        that of the last of these statements."""
        crashed, claim = target.statement, target.expectation
        if not (target.crash and isinstance(claim, ValueClaim)) or claim.about is crashed:
            return []
        later = (s for s in self._steps if s.block == crashed.block and s.start > crashed.start)
        return [] if crashed.prompted or crashed.inline else [s for s in later if not s.inline]

    def _models(self, set_up: Sequence[ReportStatement], last: str) -> Sequence[ReportStatement]:
        """Return all the report's Django models if the test uses any, and otherwise none. A model
        that no statement names may still add a reverse relation."""
        models = self._context.script.models
        used = scopes.names_undefined([*(step.node for step in set_up), *ast.parse(last).body])
        return models if any(scopes.names_defined(model.node) & used for model in models) else ()

    def _contract(self, target: Target, node: str) -> Contract:
        """Return what the test `node` claims, with the report's passages that support it."""
        statement, claim, report = target.statement, target.expectation, self._context.report
        if isinstance(claim, ValueClaim):
            expected = claim.text
        elif isinstance(claim, ExceptionClaim):
            expected = f"raises {claim.name}"
        else:
            expected = "the assertion holds" if target.crash is None else "no exception"
        places = [place for place in (claim, target.crash, statement) if place is not None]
        quotes = [report.passage(place.start, place.end) for place in places]
        if max(map(len, quotes)) < 40:  # "Expected: 3" says little without its example
            first = min(step.start for step in self._steps if step.block == statement.block)
            quotes.append(report.passage(first, max(place.end for place in places)))
        calls = [called_name(n) for n in ast.walk(statement.subject or statement.node)]
        return Contract(
            entrypoint=next(
                (c for c in calls if c and not hasattr(builtins, c)), statement.source[:80]
            ),
            trigger=statement.source,
            expected_output=expected,
            issue_evidence=list(dict.fromkeys(quotes)),
            non_assertions=["what the call returns"] if target.crash and not claim else [],
            test_nodes=[node],
        )

    def _set_up(self, statement: ReportStatement) -> list[ReportStatement]:
        """Return the earlier statements that ran and that this one may rely on."""
        failed = [step for step, observed in self._observed.items() if observed.failure]
        try:
            return cutting.cut(self._steps, self._observed, statement, failed)
        except cutting.Incomplete:
            return cutting.everything_before(self._steps, self._observed, statement)

    def _take_notes(self) -> None:
        """Record what each statement did, for the reporter and for a model that tries next."""
        notes = self._context.notes
        examples = {step: observed for step, observed in self._observed.items() if not step.inline}
        for step, observed in examples.items():
            if observed.failure:
                result = f"raised {observed.failure.headline}"
                if not self._matcher.crash(step):
                    self._context.note_failure(observed.failure, step)
            elif observed.value and isinstance(step.node, ast.Expr):
                result = f"gave {observed.value.shown.get('repr', '')}"
            else:
                continue
            notes.runs.append(snippet(self._context, [*self._set_up(step), step], result))
        is_cut_short = any(step not in self._observed and not step.inline for step in self._steps)
        failed = any(observed.failure for observed in examples.values())
        notes.ran_cleanly = bool(examples) and not failed and not is_cut_short
        notes.already_right = any(
            displays(observed, claim.text) and step.shown != claim.text
            for claim in self._reading.expected_values
            for step, observed in examples.items()
            if isinstance(step.node, ast.Expr)
        )


def _runs_a_procedure(statement: ReportStatement, steps: Sequence[ReportStatement]) -> bool:
    """Return True if the statement calls functions of the report's own that return nothing."""
    called = {called_name(node) for node in ast.walk(statement.node)}
    functions = [s.node for s in steps if isinstance(s.node, Function) and s.node.name in called]
    has_a_result = any(
        isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) and node.value
        for function in functions
        for node in ast.walk(function)
    )
    return bool(functions) and not has_a_result and statement.printed is None


def _same_result(one: StatementResult, other: StatementResult) -> bool:
    """Return True if two runs gave the same text, or raised the same class at the same place."""
    if one.failure or other.failure:
        ends = [
            observed.failure and (observed.failure.type, observed.failure.frames[-1])
            for observed in (one, other)
        ]
        return ends[0] == ends[1]
    shown = [
        observed.value.shown.get("str", "") if observed.value else "" for observed in (one, other)
    ]
    return same_text(*shown)


def _trigger(statement: ReportStatement, observed: StatementResult) -> str:
    """Return the code that sets off the bug: the statement without its `print`, and inside `str` or
    `repr` if that is what crashes."""
    subject = statement.subject
    if subject is None:
        return statement.source
    is_assignment = isinstance(statement.node, ast.Assign)
    if observed.value and observed.value.broken:
        shown = f"{observed.value.broken}({statement.segment(subject)})"
        return f"{statement.source}\n{shown}" if is_assignment else shown
    return statement.segment(subject) if statement.printed else statement.source


def _split_definitions_from_body(set_up: Sequence[ReportStatement]) -> tuple[list[str], list[str]]:
    """Return the sources for the top of the file, and those for the test's body. A function or
    class goes at the top unless it is redefined or uses the test's variables."""
    times_defined = Counter(name for step in set_up for name in scopes.names_defined(step.node))
    local_names = {name for name, times in times_defined.items() if times > 1}
    for step in set_up:
        if not isinstance(step.node, scopes.Definition):
            local_names |= scopes.names_defined(step.node)

    # Whatever reads a local name is local too. One pass for each step covers the longest chain.
    for _ in set_up:
        for step in set_up:
            if scopes.names_read(step.node) & local_names:
                local_names |= scopes.names_defined(step.node)

    definitions, body = [], []
    for step in set_up:
        if isinstance(step.node, scopes.Definition) and step.node.name not in local_names:
            definitions.append(step.source)
        else:
            body.append(step.segment(step.printed) if step.printed else step.source)
    return definitions, body
