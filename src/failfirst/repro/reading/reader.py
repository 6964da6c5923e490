"""Reading a bug report into its statements and its claims about them.

`scanner.py` splits the report into blocks of code, output and prose. This file goes through them in
order, and gives each block a stance (wanted, observed or fine) from the heading and the sentence
above it. Output under "Expected:" thus becomes a claim that this output is wanted.

A *claim* is a passage that gives a value or names an exception. In the code, the stances are called
EXPECTED, ACTUAL and FINE, and NONE means that the wording gives no cue.
"""

import ast
import re
import textwrap
from dataclasses import dataclass, replace
from itertools import groupby

from failfirst.repro.reading import phrases
from failfirst.repro.reading.claims import ExceptionClaim, Reading, ValueClaim
from failfirst.repro.reading.pieces import Piece, ReportStatement, Text, Traceback
from failfirst.repro.reading.report import Report
from failfirst.repro.reading.scanner import scan
from failfirst.repro.reading.sentences import Paragraph
from failfirst.repro.reading.stance import (
    Clause,
    Stance,
    corrects_earlier_text,
    is_english,
    stance_of,
    wants_an_error,
)

_HEADING = re.compile(
    r"\s*(?:#{1,6} (.+)|={1,6} (.+) =+|(?:\*\*|__|''')(.{3,80}?)(?:\*\*|__|'''):?(.*))"
)
_LIST_MARK = re.compile(r"^(\d+[.)]|[-*+]) +")
_APPROVAL = re.compile(r"(?i)\W*(this|that|which|it|as)\b(?!.*work)")


@dataclass(frozen=True)
class _Introduction:
    """The words that introduce the next block."""

    clause: Clause
    line: int

    @property
    def announces_a_value(self) -> bool:
        return phrases.announces_a_value(self.clause.text)


def read(report: Report) -> Reading:
    """Return the code that a report holds, and what the report claims about it."""
    reader = _ClaimCollector(report)
    for _, block in groupby(scan(report.lines), key=lambda piece: piece.block):
        reader.add_block(list(block))
    return reader.finish()


