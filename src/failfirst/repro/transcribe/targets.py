"""Choosing the statement to test: one that goes wrong, with the report's word for it."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from failfirst.judge.outcomes import Failure
from failfirst.languages.python.gate.failures import project_frames
from failfirst.languages.python.syntax import called_name, is_assertion, is_checking_call
from failfirst.repro.reading.claims import Claim, ExceptionClaim, Reading, ValueClaim
from failfirst.repro.reading.phrases import as_expression
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.reading.stance import Stance, calls_it_a_crash
from failfirst.repro.transcribe.binding import Binder
from failfirst.repro.transcribe.expectation import to_evaluate
from failfirst.repro.transcribe.material import Material
from failfirst.repro.transcribe.scopes import Definition
from failfirst.repro.transcribe.trial import Observation


@dataclass(frozen=True)
class Target:
    """With no expectation, the statement's own assertion or its crash is the test."""

    statement: Statement
    crash: Claim | None = None
    expectation: ValueClaim | ExceptionClaim | None = None


class Targets:
    def __init__(
        self, material: Material, seen: Mapping[Statement, Observation], binder: Binder
    ) -> None:
        self._material, self._reading = material, material.reading
        self._seen, self._binder = seen, binder

    def __iter__(self) -> Iterator[Target]:
        """The strongest kind of evidence first."""
        # A borrowed model has none of the reporter's rows, so only a crash means anything.
        checks = [] if self._material.borrows else [*self._assertions(), *self._expectations()]
        yield from checks
        promised = {target.statement for target in checks if _is_a_promise(target.expectation)}
        yield from (target for target in self._crashes() if target.statement not in promised)

    def _assertions(self) -> Iterator[Target]:
        for step, seen in self._seen.items():
            if seen.failure is None or self._reading.lead(step) is Stance.FINE:
                continue
            # A fix that raises where the report asks would never reach a later assertion.
            if self._reading.expected_exceptions and "raises" not in step.source.lower():
                continue
            if self._is_own_assertion(step, seen.failure):
                yield Target(step)
            elif _holds(is_assertion, step) and (crash := self._binder.crash(step)):
                yield Target(step, crash)

    def _is_own_assertion(self, step: Statement, failure: Failure) -> bool:
        """As opposed to an `assert` inside the project, or inside a library."""
        if not failure.is_assertion or step.inline:
            return False
        if _holds(is_checking_call, step):
            return True
        is_here = failure.frames[-1].file == "<report>"
        definitions = (s for s in self._seen if isinstance(s.node, Definition))
        is_written = any(_holds(is_assertion, s) for s in (step, *definitions))
        return is_here and is_written and not project_frames(self._material.project, failure)

    def _expectations(self) -> Iterator[Target]:
        found: dict[Statement, list[ValueClaim | ExceptionClaim]] = {}
        for value in self._reading.expected_values:
            if statement := self._binder.for_value(value):
                found.setdefault(statement, []).append(value)
        for error in self._reading.expected_exceptions:
            if statement := self._binder.for_exception(error):
                found.setdefault(statement, []).append(error)
        for statement, claims in found.items():
            wishes = {c.text if isinstance(c, ValueClaim) else c.name.lower() for c in claims}
            if len(wishes) == 1:  # "return None or raise" leaves the choice open
                yield Target(statement, self._binder.crash(statement), claims[-1])

    def _crashes(self) -> Iterator[Target]:
        reading, crashes = self._reading, self._material.crashes
        wants_one = reading.wants_an_error or bool(reading.expected_exceptions)
        for step, seen in self._seen.items():
            claim, failure = self._binder.crash(step), seen.failure
            if claim is None or failure is None:
                continue
            is_contrast = crashes.is_deliberate(failure) and self._may_be_the_contrast(step)
            if wants_one or is_contrast or crashes.is_in_doubt(failure):
                self._material.notes.wanted_error = failure.headline
            else:
                yield Target(step, claim)

    def _may_be_the_contrast(self, step: Statement) -> bool:
        """When one call raises and a like one does not, the complaint may be about either."""
        if calls_it_a_crash(self._reading.title):
            return False
        callee = called_name(step.subject or step.node)
        others = (s for s in self._seen if s.source != step.source and not s.inline)
        return any(
            self._seen[twin].failure is None and self._reading.lead(twin) is not Stance.FINE
            for twin in others
            if callee and called_name(twin.subject or twin.node) == callee
            if twin.start > step.start or self._reading.lead(twin) is Stance.ACTUAL
        )


def promises(reading: Reading) -> list[Claim]:
    """The claims after which showing that a crash is gone is not enough."""
    return [c for c in (*reading.expected_values, *reading.expected_exceptions) if _is_a_promise(c)]


def _is_a_promise(claim: Claim | None) -> bool:
    if isinstance(claim, ValueClaim):
        value = as_expression(to_evaluate(claim) or "")
        return value is not None and not isinstance(value, ast.Name | ast.Attribute)
    return isinstance(claim, ExceptionClaim)


def _holds(test: Callable[[ast.AST], bool], statement: Statement) -> bool:
    return any(test(node) for node in ast.walk(statement.node))
