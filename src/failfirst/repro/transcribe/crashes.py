"""Deciding whether an exception from running a bug report's code is the one that it reports.

An example can also fail through a typo or missing data. A test of that failure would not show the
bug, so its type, message and traceback are compared with the report's.

A *claim* is a passage of the report that gives a value or names an exception. Its *stance* is
EXPECTED if the reporter wants that result, ACTUAL if they saw it, FINE if they call it correct, and
otherwise NONE.
"""

import difflib
import re

from failfirst.judge.outcomes import Failure
from failfirst.judge.quotes import INTERPRETER_CRASHES, ReportText
from failfirst.languages.python.binaries import Binaries
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.gate.failures import project_frames
from failfirst.repro.reading.claims import Claim, ExceptionClaim, Reading
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.reading.report import Report
from failfirst.repro.reading.stance import Stance

# Two messages count as nearly the same from this difflib ratio on.
_SIMILAR = 0.8


class Crashes:
    """Answers questions about failures, for one report in one project."""

    def __init__(
        self, files: PythonFiles, binaries: Binaries, report: Report, reading: Reading
    ) -> None:
        self._files, self._binaries = files, binaries
        self._report, self._reading = report, reading

    def reported(self, failure: Failure, statement: ReportStatement | None = None) -> Claim | None:
        """Return the passage that complains of this failure. None if there is none, or if the
        failure did not come through the project's code. `statement` is what raised it."""
        if failure.is_fatal:  # compiled code leaves no frames
            lines = enumerate(self._report.lines)
            crash_lines = [number for number, line in lines if INTERPRETER_CRASHES.search(line)]
            return (
                Claim(stance=Stance.ACTUAL, start=crash_lines[0], end=crash_lines[0] + 1)
                if crash_lines
                else None
            )
        if not self._is_the_projects(failure):
            return None
        same_class = [claim for claim in self._reading.exceptions if claim.name == failure.type]
        claims = [claim for claim in same_class if claim.stance in (Stance.NONE, Stance.ACTUAL)]
        claims = [claim for claim in claims if _may_be_about(claim, statement)]
        # A name in a sentence must not vouch for what the report's own traceback contradicts.
        detailed = [
            claim for claim in claims if claim.message and (claim.in_traceback or claim.about)
        ]
        for claim in detailed or claims:
            if self._matches(claim, failure, statement):
                return claim
        return None if same_class else self._by_message_alone(failure)

    def is_wanted(self, failure: Failure, statement: ReportStatement | None = None) -> bool:
        """Return True if the report asks for this exception, or calls the statement correct."""
        for claim in self._reading.exceptions:
            is_ours = claim.name.lower() == failure.type.lower() and _may_be_about(claim, statement)
            if is_ours and claim.stance in (Stance.EXPECTED, Stance.FINE):
                return True
        return statement is not None and self._reading.stance_toward(statement) is Stance.FINE

    def is_in_doubt(self, failure: Failure) -> bool:
        """Return True if the prose names another exception, which may be wanted instead of this
        one."""
        ours = {*failure.types, *failure.causes}
        others = [claim for claim in self._reading.exceptions if claim.name not in ours]
        shown = {claim.name for claim in others if claim.in_traceback or claim.message}
        return any(claim.name not in shown for claim in others)

    def is_deliberate(self, failure: Failure) -> bool:
        """Return True if the project raised it on purpose, with `raise` or from compiled code."""
        if self._binaries.contain_message(failure.message):
            return True
        last = failure.frames[-1]
        lines = self._files.base.text(last.file).split("\n") if last.in_checkout else []
        nearby = "\n".join(lines[max(0, last.line - 3) : last.line])
        return re.search(r"\braise \w", nearby) is not None

    def _is_the_projects(self, failure: Failure) -> bool:
        """Return True if the failure came through the project's own code."""
        # An extension module raises without a frame, so only its wording tells.
        through_python = bool(project_frames(self._files, failure))
        return through_python or self._binaries.contain_message(failure.message)

    def _matches(
        self, claim: ExceptionClaim, failure: Failure, statement: ReportStatement | None
    ) -> bool:
        """Return True if a claim that names the same exception class also agrees in its details."""
        if claim.message and _same_message(claim.message, failure.message):
            return True
        if claim.functions:  # the wording changes between Pythons; the place does not
            innermost = [frame.function for frame in failure.frames][-2:]
            return len(claim.functions) > 2 and list(claim.functions[-2:]) == innermost
        if claim.message:
            return _same_name_quoted(claim.message, failure)
        if statement is not None and statement.inline and claim.about is not statement:
            return False
        is_said = claim.stance is Stance.ACTUAL or claim.in_traceback
        return is_said or not self.is_deliberate(failure)

    def _by_message_alone(self, failure: Failure) -> Claim | None:
        """Return a line of prose that quotes the failure's message. Titles often leave its class
        out."""
        message = failure.message.strip().partition("\n")[0].rstrip(".")
        if len(message) < 20 or len(message.split()) < 4:
            return None
        for number, line in enumerate(self._report.lines):
            is_code = any(
                s.start <= number < s.end and not s.inline for s in self._reading.statements
            )
            if message[:10] in line and not is_code and ReportText(line).contains(message):
                return Claim(stance=Stance.ACTUAL, start=number, end=number + 1)
        return None


def _may_be_about(claim: ExceptionClaim, statement: ReportStatement | None) -> bool:
    """Return False if the report ties the claim to some other statement."""
    if statement is None or claim.about is None or claim.about is statement:
        return True
    # "`f()` crashes" names the function; the example below has the real call.
    return claim.about.inline and not statement.inline and claim.stance is not Stance.FINE


def _same_message(reported: str, real: str) -> bool:
    """Return True if one message contains the other, or they are nearly the same."""
    real_text, reported_text = _normalised(real.strip().partition("\n")[0]), _normalised(reported)
    if min(len(real_text), len(reported_text)) >= 12 and (
        real_text in reported_text or reported_text in real_text
    ):
        return True
    names = [re.findall(r"['\"](\w+)['\"]", text) for text in (real_text, reported_text)]
    is_close = (
        difflib.SequenceMatcher(None, real_text[:300], reported_text[:300]).ratio() >= _SIMILAR
    )
    # "has no attribute 'x'" and "has no attribute 'y'" are close, and are two faults.
    return is_close and names[0][-1:] == names[1][-1:]


def _same_name_quoted(reported: str, failure: Failure) -> bool:
    """Return True for an UnboundLocalError about the same variable. Python 3.11 reworded it."""
    names = [re.findall(r"'\w+'", text) for text in (reported, failure.message)]
    return failure.type == "UnboundLocalError" and names[0] == names[1]


def _normalised(message: str) -> str:
    """Return a message in lower case, without memory addresses, `u'` prefixes or a final stop."""
    return re.sub(r"0x[0-9a-f]+|\bu(?=')|[\s.]+$", "", " ".join(message.lower().split()))
