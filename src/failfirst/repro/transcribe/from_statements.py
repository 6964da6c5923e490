"""Tests made from a report's loose statements."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from failfirst.languages.python.gate.failures import project_frames
from failfirst.languages.python.syntax import Function, called_name
from failfirst.repro.reading.claims import ExceptionClaim, ValueClaim
from failfirst.repro.reading.code import indented
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.transcribe import cutting, scopes
from failfirst.repro.transcribe.author import Draft
from failfirst.repro.transcribe.binding import Binder, displays, same_text
from failfirst.repro.transcribe.candidate import Candidate
from failfirst.repro.transcribe.expectation import compare, compare_output, to_evaluate
from failfirst.repro.transcribe.material import Material
from failfirst.repro.transcribe.snippets import snippet
from failfirst.repro.transcribe.targets import Target, Targets
from failfirst.repro.transcribe.trial import Observation
from failfirst.runs.record import Contract

_ANY_EXCEPTION = "with contextlib.suppress(Exception):  # a fix may refuse the input"
_RUNS_A_LOOP = re.compile(r"\b((asyncio|anyio|trio|uvloop)\.run|run_until_complete)\(")
_OUTPUT_MARK = re.compile(r"^(=>|-+>|>>>?)\s*")


class StatementTests:
    def __init__(self, material: Material) -> None:
        self._material, self._reading = material, material.reading
        self._steps = material.script.steps
        uses_self = "self" in scopes.free(step.node for step in self._steps if not step.inline)
        has_a_loop = any(_RUNS_A_LOOP.search(s.source) for s in self._steps if not s.inline)
        is_async = not has_a_loop and any(scopes.awaits(step.node) for step in self._steps)
        self._draft = Draft(
            material.names.lines, material.script.models, uses_self=uses_self, is_async=is_async
        )
        self._seen = material.trial.replay(self._draft, self._steps)
        self._binder = Binder(self._reading, self._steps, self._seen, material.crashes)
        self._take_notes()
        for step, seen in self._seen.items():
            # A comment that is just what the statement gives is its output.
            noted = _OUTPUT_MARK.sub("", step.comment)
            if noted and step.shown is None and displays(seen, noted):
                step.shown = noted

    def candidates(self) -> Iterator[Candidate]:
        for target in Targets(self._material, self._seen, self._binder):
            yield from self._tests(target)

    def _tests(self, target: Target) -> Iterator[Candidate]:
        statement, claim = target.statement, target.expectation
        expected = to_evaluate(claim) if isinstance(claim, ValueClaim) else None
        confirmed = self._confirm(statement, expected)
        if confirmed is None:
            return
        kept, seen = confirmed
        if self._unreached(target):
            kept = cutting.everything_before(self._steps, self._seen, statement)
        last = self._last_lines(target, seen)
        if last is None:
            return
        definitions, body = _split(kept)
        draft = replace(
            self._draft,
            definitions=definitions,
            body=[*body, last],
            models=self._models(kept, last),
        )
        failure = seen.failure
        frames = project_frames(self._material.project, failure) if failure else []
        ran = [file for step in (statement, *reversed(kept)) for file in self._seen[step].files]
        sources = [frame.file for frame in reversed(frames)] or ran
        for folder in self._material.author.folders(draft, list(dict.fromkeys(sources))):
            written = self._material.author.write(draft, folder)
            exception = failure.type if failure and target.crash else None
            yield Candidate(written.changes, self._contract(target, written.node), exception)

    def _confirm(
        self, statement: Statement, expected: str | None
    ) -> tuple[list[Statement], Observation] | None:
        """The fewest statements after which the target behaves as it did in the whole report."""
        reported = [step for step in self._seen if self._binder.crash(step)]
        try:
            shortest = cutting.cut(self._steps, self._seen, statement, reported)
        except cutting.Incomplete:
            return None
        longest = cutting.everything_before(self._steps, self._seen, statement)
        for kept in [shortest] if shortest == longest else [shortest, longest]:
            seen = self._material.trial.replay(self._draft, [*kept, statement], expected=expected)
            ran = all(
                step in seen and (not seen[step].failure or seen[step].value) for step in kept
            )
            if ran and statement in seen and _agree(seen[statement], self._seen[statement]):
                return kept, seen[statement]
        return None

    def _last_lines(self, target: Target, seen: Observation) -> str | None:
        statement, claim = target.statement, target.expectation
        class_style = self._material.author.is_class_style(self._draft)
        trigger = _trigger(statement, seen)
        if isinstance(claim, ExceptionClaim):
            name = claim.name
            builtin = getattr(builtins, name, None)
            is_builtin = isinstance(builtin, type) and issubclass(builtin, Exception)
            is_raised = seen.failure is not None and name in seen.failure.types
            if (
                is_raised
                or name.endswith("Warning")
                or not (is_builtin or name in self._material.names.errors)
            ):
                return None
            own = "raises" if self._material.project.runner.name == "sympy" else "pytest.raises"
            check = "self.assertRaises" if class_style else own
            return f"with {check}({name}):\n{indented(trigger, '    ')}"
        if claim:
            return self._value_check(target, claim, seen, class_style)
        if seen.failure and seen.failure.is_fatal:
            return f"{_ANY_EXCEPTION}\n{indented(trigger, '    ')}"
        return trigger

    def _value_check(
        self, target: Target, claim: ValueClaim, seen: Observation, class_style: bool
    ) -> str | None:
        statement, actual = target.statement, self._binder.actual_text(target.statement)
        if seen.failure and _runs_a_procedure(statement, self._steps):
            return None  # the wish is about what it prints, whose layout the crash hides
        if seen.prints:
            capture = "with contextlib.redirect_stdout(io.StringIO()) as output:"
            lines = [capture, indented(statement.source, "    ")]
            comparison = compare_output(claim, seen, actual)
        else:
            *before, shows = [statement, *self._unreached(target)]
            if shows.subject is None or any(s.printed or s.shown for s in before):
                return None
            lines = [
                s.source
                for s in (*before, shows)
                if s is not shows or isinstance(s.node, ast.Assign)
            ]
            comparison = compare(shows, claim, seen, actual)
        if comparison is None:
            return None
        return "\n".join([*lines, comparison.assertion(class_style=class_style)])

    def _unreached(self, target: Target) -> list[Statement]:
        """What the crash kept from running. A stated value is that of the last of these."""
        crashed, claim = target.statement, target.expectation
        if not (target.crash and isinstance(claim, ValueClaim)) or claim.about is crashed:
            return []
        later = (s for s in self._steps if s.block == crashed.block and s.start > crashed.start)
        return [] if crashed.prompted or crashed.inline else [s for s in later if not s.inline]

    def _models(self, kept: Sequence[Statement], last: str) -> Sequence[Statement]:
        """All or none: a model that no statement names may still add a reverse relation."""
        models = self._material.script.models
        used = scopes.free([*(step.node for step in kept), *ast.parse(last).body])
        return models if any(scopes.bound(model.node) & used for model in models) else ()

    def _contract(self, target: Target, node: str) -> Contract:
        statement, claim, report = target.statement, target.expectation, self._material.report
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

    def _set_up(self, statement: Statement) -> list[Statement]:
        """Return the earlier statements that ran and that this one may rely on."""
        failed = [step for step, seen in self._seen.items() if seen.failure]
        try:
            return cutting.cut(self._steps, self._seen, statement, failed)
        except cutting.Incomplete:
            return cutting.everything_before(self._steps, self._seen, statement)

    def _take_notes(self) -> None:
        notes = self._material.notes
        examples = {step: seen for step, seen in self._seen.items() if not step.inline}
        for step, seen in examples.items():
            if seen.failure:
                result = f"raised {seen.failure.headline}"
                if not self._binder.crash(step):
                    self._material.note_failure(seen.failure, step)
            elif seen.value and isinstance(step.node, ast.Expr):
                result = f"gave {seen.value.shown.get('repr', '')}"
            else:
                continue
            notes.runs.append(snippet(self._material, [*self._set_up(step), step], result))
        is_cut_short = any(step not in self._seen and not step.inline for step in self._steps)
        failed = any(seen.failure for seen in examples.values())
        notes.ran_cleanly = bool(examples) and not failed and not is_cut_short
        notes.already_right = any(
            displays(seen, claim.text) and step.shown != claim.text
            for claim in self._reading.expected_values
            for step, seen in examples.items()
            if isinstance(step.node, ast.Expr)
        )


def _runs_a_procedure(statement: Statement, steps: Sequence[Statement]) -> bool:
    """Return True if the statement calls functions of the report's own that return nothing."""
    called = {called_name(node) for node in ast.walk(statement.node)}
    functions = [s.node for s in steps if isinstance(s.node, Function) and s.node.name in called]
    has_a_result = any(
        isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) and node.value
        for function in functions
        for node in ast.walk(function)
    )
    return bool(functions) and not has_a_result and statement.printed is None


