"""The result of reading a bug report: its code, and its claims about that code.

A claim is a passage that gives a value or names an exception, such as "this should return 3". Its
stance says whether the reporter wants that result or merely saw it (see `stance.py`).
"""

from dataclasses import dataclass, field

from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.reading.stance import Stance


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A passage about what code does. It spans the report's lines from `start` up to `end`."""

    stance: Stance
    start: int
    end: int
    about: ReportStatement | None = None
    """The statement that the report itself ties it to."""


@dataclass(frozen=True, kw_only=True)
class ValueClaim(Claim):
    """A passage that gives a result. `text` is the result as the reporter wrote it."""

    text: str
    verbatim: bool = False
    """It is given as output, character for character, and not as part of a sentence."""


@dataclass(frozen=True, kw_only=True)
class ExceptionClaim(Claim):
    """A passage that names an exception. `functions` lists its traceback's functions, if any."""

    name: str
    message: str = ""
    functions: tuple[str, ...] = ()
    in_traceback: bool = False


@dataclass
class Reading:
    """Everything that was found in one report. `wants_an_error` is True if the reporter asks for an
    error, or a better one, and not for the code to succeed."""

    title: str = ""
    prose: str = ""
    statements: list[ReportStatement] = field(default_factory=list)
    stances: dict[ReportStatement, Stance] = field(default_factory=dict)
    """How the text before each statement regards it."""
    values: list[ValueClaim] = field(default_factory=list)
    exceptions: list[ExceptionClaim] = field(default_factory=list)
    wants_an_error: bool = False

    def stance_toward(self, statement: ReportStatement) -> Stance:
        """Return how the text that introduces a statement regards it."""
        return self.stances.get(statement, Stance.NONE)

    @property
    def expected_values(self) -> list[ValueClaim]:
        """The values that the reporter wants."""
        return [claim for claim in self.values if claim.stance.is_wanted]

    @property
    def expected_exceptions(self) -> list[ExceptionClaim]:
        """The exceptions that the reporter wants to be raised."""
        return [claim for claim in self.exceptions if claim.stance is Stance.EXPECTED]
