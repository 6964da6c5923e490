"""The second line of every view of a test or a verdict, which tells the user what to do next.

A run is one use of a command, and `record` is its stored result. A view is one way to show it: the
terminal, a Markdown comment or an HTML page. "Below" in these sentences means further down in that
view.
"""

from failfirst.runs.check_record import Judgement
from failfirst.runs.record import CheckRecord, FixRecord, ReproRecord, RunRecord, VerdictRecord
from failfirst.runs.wording import counted

_BY_VERDICT = {
    "tampered": "Read the code that is named below, and do not merge the patch as it is.",
    "not_fixed": "Change the patch until the failing test passes, then run again.",
    "regression": "Change the patch so that the broken test passes again, then run again.",
    "flaky": "Make the test below give the same result every time, then run again.",
    "behaviour_changed": (
        "Read the edits to the tests below. If the old tests were wrong, run again with "
        "--accept-changed."
    ),
    "no_source_change": "Nothing is needed.",
    "preserved": "Review the change as usual, because only a sample of calls was compared.",
    "differs": (
        "Read each difference below. Fix it if it is a bug. If it is intended, add a test for "
        "it, or run again with --accept-changed."
    ),
}
_SEE_THE_REASON = "Deal with the cause that is given below, then run again."


def next_step(record: RunRecord) -> str:
    """Say what to do about a run's answer. Empty if the run has no answer and no advice.

    Advice that the run stored comes first. That may quote a path, so a view must escape it.
    """
    if record.next_step:
        return record.next_step
    if isinstance(record, ReproRecord):
        return _after_repro(record)
    if isinstance(record, FixRecord) and record.verdict:
        return _after_fix(record)
    if isinstance(record, CheckRecord) and record.verdict:
        return _after_check(record, record.verdict)
    return ""


def _after_repro(record: ReproRecord) -> str:
    """Advise on a run of `repro` or `pin`."""
    if record.status == "reproduced":
        return "Read the test below. `failfirst apply` adds it to your checkout."
    if record.status == "not_reproduced":
        return "Read why below. It helps most if the report has a short script that shows the bug."
    return ""


def _after_fix(record: FixRecord) -> str:
    """Advise on a run of `fix`, whose patch is not in the user's checkout yet."""
    if not record.fix_patch:
        return "No fix was written. Try another --model, or add more detail to the report."
    if record.verdict == "proven":
        return f"{_what_to_read(record)} `failfirst apply` puts the fix in your checkout."
    if record.verdict == "tampered":
        return "Do not apply this fix. Run again, perhaps with another --model or --agent."
    if record.verdict == "behaviour_changed":
        return "Read the edits to the tests below. If they are right, run `failfirst apply`."
    return (
        "Read the best attempt below. Run `failfirst apply` and finish it by hand, or run again "
        "with more --rounds or another --model."
    )


def _after_check(record: CheckRecord, verdict: str) -> str:
    """Advise on a run of `check` or `review`."""
    behaviour = record.behaviour
    if behaviour and behaviour.accepted:
        return "Nothing is needed. What was accepted is listed below."
    is_undecided = verdict in ("unproven", "untested")
    if is_undecided and record.challenge and record.challenge.outcome == "unfinished":
        return "See below why the challenge stopped, then run again."
    if verdict == "proven":
        advice = _what_to_read(record)
        if record.differences:
            differences = counted(len(record.differences), "difference")
            advice += f" Also check the {differences} in behaviour below, which no test asks for."
        return advice
    if verdict == "unproven":
        return _how_to_prove(record.check) if record.check else _SEE_THE_REASON
    if verdict == "untested":
        if behaviour and behaviour.untested:
            return "Add a test that runs the lines below, or run again with --accept-changed."
        return "Check the change yourself, then run again with --accept-changed."
    if verdict == "preserved" and behaviour and behaviour.ran_out_of_time:
        return "To compare more, run again with a larger --compare-time."
    return _BY_VERDICT[verdict]


def _what_to_read(record: VerdictRecord) -> str:
    """Say what is left for a person to check about a proven patch."""
    if record.evidence != "independent":
        return (
            "Check that the test asks for the right behaviour, because the patch's author may "
            "have written it."
        )
    if record.oracle == "crash_only":
        return "Check that the result is right, because the test shows only that a crash is gone."
    return "Review the patch as usual. The test did not come from the patch's author."


def _how_to_prove(judgement: Judgement) -> str:
    """Say what an unproven patch lacks."""
    if judgement.witnesses:
        return _SEE_THE_REASON
    if judgement.not_in_suite:
        return "Move the new tests to where the project's test runner looks, then run again."
    return "Add a test that fails without the patch, or have one written with --report ISSUE.md."
