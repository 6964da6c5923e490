"""Choosing which statement of a bug report to make a test of.

A target is a statement that went wrong when it was run, in a way that the report confirms: its own
assertion failed, it missed the expected value or exception, or it crashed as reported.

A *claim* is a passage of the report that gives a value or names an exception. Its *stance* is
EXPECTED if the reporter wants that result, ACTUAL if they saw it, FINE if they call it correct, and
otherwise NONE. A statement is *inline* if it stands inside a sentence, and not in an example.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from failfirst.judge.outcomes import Failure
from failfirst.languages.python.gate.failures import project_frames
from failfirst.languages.python.syntax import called_name, is_assertion, is_checking_call
from failfirst.repro.reading.claims import Claim, ExceptionClaim, Reading, ValueClaim
from failfirst.repro.reading.phrases import as_expression
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.reading.stance import Stance, calls_it_a_crash
from failfirst.repro.transcribe.claim_matching import ClaimMatcher
from failfirst.repro.transcribe.context import ReportContext
from failfirst.repro.transcribe.expectation import to_evaluate
from failfirst.repro.transcribe.scopes import Definition
from failfirst.repro.transcribe.trial import StatementResult


@dataclass(frozen=True)
class Target:
    """A statement to test. `crash` is the passage that reports its exception, and `expectation` the
    passage that says what it should do. With neither, it is a failing assertion."""

    statement: ReportStatement
    crash: Claim | None = None
    expectation: ValueClaim | ExceptionClaim | None = None


class Targets:
    """The targets in one report, given what each statement did when it was run."""

    def __init__(
        self,
        context: ReportContext,
        observed: Mapping[ReportStatement, StatementResult],
        matcher: ClaimMatcher,
    ) -> None:
        self._context, self._reading = context, context.reading
        self._observed, self._matcher = observed, matcher

    def __iter__(self) -> Iterator[Target]:
        """Yield failing assertions, then unmet expectations, then crashes: strongest evidence
        first."""
        # A borrowed model has none of the reporter's rows, so only a crash means anything.
        checks = (
            []
            if self._context.uses_borrowed_models
            else [*self._assertions(), *self._expectations()]
        )
        yield from checks
        promised = {
            target.statement for target in checks if _states_exact_result(target.expectation)
        }
        yield from (target for target in self._crashes() if target.statement not in promised)

    def _assertions(self) -> Iterator[Target]:
        """Yield the reporter's assertions that fail, or that crash as reported."""
        for step, observed in self._observed.items():
            if observed.failure is None or self._reading.stance_toward(step) is Stance.FINE:
                continue
            # A fix that raises where the report asks would never reach a later assertion.
            if self._reading.expected_exceptions and "raises" not in step.source.lower():
                continue
            if self._is_own_assertion(step, observed.failure):
                yield Target(step)
            elif _contains(is_assertion, step) and (crash := self._matcher.crash(step)):
                yield Target(step, crash)

    def _is_own_assertion(self, step: ReportStatement, failure: Failure) -> bool:
        """Return True if the assertion that failed is the reporter's, not the project's or a
        library's."""
        if not failure.is_assertion or step.inline:
            return False
        if _contains(is_checking_call, step):
            return True
        is_here = failure.frames[-1].file == "<report>"
        definitions = (s for s in self._observed if isinstance(s.node, Definition))
        is_written = any(_contains(is_assertion, s) for s in (step, *definitions))
        return is_here and is_written and not project_frames(self._context.project, failure)

    def _expectations(self) -> Iterator[Target]:
        """Yield each statement for which the report expects exactly one value or exception."""
        found: dict[ReportStatement, list[ValueClaim | ExceptionClaim]] = {}
        for value in self._reading.expected_values:
            if statement := self._matcher.for_value(value):
                found.setdefault(statement, []).append(value)
        for error in self._reading.expected_exceptions:
            if statement := self._matcher.for_exception(error):
                found.setdefault(statement, []).append(error)
        for statement, claims in found.items():
            wanted_results = {
                c.text if isinstance(c, ValueClaim) else c.name.lower() for c in claims
            }
            if len(wanted_results) == 1:  # "return None or raise" leaves the choice open
                yield Target(statement, self._matcher.crash(statement), claims[-1])

    def _crashes(self) -> Iterator[Target]:
        """Yield the statements that crash as reported, unless the reporter may want an error
        there."""
        reading, crashes = self._reading, self._context.crashes
        wants_an_error = reading.wants_an_error or bool(reading.expected_exceptions)
        for step, observed in self._observed.items():
            claim, failure = self._matcher.crash(step), observed.failure
            if claim is None or failure is None:
                continue
            is_contrast = crashes.is_deliberate(failure) and self._similar_call_may_be_the_bug(step)
            if wants_an_error or is_contrast or crashes.is_in_doubt(failure):
                self._context.notes.wanted_error = failure.headline
            else:
                yield Target(step, claim)

    def _similar_call_may_be_the_bug(self, step: ReportStatement) -> bool:
        """Return True if another call to the same function does not raise. The complaint may then
        be that it should, and this step may only show the correct behaviour."""
        if calls_it_a_crash(self._reading.title):
            return False
        callee = called_name(step.subject or step.node)
        others = (s for s in self._observed if s.source != step.source and not s.inline)
        return any(
            self._observed[similar].failure is None
            and self._reading.stance_toward(similar) is not Stance.FINE
            for similar in others
            if callee and called_name(similar.subject or similar.node) == callee
            if similar.start > step.start or self._reading.stance_toward(similar) is Stance.ACTUAL
        )


def promises(reading: Reading) -> list[Claim]:
    """Return the claims that state an exact result. If a report has one, a test must check more
    than that a crash is gone."""
    return [
        c
        for c in (*reading.expected_values, *reading.expected_exceptions)
        if _states_exact_result(c)
    ]


def _states_exact_result(claim: Claim | None) -> bool:
    """Return True for an exception, or for a value that is Python and more than a bare name."""
    if isinstance(claim, ValueClaim):
        value = as_expression(to_evaluate(claim) or "")
        return value is not None and not isinstance(value, ast.Name | ast.Attribute)
    return isinstance(claim, ExceptionClaim)


def _contains(test: Callable[[ast.AST], bool], statement: ReportStatement) -> bool:
    """Return True if `test` is true of any node in the statement."""
    return any(test(node) for node in ast.walk(statement.node))
