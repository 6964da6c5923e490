"""Reading a report from top to bottom: what each heading and sentence makes of the block below."""

import ast
import re
import textwrap
from dataclasses import dataclass, replace
from itertools import groupby

from failfirst.repro.reading import phrases
from failfirst.repro.reading.claims import ExceptionClaim, Reading, ValueClaim
from failfirst.repro.reading.pieces import Piece, Statement, Text, Traceback
from failfirst.repro.reading.report import Report
from failfirst.repro.reading.scanner import scan
from failfirst.repro.reading.sentences import Paragraph
from failfirst.repro.reading.stance import (
    Clause,
    Stance,
    is_english,
    stance_of,
    takes_it_back,
    wants_an_error,
)

_HEADING = re.compile(
    r"\s*(?:#{1,6} (.+)|={1,6} (.+) =+|(?:\*\*|__|''')(.{3,80}?)(?:\*\*|__|'''):?(.*))"
)
_LIST_MARK = re.compile(r"^(\d+[.)]|[-*+]) +")
_APPROVAL = re.compile(r"(?i)\W*(this|that|which|it|as)\b(?!.*work)")


@dataclass(frozen=True)
class _Lead:
    """The words that introduce the next block."""

    clause: Clause
    line: int

    @property
    def announces_a_value(self) -> bool:
        return phrases.announces_a_value(self.clause.text)


def read(report: Report) -> Reading:
    reader = _Reader(report)
    for _, block in groupby(scan(report.lines), key=lambda piece: piece.block):
        reader.take(list(block))
    return reader.finish()


