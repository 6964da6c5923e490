"""Using the test functions that a reporter wrote in a bug report.

They are kept as written, and given the imports, set-up and class that they need in order to run.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from failfirst.judge.outcomes import Failure, Outcome, Status
from failfirst.languages.python.gate.failures import project_frames
from failfirst.languages.python.syntax import Function, is_assertion, test_functions
from failfirst.repro.reading.claims import Claim
from failfirst.repro.reading.code import indented
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.reading.stance import Stance
from failfirst.repro.transcribe import scopes, suite
from failfirst.repro.transcribe.candidate import CandidateTest
from failfirst.repro.transcribe.context import ReportContext
from failfirst.repro.transcribe.file_writer import Draft, WrittenTest
from failfirst.repro.transcribe.snippets import snippet
from failfirst.runs.record import Contract

# The time limit for running all of the reporter's tests.
_SECONDS = 40


class ReportersTests:
    """Runs the report's own tests, and offers the first that fails as the report says."""

    def __init__(self, context: ReportContext) -> None:
        self._context, self._reading = context, context.reading
        self._tests = [
            t for t in context.script.tests if self._reading.stance_toward(t) is not Stance.FINE
        ]

    def candidates(self) -> Iterator[CandidateTest]:
        """Yield test files to try. Yields nothing if no test fails for the reported reason."""
        if not self._tests:
            return
        outcomes = self._run()
        failing = [
            (outcome, claims) for outcome in outcomes if (claims := self._evidence_for(outcome))
        ]
        if failing:
            outcome, claims = failing[0]
            yield from self._candidates_for(outcomes, outcome, claims)
        elif outcomes and all(outcome.status is Status.PASSED for outcome in outcomes):
            self._context.notes.tests_pass = True

    def _evidence_for(self, outcome: Outcome) -> list[Claim | ReportStatement]:
        """Return the parts of the report that show this test's failure to be the bug: its own
        assertion, or a reported exception. Empty if there are none."""
        failure, context = outcome.failure, self._context
        if outcome.status is not Status.FAILED or failure is None:
            return []
        test = self._statement(outcome)
        self._note_run(test, outcome, failure)
        asserts = any(is_assertion(node) for node in ast.walk(test.node))
        inside = project_frames(context.project, failure)
        is_own = all(re.search("assert|fail|raises|__exit__|match", f.function) for f in inside[:1])
        if outcome.phase == "call" and failure.is_assertion and asserts and is_own:
            return [test]
        claim = None if context.crashes.is_wanted(failure) else context.crashes.reported(failure)
        if claim and (asserts or not self._reading.wants_an_error):
            return [claim, test]
        context.note_failure(failure, None)
        return []

    def _note_run(self, test: ReportStatement, outcome: Outcome, failure: Failure) -> None:
        """Record a failed test, with the code that it uses, for a model's first prompt."""
        context = self._context
        alone = suite.only([test], [_name(outcome)]) or [test]
        statements = [*suite.support(alone, context.script.steps), *alone]
        context.notes.runs.append(snippet(context, statements, f"failed with {failure.headline}"))

    def _candidates_for(
        self,
        outcomes: Sequence[Outcome],
        outcome: Outcome,
        claims: Sequence[Claim | ReportStatement],
    ) -> Iterator[CandidateTest]:
        """Yield the failing test alone, and then with the passing tests before it, which it may
        need. Alone is better, because a passing test may assert the buggy behaviour."""
        name = _name(outcome)
        before = [
            _name(o) for o in outcomes[: outcomes.index(outcome)] if o.status is Status.PASSED
        ]
        choices: list[list[str]] = [[], before] if before else [[]]
        for guards in choices:
            guards = [guard for guard in dict.fromkeys(guards) if guard != name]
            kept = suite.only(self._tests, {name, *guards})
            for written in self._test_files(kept, final=True):
                yield CandidateTest(
                    written.changes,
                    self._contract(written, name, guards, claims, outcome),
                    outcome.failure.type if outcome.failure else None,
                )

    def _run(self) -> list[Outcome]:
        """Run all the reporter's tests, and return how each ended."""
        written = next(self._test_files(self._tests, final=False))
        names = test_functions(ast.Module([test.node for test in self._tests], []))
        with self._context.project.workspaces.open(written.changes) as workspace:
            nodes = [self._test_id(written, name) for name in names]
            results = self._context.project.runner.run(workspace, nodes, seconds=_SECONDS)
        if not results.outcomes:
            self._context.notes.obstacle = results.trouble()
        return list(results.outcomes.values())

    def _test_files(
        self, tests: Sequence[ReportStatement], *, final: bool
    ) -> Iterator[WrittenTest]:
        """Yield a file with these tests for each folder to try, or for one folder unless
        `final`."""
        context, file_writer = self._context, self._context.file_writer
        support = suite.support(tests, context.script.steps)
        classless = [test for test in tests if self._needs_a_class(test)]
        definitions = [s.source for s in (*support, *tests) if s not in classless]
        if classless:
            methods = "\n\n".join(indented(suite.as_method(test), "    ") for test in classless)
            definitions.append(
                f"class {file_writer.class_name}({file_writer.base_class()}):\n{methods}"
            )
        draft = Draft(context.names.lines, context.script.models, definitions)
        folders = file_writer.folders(draft, [])
        for folder in folders if final else folders[-1:]:
            written = file_writer.write(draft, folder)
            owner = f"{written.path}::{file_writer.class_name}" if classless else written.path
            yield WrittenTest(written.changes, written.path, owner)

    def _test_id(self, written: WrittenTest, name: str) -> str:
        """Return the runner's id for the test with this name."""
        classless = [test for test in self._tests if self._needs_a_class(test)]
        is_classless = any(name in scopes.names_defined(test.node) for test in classless)
        return f"{written.node if is_classless else written.path}::{name}"

    def _needs_a_class(self, test: ReportStatement) -> bool:
        """Return True for a function that takes `self`, or that unittest would not find by
        itself."""
        if not isinstance(test.node, Function):
            return False
        parameters = [arg.arg for arg in test.node.args.args]
        in_classes = self._context.project.runner.protocol == "unittest"
        return parameters[:1] == ["self"] or (in_classes and not parameters)

    def _statement(self, outcome: Outcome) -> ReportStatement:
        """Return the report's function or class that an outcome belongs to."""
        parts = set(_name(outcome).split("::"))
        return next(
            (test for test in self._tests if scopes.names_defined(test.node) & parts),
            self._tests[0],
        )

    def _contract(
        self,
        written: WrittenTest,
        name: str,
        guards: Sequence[str],
        claims: Sequence[Claim | ReportStatement],
        outcome: Outcome,
    ) -> Contract:
        """Return what the test `name` claims. `guards` are the passing tests kept beside it."""

        def node(full: str) -> str:
            method = full.rpartition("::")[2]
            is_classless = any(method in scopes.names_defined(test.node) for test in self._tests)
            return self._test_id(written, method if is_classless else full)

        asserts = outcome.failure is not None and outcome.failure.is_assertion
        return Contract(
            entrypoint=name.rpartition("::")[2],
            trigger="the reporter's own test",
            expected_output="its assertions hold" if asserts else "it runs to its end",
            issue_evidence=[self._context.report.passage(c.start, c.end) for c in claims],
            test_nodes=[node(name)],
            guard_nodes=[node(guard) for guard in guards],
        )


def _name(outcome: Outcome) -> str:
    """Return a test's `name` or `Class::name`, without its file or parameters."""
    return outcome.id.partition("::")[2].partition("[")[0]
