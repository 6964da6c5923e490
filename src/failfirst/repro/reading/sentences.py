"""Turning one paragraph or comment of a bug report into claims.

From "`total([])` should return 0" come a statement, `total([])`, and a claim that its wanted value
is 0.

A *claim* is a value or an exception that the text mentions. Its *stance* says whether the reporter
wants that result or merely saw it. A `Reading` collects the statements and claims of the whole
report.
"""

import ast
import re
from collections.abc import Sequence

from failfirst.languages.python.syntax import parse
from failfirst.repro.reading import phrases
from failfirst.repro.reading.claims import ExceptionClaim, Reading, ValueClaim
from failfirst.repro.reading.code import as_python
from failfirst.repro.reading.markup import replace_spans
from failfirst.repro.reading.pieces import Piece, ReportStatement
from failfirst.repro.reading.stance import Clause, Stance, clauses

_MAX_CHARACTERS = 3000
_BARE_CALL = re.compile(r"^([\w.]+\([^`]+?\))(?= (returns|gives|raises|should|crashes|fails)\b)")
_SHOULD_RAISE = re.compile(rf".*{phrases.SPAN.pattern} (should|must|ought to) (raise|throw)")


class Paragraph:
    """Some text, split into clauses. `piece` is where it stands in the report, and `section` is the
    stance of the heading above it."""

    def __init__(self, text: str, piece: Piece, section: Stance = Stance.NONE) -> None:
        self._piece = piece
        marked, self._spans = replace_spans(_BARE_CALL.sub(r"`\1`", text[:_MAX_CHARACTERS]))
        self.clauses = clauses(marked, section)

    def add_to(self, reading: Reading, about: ReportStatement | None = None) -> None:
        """Add the text's inline code, values and exceptions to `reading`. Give `about` if the text
        is a comment on that statement."""
        subjects = [about] if about else []
        for index, clause in enumerate(self.clauses):
            value, position = phrases.value_in(clause, self._spans) or (None, len(clause.text))
            before_value = clause.text[:position]
            if about is None:
                should_raise = _SHOULD_RAISE.match(before_value)
                named = self._add_inline_code(reading, before_value)
                if not named and (value or should_raise):
                    named = self._add_variable(
                        reading, should_raise[0] if should_raise else before_value
                    )
                subjects = named or (subjects if self._keeps_the_subject(index) else [])
            if value and len(subjects) <= 1:
                claim = ValueClaim(
                    text=value,
                    stance=clause.stance,
                    start=self._piece.start,
                    end=self._piece.end,
                    about=subjects[0] if subjects else None,
                    # After a label in a comment, as in "# expected: ...", comes the output itself.
                    verbatim=about is not None and ":" in before_value,
                )
                reading.values.append(claim)
            self._add_exceptions(reading, clause, subjects)

    def add_exceptions_to(self, reading: Reading) -> None:
        """Add only the exceptions that the text names, tied to no statement."""
        for clause in self.clauses:
            self._add_exceptions(reading, clause, [])

    def _keeps_the_subject(self, index: int) -> bool:
        """Return True if a clause that names no code is still about the code named before it."""
        clause = self.clauses[index]
        is_same_sentence = index > 0 and clause.sentence == self.clauses[index - 1].sentence
        return is_same_sentence or clause.text.startswith("It ")

    def _add_exceptions(
        self, reading: Reading, clause: Clause, subjects: Sequence[ReportStatement]
    ) -> None:
        """Add a claim for each exception in the clause and each statement that it is about."""
        each: Sequence[ReportStatement | None] = [*subjects] or [None]
        reading.exceptions += [
            ExceptionClaim(
                name=name,
                message=message,
                stance=stance,
                start=self._piece.start,
                end=self._piece.end,
                about=subject,
            )
            for name, message, stance in phrases.exceptions_in(clause, self._spans)
            for subject in each
        ]

    def _add_inline_code(self, reading: Reading, text: str) -> list[ReportStatement]:
        """Add the inline code in `text` that could be run. Return the calls and look-ups among
        it."""
        found = []
        for number in phrases.SPAN.findall(text):
            module = parse(as_python(self._spans[int(number)].removeprefix(">>> ")) or "")
            for node in module.body if module else ():
                if isinstance(node, ast.Import | ast.ImportFrom | ast.Assign):
                    self._add_mention(reading, node)
                elif _is_worth_running(node):
                    found.append(self._add_mention(reading, node))
        return found

    def _add_variable(self, reading: Reading, text: str) -> list[ReportStatement]:
        """Add and return the last inline code in `text`, if it is a name like `box.size`."""
        last = phrases.SPAN.findall(text)[-1:]
        nodes = (phrases.as_expression(self._spans[int(number)]) for number in last)
        variables = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute))
        return [self._add_mention(reading, node) for node in variables]

    def _add_mention(self, reading: Reading, node: ast.AST) -> ReportStatement:
        """Add inline code to the reading's statements, and return it."""
        code, piece = ast.unparse(node), self._piece
        mention = ReportStatement(
            code, ast.parse(code).body[0], piece.start, piece.end, 0, inline=True
        )
        reading.statements.append(mention)
        return mention


def _is_worth_running(node: ast.stmt) -> bool:
    """Return True for an expression or an assertion that calls or indexes something."""
    has_call = any(isinstance(inner, ast.Call | ast.Subscript) for inner in ast.walk(node))
    return has_call and isinstance(node, ast.Expr | ast.Assert)
