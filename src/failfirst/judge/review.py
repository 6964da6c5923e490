"""Chooses the verdict of `failfirst review` for a change that no test proves, such as a
refactoring.

`failfirst check` would only call such a change `unproven`. `review` also makes the same calls
without and with the change (`Compared`), and answers `differs`, `untested`, `no_source_change` or
`preserved`.
"""

from collections.abc import Sequence

from failfirst.errors import SetupError
from failfirst.judge.behaviour import Compared
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.judge.verdict import Decision, and_more
from failfirst.runs.review_record import Behaviour, ReviewVerdict
from failfirst.runs.wording import counted


def review_verdict(
    decision: Decision, findings: Sequence[Finding], compared: Compared
) -> tuple[ReviewVerdict, str]:
    """Return the verdict and its reason, for a change that the judge calls `unproven`.

    Raises SetupError where only a fault of the environment could hide that the change is harmful.
    """
    if compared.differences:
        found = counted(len(compared.differences), "difference")
        return "differs", f"The change does something that no test asks for ({found})."
    if gap := _what_is_untested(decision, findings, compared.behaviour):
        return "untested", gap
    for finding in findings:
        if isinstance(finding, SetupError):
            raise finding
    if not compared.changes_source:
        return (
            "no_source_change",
            "Only tests, documentation, comments, formatting or settings changed.",
        )
    if calls := compared.behaviour.calls:
        return "preserved", f"{counted(calls, 'call')} gave the same result before and after."
    if not compared.behaviour.tests:
        return "preserved", "No function that a test calls has changed, so no call was compared."
    return "preserved", "The tests run the changed code, but make no call that could be compared."


def _what_is_untested(
    decision: Decision, findings: Sequence[Finding], behaviour: Behaviour
) -> str | None:
    """Say why some of a change could not be checked. None if all of it could."""
    if behaviour.untested:
        first = behaviour.untested[0]
        place = f"{first.file}:{first.line}" if first.line else first.file
        place += and_more(behaviour.untested)
        if behaviour.all_tests_watched:
            return f"No test runs {place}."
        return f"No test was seen to run {place}, but there was no time to watch every test."
    for finding in findings:
        if isinstance(finding, Note) and finding.topic is Topic.NOT_PROVABLE:
            return finding.detail
    if decision.judgement.witnesses and decision.judgement.strength:
        return decision.reason  # the tests are weaker than --min-strength allows
    if behaviour.ran_out_of_time and not (behaviour.has_answer and behaviour.calls):
        return "The comparison ran out of time before it had an answer. Raise --compare-time."
    if not behaviour.has_answer:
        return behaviour.limits[-1]
    return None