def _agree(one: Observation, other: Observation) -> bool:
    if one.failure or other.failure:
        ends = [
            seen.failure and (seen.failure.type, seen.failure.frames[-1]) for seen in (one, other)
        ]
        return ends[0] == ends[1]
    shown = [seen.value.shown.get("str", "") if seen.value else "" for seen in (one, other)]
    return same_text(*shown)


def _trigger(statement: Statement, seen: Observation) -> str:
    """The statement, with nothing printed, and with the display if that is what crashes."""
    subject = statement.subject
    if subject is None:
        return statement.source
    is_assignment = isinstance(statement.node, ast.Assign)
    if seen.value and seen.value.broken:
        shown = f"{seen.value.broken}({statement.segment(subject)})"
        return f"{statement.source}\n{shown}" if is_assignment else shown
    return statement.segment(subject) if statement.printed else statement.source


def _split(kept: Sequence[Statement]) -> tuple[list[str], list[str]]:
    """Definitions go to the top of the module, unless they use the test's own variables."""
    local = {
        n for s in kept if not isinstance(s.node, scopes.Definition) for n in scopes.bound(s.node)
    }
    names = [name for step in kept for name in scopes.bound(step.node)]
    inner = {name for name in names if names.count(name) > 1} | local
    for _ in kept:
        inner |= {n for s in kept if scopes.needed(s.node) & inner for n in scopes.bound(s.node)}
    outer = [s for s in kept if isinstance(s.node, scopes.Definition) and s.node.name not in inner]
    body = [s.segment(s.printed) if s.printed else s.source for s in kept if s not in outer]
    return [step.source for step in outer], body
