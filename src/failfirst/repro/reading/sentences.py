"""The claims in one paragraph or comment, and the inline code that they are about."""

import ast
import re
from collections.abc import Sequence

from failfirst.languages.python.syntax import parse
from failfirst.repro.reading import phrases
from failfirst.repro.reading.claims import ExceptionClaim, Reading, ValueClaim
from failfirst.repro.reading.code import as_python
from failfirst.repro.reading.markup import lift_spans
from failfirst.repro.reading.pieces import Piece, Statement
from failfirst.repro.reading.stance import Clause, Stance, clauses

_MAX_CHARACTERS = 3000
_BARE_CALL = re.compile(r"^([\w.]+\([^`]+?\))(?= (returns|gives|raises|should|crashes|fails)\b)")
_RAISER = re.compile(rf".*{phrases.SPAN.pattern} (should|must|ought to) (raise|throw)")


class Paragraph:
    """`section` is the stance of the heading above it."""

    def __init__(self, text: str, place: Piece, section: Stance = Stance.NONE) -> None:
        self._place = place
        marked, self._spans = lift_spans(_BARE_CALL.sub(r"`\1`", text[:_MAX_CHARACTERS]))
        self.clauses = clauses(marked, section)

    def add_to(self, reading: Reading, about: Statement | None = None) -> None:
        """With `about`, the text is a comment on that statement."""
        subjects = [about] if about else []
        for index, clause in enumerate(self.clauses):
            value, position = phrases.value_in(clause, self._spans) or (None, len(clause.text))
            head = clause.text[:position]
            if about is None:
                raiser = _RAISER.match(head)
                named = self._calls(reading, head)
                if not named and (value or raiser):
                    named = self._thing(reading, raiser[0] if raiser else head)
                subjects = named or (subjects if self._goes_on(index) else [])
            if value and len(subjects) <= 1:
                claim = ValueClaim(
                    text=value,
                    stance=clause.stance,
                    start=self._place.start,
                    end=self._place.end,
                    about=subjects[0] if subjects else None,
                    # After a label in a comment, as in "# expected: ...", comes the output itself.
                    verbatim=about is not None and ":" in head,
                )
                reading.values.append(claim)
            self._add_exceptions(reading, clause, subjects)

    def add_exceptions_to(self, reading: Reading) -> None:
        for clause in self.clauses:
            self._add_exceptions(reading, clause, [])

    def _goes_on(self, index: int) -> bool:
        """Whether a clause that names no code is still about the last that was named."""
        clause = self.clauses[index]
        is_same_sentence = index > 0 and clause.sentence == self.clauses[index - 1].sentence
        return is_same_sentence or clause.text.startswith("It ")

    def _add_exceptions(
        self, reading: Reading, clause: Clause, subjects: Sequence[Statement]
    ) -> None:
        each: Sequence[Statement | None] = [*subjects] or [None]
        reading.exceptions += [
            ExceptionClaim(
                name=name,
                message=message,
                stance=stance,
                start=self._place.start,
                end=self._place.end,
                about=subject,
            )
            for name, message, stance in phrases.exceptions_in(clause, self._spans)
            for subject in each
        ]

    def _calls(self, reading: Reading, text: str) -> list[Statement]:
        """Add the inline code that could be run. Return what of it has a result."""
        found = []
        for number in phrases.SPAN.findall(text):
            module = parse(as_python(self._spans[int(number)].removeprefix(">>> ")) or "")
            for node in module.body if module else ():
                if isinstance(node, ast.Import | ast.ImportFrom | ast.Assign):
                    self._mention(reading, node)
                elif _is_worth_running(node):
                    found.append(self._mention(reading, node))
        return found

    def _thing(self, reading: Reading, text: str) -> list[Statement]:
        """The `total` or `box.size` of which a sentence gives the value."""
        last = phrases.SPAN.findall(text)[-1:]
        nodes = (phrases.as_expression(self._spans[int(number)]) for number in last)
        things = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute))
        return [self._mention(reading, node) for node in things]

    def _mention(self, reading: Reading, node: ast.AST) -> Statement:
        code, place = ast.unparse(node), self._place
        mention = Statement(code, ast.parse(code).body[0], place.start, place.end, 0, inline=True)
        reading.statements.append(mention)
        return mention


def _is_worth_running(node: ast.stmt) -> bool:
    has_call = any(isinstance(inner, ast.Call | ast.Subscript) for inner in ast.walk(node))
    return has_call and isinstance(node, ast.Expr | ast.Assert)
