"""The result of reading a bug report: its Python statements, and its claims about them.

`reader.py` fills in a `Reading`, and `transcribe/` turns that into a failing test.

A *claim* is a passage that gives a value or names an exception. Its *stance* says how the reporter
regards that result: EXPECTED (they want it), ACTUAL (they saw it happen), FINE (they call it
correct) or NONE (the wording does not say). For example, "`total([])` returns None but should
return 0" has one statement, `total([])`, and two claims about it: None is ACTUAL, and 0 is
EXPECTED.
"""

from dataclasses import dataclass, field

from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.reading.stance import Stance


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A passage about what code does. It spans the report's lines from `start` up to `end`, counted
    from 0 and with `end` excluded."""

    stance: Stance
    start: int
    end: int
    about: ReportStatement | None = None
    """The statement that this claim is about, if the report makes that explicit, as a comment on
    the same line does. None means that the statement has to be worked out later."""


@dataclass(frozen=True, kw_only=True)
class ValueClaim(Claim):
    """A passage that gives a result. `text` is the result as the reporter wrote it."""

    text: str
    verbatim: bool = False
    """True if `text` is pasted output, exact to the character, and not part of a sentence."""


@dataclass(frozen=True, kw_only=True)
class ExceptionClaim(Claim):
    """A passage that names an exception. `functions` lists its traceback's functions, if any."""

    name: str
    message: str = ""
    functions: tuple[str, ...] = ()
    in_traceback: bool = False


@dataclass
class Reading:
    """Everything that was found in one report.

    `prose` is the report's text outside its code blocks, plus the comments on its statements.
    `wants_an_error` is True if the reporter asks for an error to be raised, or for a better error,
    and not for the code to succeed.
    """

    title: str = ""
    prose: str = ""
    statements: list[ReportStatement] = field(default_factory=list)
    stances: dict[ReportStatement, Stance] = field(default_factory=dict)
    """For each statement, the stance of the heading or sentence that introduces it. A statement
    under "This works:" is FINE, and one under "This crashes:" is ACTUAL."""
    values: list[ValueClaim] = field(default_factory=list)
    exceptions: list[ExceptionClaim] = field(default_factory=list)
    wants_an_error: bool = False

    def stance_toward(self, statement: ReportStatement) -> Stance:
        """Return the stance of the text that introduces a statement, or NONE if it has none."""
        return self.stances.get(statement, Stance.NONE)

    @property
    def expected_values(self) -> list[ValueClaim]:
        """The values that the reporter wants."""
        return [claim for claim in self.values if claim.stance.is_wanted]

    @property
    def expected_exceptions(self) -> list[ExceptionClaim]:
        """The exceptions that the reporter wants to be raised."""
        return [claim for claim in self.exceptions if claim.stance is Stance.EXPECTED]
