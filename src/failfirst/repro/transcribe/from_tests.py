"""Tests that the reporter wrote. They are kept as written, and given what they need to run."""

import ast
import re
from collections.abc import Iterator, Sequence

from failfirst.judge.outcomes import Failure, Outcome, Status
from failfirst.languages.python.gate.failures import project_frames
from failfirst.languages.python.syntax import Function, is_assertion, test_functions
from failfirst.repro.reading.claims import Claim
from failfirst.repro.reading.code import indented
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.reading.stance import Stance
from failfirst.repro.transcribe import scopes, suite
from failfirst.repro.transcribe.author import Draft, Written
from failfirst.repro.transcribe.candidate import Candidate
from failfirst.repro.transcribe.material import Material
from failfirst.repro.transcribe.snippets import snippet
from failfirst.runs.record import Contract

_SECONDS = 40


class ReportersTests:
    def __init__(self, material: Material) -> None:
        self._material, self._reading = material, material.reading
        self._tests = [t for t in material.script.tests if self._reading.lead(t) is not Stance.FINE]

    def candidates(self) -> Iterator[Candidate]:
        if not self._tests:
            return
        outcomes = self._run()
        failing = [(outcome, claims) for outcome in outcomes if (claims := self._vouched(outcome))]
        if failing:
            outcome, claims = failing[0]
            yield from self._alone_then_in_company(outcomes, outcome, claims)
        elif outcomes and all(outcome.status is Status.PASSED for outcome in outcomes):
            self._material.notes.tests_pass = True

    def _vouched(self, outcome: Outcome) -> list[Claim | Statement]:
        failure, material = outcome.failure, self._material
        if outcome.status is not Status.FAILED or failure is None:
            return []
        test = self._statement(outcome)
        self._note_run(test, outcome, failure)
        asserts = any(is_assertion(node) for node in ast.walk(test.node))
        inside = project_frames(material.project, failure)
        is_own = all(re.search("assert|fail|raises|__exit__|match", f.function) for f in inside[:1])
        if outcome.phase == "call" and failure.is_assertion and asserts and is_own:
            return [test]
        claim = None if material.crashes.is_wanted(failure) else material.crashes.reported(failure)
        if claim and (asserts or not self._reading.wants_an_error):
            return [claim, test]
        material.note_failure(failure, None)
        return []

    def _note_run(self, test: Statement, outcome: Outcome, failure: Failure) -> None:
        """Record a failed test, with the code that it uses, for a model's first prompt."""
        material = self._material
        alone = suite.only([test], [_name(outcome)]) or [test]
        statements = [*suite.support(alone, material.script.steps), *alone]
        material.notes.runs.append(snippet(material, statements, f"failed with {failure.headline}"))

    def _alone_then_in_company(
        self, outcomes: Sequence[Outcome], outcome: Outcome, claims: Sequence[Claim | Statement]
    ) -> Iterator[Candidate]:
        """A passing test may pin the bug, so it stays only if the failing one needs it."""
        name = _name(outcome)
        before = [
            _name(o) for o in outcomes[: outcomes.index(outcome)] if o.status is Status.PASSED
        ]
        for guards in [[], before] if before else [[]]:
            guards = [guard for guard in dict.fromkeys(guards) if guard != name]
            kept = suite.only(self._tests, {name, *guards})
            for written in self._written(kept, final=True):
                yield Candidate(
                    written.changes,
                    self._contract(written, name, guards, claims, outcome),
                    outcome.failure.type if outcome.failure else None,
                )

    def _run(self) -> list[Outcome]:
        written = next(self._written(self._tests, final=False))
        names = test_functions(ast.Module([test.node for test in self._tests], []))
        with self._material.project.workspaces.open(written.changes) as workspace:
            nodes = [self._node(written, name) for name in names]
            results = self._material.project.runner.run(workspace, nodes, seconds=_SECONDS)
        if not results.outcomes:
            self._material.notes.obstacle = results.trouble()
        return list(results.outcomes.values())

    def _written(self, tests: Sequence[Statement], *, final: bool) -> Iterator[Written]:
        material, author = self._material, self._material.author
        support = suite.support(tests, material.script.steps)
        loose = [test for test in tests if self._needs_a_class(test)]
        definitions = [s.source for s in (*support, *tests) if s not in loose]
        if loose:
            methods = "\n\n".join(indented(suite.as_method(test), "    ") for test in loose)
            definitions.append(f"class {author.class_name}({author.base_class()}):\n{methods}")
        draft = Draft(material.names.lines, material.script.models, definitions)
        folders = author.folders(draft, [])
        for folder in folders if final else folders[-1:]:
            written = author.write(draft, folder)
            owner = f"{written.path}::{author.class_name}" if loose else written.path
            yield Written(written.changes, written.path, owner)

    def _node(self, written: Written, name: str) -> str:
        loose = [test for test in self._tests if self._needs_a_class(test)]
        is_loose = any(name in scopes.bound(test.node) for test in loose)
        return f"{written.node if is_loose else written.path}::{name}"

    def _needs_a_class(self, test: Statement) -> bool:
        if not isinstance(test.node, Function):
            return False
        parameters = [arg.arg for arg in test.node.args.args]
        in_classes = self._material.project.runner.protocol == "unittest"
        return parameters[:1] == ["self"] or (in_classes and not parameters)

    def _statement(self, outcome: Outcome) -> Statement:
        parts = set(_name(outcome).split("::"))
        return next(
            (test for test in self._tests if scopes.bound(test.node) & parts), self._tests[0]
        )

    def _contract(
        self,
        written: Written,
        name: str,
        guards: Sequence[str],
        claims: Sequence[Claim | Statement],
        outcome: Outcome,
    ) -> Contract:
        def node(full: str) -> str:
            method = full.rpartition("::")[2]
            is_loose = any(method in scopes.bound(test.node) for test in self._tests)
            return self._node(written, method if is_loose else full)

        asserts = outcome.failure is not None and outcome.failure.is_assertion
        return Contract(
            entrypoint=name.rpartition("::")[2],
            trigger="the reporter's own test",
            expected_output="its assertions hold" if asserts else "it runs to its end",
            issue_evidence=[self._material.report.passage(c.start, c.end) for c in claims],
            test_nodes=[node(name)],
            guard_nodes=[node(guard) for guard in guards],
        )


def _name(outcome: Outcome) -> str:
    """`Class::name`, without the file or a parameter."""
    return outcome.id.partition("::")[2].partition("[")[0]