class _Reader:
    def __init__(self, report: Report) -> None:
        self._report, self._reading = report, Reading()
        self._section = Stance.NONE
        self._lead: _Lead | None = None
        self._after_a_traceback = False

    def take(self, block: list[Piece]) -> None:
        first, lead = block[0], self._lead
        self._lead = None
        if isinstance(first, Text) and not first.fenced:
            self._prose(first, lead)
        elif not (lead and self._as_result(block, lead)):
            stance = lead.clause.stance if lead else self._section
            for piece in block:
                if isinstance(piece, Statement):
                    self._statement(piece, stance, lead)
                elif isinstance(piece, Traceback):
                    self._traceback(piece, stance, lead)
                else:
                    stance = self._text_among_code(piece, stance)
        self._after_a_traceback = isinstance(block[-1], Traceback)

    def finish(self) -> Reading:
        reading = self._reading
        reading.wants_an_error = wants_an_error(reading.prose)
        if takes_it_back(reading.prose):
            reading.values = [claim for claim in reading.values if not claim.stance.is_wanted]
        return reading

    def _prose(self, piece: Text, lead: _Lead | None) -> None:
        text, reading = _LIST_MARK.sub("", piece.text.replace("\u00a0", " ").strip()), self._reading
        is_title = piece.start == 0
        reading.title = reading.title or text.lstrip("#= ")
        reading.prose += f"{text}\n"
        if lead and phrases.looks_like_a_value(text) and self._as_result([piece], lead):
            return
        if heading := _HEADING.fullmatch(text):
            label, rest = heading[1] or heading[2] or heading[3], (heading[4] or "").strip()
            is_label = len(label.split()) <= 7 and not is_title
            self._section = stance_of(label) if is_label else Stance.NONE
            text = f"{label.rstrip(':')}: {rest}" if rest else label
        elif lead and lead.announces_a_value and len(text.split()) < 12 and text[-1:] != ":":
            Paragraph(text, piece, lead.clause.stance).add_to(reading)
            return
        paragraph = Paragraph(text, piece, self._section)
        if self._after_a_traceback and _approves(paragraph.clauses):
            reading.exceptions[-1] = replace(reading.exceptions[-1], stance=Stance.FINE)
        paragraph.add_to(reading)
        # A finished sentence is about what came before it, unless it points ahead.
        leads_on = not text.endswith((".", "!", "?")) or re.search("following|below", text)
        if paragraph.clauses and leads_on and (heading or not is_title):
            self._lead = _Lead(paragraph.clauses[-1], piece.start)

    def _as_result(self, block: list[Piece], lead: _Lead) -> bool:
        """Take a block that the text before it announces as a result."""
        if not lead.announces_a_value or not all(map(_may_be_output, block)):
            return False
        statements, stance = self._reading.statements, lead.clause.stance
        lines = self._report.lines[block[0].start : block[-1].end]
        text = textwrap.dedent("\n".join(line.rstrip() for line in lines))
        named = [s for s in statements if s.inline and s.start == lead.line and s.subject]
        about = named[0] if len(named) == 1 else None
        self._output(text, stance, lead.line, block[-1].end, about=about)
        # With no example before it, "This gives:" may introduce the call that goes wrong.
        follows_code = any(s.subject and not s.inline for s in statements)
        return stance.is_wanted or follows_code or any(isinstance(p, Text) for p in block)

    def _statement(self, statement: Statement, stance: Stance, lead: _Lead | None) -> None:
        reading = self._reading
        reading.statements.append(statement)
        if stance is Stance.EXPECTED and lead and not lead.announces_a_value:
            stance = Stance.NONE  # under "This should work:", the output shown is the wrong one
        reading.leads[statement] = stance
        for line in statement.comment.splitlines():
            comment = Paragraph(line, statement)
            comment.add_to(reading, about=statement)
            reading.prose += f"{line}\n"
            if comment.clauses and comment.clauses[0].stance is Stance.FINE:
                reading.leads[statement] = Stance.FINE
        if statement.shown and stance.is_wanted:
            earlier = (s for s in reading.statements if not reading.lead(s).is_wanted)
            twins = [s for s in earlier if ast.dump(s.node) == ast.dump(statement.node)]
            about = twins[0] if len(twins) == 1 else statement
            start = lead.line if lead else statement.start
            self._output(statement.shown, stance, start, statement.end, about=about)

    def _traceback(self, piece: Traceback, stance: Stance, lead: _Lead | None) -> None:
        if stance is Stance.EXPECTED and lead and not lead.announces_a_value:
            # "This should work:" wishes for the code, and not for the traceback under it.
            is_wish = re.search("rais|throw|fail|error", lead.clause.text)
            stance = stance if is_wish else Stance.ACTUAL
        if piece.statement and stance_of(piece.statement.comment) is Stance.FINE:
            stance = Stance.FINE
        self._reading.exceptions.append(
            ExceptionClaim(
                name=piece.name,
                message=piece.message,
                functions=tuple(piece.functions),
                in_traceback=True,
                stance=stance,
                start=piece.start,
                end=piece.end,
                about=piece.statement,
            )
        )

    def _text_among_code(self, piece: Text, stance: Stance) -> Stance:
        """Return the stance toward the rest of the block, which a comment can change."""
        if piece.text.startswith("#"):
            comment = Paragraph(piece.text.lstrip("# "), piece)
            comment.add_exceptions_to(self._reading)
            said = comment.clauses[-1].stance if comment.clauses else Stance.NONE
            # "# Expected:" labels the output below. "# This should work" leaves it real.
            return said if len(piece.text.split()) <= 3 or not said.is_wanted else Stance.NONE
        if is_english(piece.text) and "\n" not in piece.text:
            Paragraph(piece.text, piece, self._section).add_to(self._reading)
        else:
            self._output(textwrap.dedent(piece.text), Stance.NONE, piece.start, piece.end)
        return stance

    def _output(
        self, text: str, stance: Stance, start: int, end: int, *, about: Statement | None = None
    ) -> None:
        self._reading.values.append(
            ValueClaim(text=text, stance=stance, start=start, end=end, about=about, verbatim=True)
        )


def _approves(found: list[Clause]) -> bool:
    """After a traceback, "This is correct" means that the error is wanted."""
    return bool(found) and found[0].stance is Stance.FINE and bool(_APPROVAL.match(found[0].text))


def _may_be_output(piece: Piece) -> bool:
    """Output such as `Point(1, 2)` parses, and so arrives as a statement."""
    if not isinstance(piece, Statement):
        return isinstance(piece, Text)
    return isinstance(piece.node, ast.Expr) and not (
        piece.prompted or piece.printed or piece.comment
    )
