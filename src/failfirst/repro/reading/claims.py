"""What a report says that its code does, or should do."""

from dataclasses import dataclass, field

from failfirst.repro.reading.pieces import Statement
from failfirst.repro.reading.stance import Stance


@dataclass(frozen=True, kw_only=True)
class Claim:
    stance: Stance
    start: int
    end: int
    about: Statement | None = None
    """The statement that the report itself ties it to."""


@dataclass(frozen=True, kw_only=True)
class ValueClaim(Claim):
    text: str
    verbatim: bool = False
    """It is given as output, character for character, and not as part of a sentence."""


@dataclass(frozen=True, kw_only=True)
class ExceptionClaim(Claim):
    name: str
    message: str = ""
    functions: tuple[str, ...] = ()
    in_traceback: bool = False


@dataclass
class Reading:
    title: str = ""
    prose: str = ""
    statements: list[Statement] = field(default_factory=list)
    leads: dict[Statement, Stance] = field(default_factory=dict)
    """How the text before each statement regards it."""
    values: list[ValueClaim] = field(default_factory=list)
    exceptions: list[ExceptionClaim] = field(default_factory=list)
    wants_an_error: bool = False

    def lead(self, statement: Statement) -> Stance:
        return self.leads.get(statement, Stance.NONE)

    @property
    def expected_values(self) -> list[ValueClaim]:
        return [claim for claim in self.values if claim.stance.is_wanted]

    @property
    def expected_exceptions(self) -> list[ExceptionClaim]:
        return [claim for claim in self.exceptions if claim.stance is Stance.EXPECTED]