class _ClaimCollector:
    """Builds a `Reading` from a report's blocks, which must be given in order."""

    def __init__(self, report: Report) -> None:
        self._report, self._reading = report, Reading()
        self._heading_stance = Stance.NONE
        self._introduction: _Introduction | None = None
        self._after_a_traceback = False

    def add_block(self, block: list[Piece]) -> None:
        """Record the statements and claims of the next block."""
        first, introduction = block[0], self._introduction
        self._introduction = None
        if isinstance(first, Text) and not first.fenced:
            self._add_prose(first, introduction)
        elif not (introduction and self._add_as_result(block, introduction)):
            stance = introduction.clause.stance if introduction else self._heading_stance
            for piece in block:
                if isinstance(piece, ReportStatement):
                    self._add_statement(piece, stance, introduction)
                elif isinstance(piece, Traceback):
                    self._add_traceback(piece, stance, introduction)
                else:
                    stance = self._add_text_among_code(piece, stance)
        self._after_a_traceback = isinstance(block[-1], Traceback)

    def finish(self) -> Reading:
        """Return the reading. If the reporter corrected themselves, no expected value is kept."""
        reading = self._reading
        reading.wants_an_error = wants_an_error(reading.prose)
        if corrects_earlier_text(reading.prose):
            reading.values = [claim for claim in reading.values if not claim.stance.is_wanted]
        return reading

    def _add_prose(self, piece: Text, introduction: _Introduction | None) -> None:
        """Record a paragraph or a heading, and remember whether it introduces the next block."""
        text, reading = _LIST_MARK.sub("", piece.text.replace("\u00a0", " ").strip()), self._reading
        is_title = piece.start == 0
        reading.title = reading.title or text.lstrip("#= ")
        reading.prose += f"{text}\n"
        if (
            introduction
            and phrases.looks_like_a_value(text)
            and self._add_as_result([piece], introduction)
        ):
            return
        if heading := _HEADING.fullmatch(text):
            label, rest = heading[1] or heading[2] or heading[3], (heading[4] or "").strip()
            is_label = len(label.split()) <= 7 and not is_title
            self._heading_stance = stance_of(label) if is_label else Stance.NONE
            text = f"{label.rstrip(':')}: {rest}" if rest else label
        elif (
            introduction
            and introduction.announces_a_value
            and len(text.split()) < 12
            and text[-1:] != ":"
        ):
            Paragraph(text, piece, introduction.clause.stance).add_to(reading)
            return
        paragraph = Paragraph(text, piece, self._heading_stance)
        if self._after_a_traceback and _approves(paragraph.clauses):
            reading.exceptions[-1] = replace(reading.exceptions[-1], stance=Stance.FINE)
        paragraph.add_to(reading)
        # A finished sentence is about what came before it, unless it points ahead.
        introduces_next_block = not text.endswith((".", "!", "?")) or re.search(
            "following|below", text
        )
        if paragraph.clauses and introduces_next_block and (heading or not is_title):
            self._introduction = _Introduction(paragraph.clauses[-1], piece.start)

    def _add_as_result(self, block: list[Piece], introduction: _Introduction) -> bool:
        """Record a block as a value, if the text before it announces one. Return True if the block
        is only that, and need not also be read as code."""
        if not introduction.announces_a_value or not all(map(_may_be_output, block)):
            return False
        statements, stance = self._reading.statements, introduction.clause.stance
        lines = self._report.lines[block[0].start : block[-1].end]
        text = textwrap.dedent("\n".join(line.rstrip() for line in lines))
        named = [s for s in statements if s.inline and s.start == introduction.line and s.subject]
        about = named[0] if len(named) == 1 else None
        self._add_output(text, stance, introduction.line, block[-1].end, about=about)
        # With no example before it, "This gives:" may introduce the call that goes wrong.
        follows_code = any(s.subject and not s.inline for s in statements)
        return stance.is_wanted or follows_code or any(isinstance(p, Text) for p in block)

    def _add_statement(
        self, statement: ReportStatement, stance: Stance, introduction: _Introduction | None
    ) -> None:
        """Record a statement, the claims in its comment, and its output if that is the wanted
        one."""
        reading = self._reading
        reading.statements.append(statement)
        if stance is Stance.EXPECTED and introduction and not introduction.announces_a_value:
            stance = Stance.NONE  # under "This should work:", the output shown is the wrong one
        reading.stances[statement] = stance
        for line in statement.comment.splitlines():
            comment = Paragraph(line, statement)
            comment.add_to(reading, about=statement)
            reading.prose += f"{line}\n"
            if comment.clauses and comment.clauses[0].stance is Stance.FINE:
                reading.stances[statement] = Stance.FINE
        if statement.shown and stance.is_wanted:
            earlier = (s for s in reading.statements if not reading.stance_toward(s).is_wanted)
            same_code = [s for s in earlier if ast.dump(s.node) == ast.dump(statement.node)]
            about = same_code[0] if len(same_code) == 1 else statement
            start = introduction.line if introduction else statement.start
            self._add_output(statement.shown, stance, start, statement.end, about=about)

    def _add_traceback(
        self, piece: Traceback, stance: Stance, introduction: _Introduction | None
    ) -> None:
        """Record a traceback as a claim that its exception is raised, or should be."""
        if stance is Stance.EXPECTED and introduction and not introduction.announces_a_value:
            # "This should work:" asks for the code to work, not for the traceback under it.
            asks_for_the_error = re.search("rais|throw|fail|error", introduction.clause.text)
            stance = stance if asks_for_the_error else Stance.ACTUAL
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

    def _add_text_among_code(self, piece: Text, stance: Stance) -> Stance:
        """Record a comment, a sentence or output inside a code block. Return the stance toward the
        rest of the block, which a comment can change."""
        if piece.text.startswith("#"):
            comment = Paragraph(piece.text.lstrip("# "), piece)
            comment.add_exceptions_to(self._reading)
            said = comment.clauses[-1].stance if comment.clauses else Stance.NONE
            # "# Expected:" labels the output below. "# This should work" does not.
            return said if len(piece.text.split()) <= 3 or not said.is_wanted else Stance.NONE
        if is_english(piece.text) and "\n" not in piece.text:
            Paragraph(piece.text, piece, self._heading_stance).add_to(self._reading)
        else:
            self._add_output(textwrap.dedent(piece.text), Stance.NONE, piece.start, piece.end)
        return stance

    def _add_output(
        self,
        text: str,
        stance: Stance,
        start: int,
        end: int,
        *,
        about: ReportStatement | None = None,
    ) -> None:
        """Record a value that the report shows exactly as it is printed."""
        self._reading.values.append(
            ValueClaim(text=text, stance=stance, start=start, end=end, about=about, verbatim=True)
        )


def _approves(found: list[Clause]) -> bool:
    """Return True if the clauses begin like "This is correct". After a traceback, that means that
    the error is not the bug."""
    return bool(found) and found[0].stance is Stance.FINE and bool(_APPROVAL.match(found[0].text))


def _may_be_output(piece: Piece) -> bool:
    """Return True if the piece could be output. Output such as `Point(1, 2)` is valid Python, so
    the scanner takes it for a statement."""
    if not isinstance(piece, ReportStatement):
        return isinstance(piece, Text)
    return isinstance(piece.node, ast.Expr) and not (
        piece.prompted or piece.printed or piece.comment
    )
