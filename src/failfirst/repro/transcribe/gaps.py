"""Explaining why no test could be made from a bug report, in words to paste to the reporter.

A `Reading` is what was found in the report's text: its statements, and the values and exceptions
that it mentions. `Notes` say what happened when that code was run.
"""

from collections.abc import Iterable

from failfirst.languages.python.running.advice import NO_DJANGO_SETTINGS
from failfirst.repro.reading.claims import Reading
from failfirst.repro.reading.stance import Stance
from failfirst.repro.transcribe.candidate import Notes

_ASK_FOR_ASSERTION = (
    "Please add a line that fails today and will pass once this is fixed, such as "
    "`assert result == expected`."
)
_ASK_FOR_FULL_EXAMPLE = "Please post an example that runs as it stands, with its imports and data."
_ASK_TO_RETRY = "Please confirm that it happens with the latest code, and post the full output."


def explain(reading: Reading, notes: Notes) -> str:
    """Return a few sentences that say what the report lacks, and ask for it."""
    has_example = any(not statement.inline for statement in reading.statements)
    if not (has_example or notes.rejection or notes.wanted_error):
        return (
            "Found no Python example in the report that runs. Please add a short script that "
            "shows the problem, with what it gives (or its full traceback) and what you expected."
        )
    return (
        _could_not_run(notes)
        or _not_as_reported(reading, notes)
        or _no_clear_expectation(reading, notes)
    )


def _could_not_run(notes: Notes) -> str | None:
    """Return the message for an example that cannot run. None if it ran."""
    if notes.obstacle:
        last = notes.obstacle.strip().rpartition("\n")[2].removeprefix("E ").strip()
        return (
            f"The example does not run inside the project's tests ({last[:300]}). "
            f"{_ASK_FOR_FULL_EXAMPLE}"
        )
    if notes.missing_modules:
        return (
            f"The example imports {_listed(notes.missing_modules)}, which the project's test "
            "environment does not have. Please show the problem without that, or include its code."
        )
    if notes.missing_names:
        return (
            f"The example uses {_listed(notes.missing_names)} without defining it. "
            f"{_ASK_FOR_FULL_EXAMPLE}"
        )
    return None


def _not_as_reported(reading: Reading, notes: Notes) -> str | None:
    """Return the message for an example whose errors differ from the report's. None otherwise."""
    if notes.rejection:
        return (
            f"The example fails, but not in a way that shows a bug: {notes.rejection} "
            f"{_ASK_FOR_FULL_EXAMPLE}"
        )
    if notes.wanted_error:
        return (
            f"The example raises `{notes.wanted_error}`, and the report seems to want an error "
            "there. Please show the call that goes wrong by itself, with the exception that it "
            "should raise or the value that it should return."
        )
    reported_errors = [
        c.name for c in reading.exceptions if c.stance in (Stance.NONE, Stance.ACTUAL)
    ]
    if notes.other_failures and notes.other_failures[0].partition(":")[0] in reported_errors:
        return (
            f"The example stops with `{notes.other_failures[0]}`, but that is not raised by the "
            "project's code, or not with the reported message. Please check the example for a "
            "slip, and say what you expected it to do."
        )
    if notes.other_failures and "settings are not configured" in notes.other_failures[0]:
        return f"The example cannot run, through no fault of the report. {NO_DJANGO_SETTINGS}"
    if notes.other_failures:
        return (
            f"The example stops with `{notes.other_failures[0]}`, and the report does not say that "
            "this error, raised by the project, is the problem. Please post the full traceback "
            "that you get, and what you expected instead."
        )
    if reported_errors and notes.ran_cleanly:
        return (
            f"The example runs here without the reported `{reported_errors[-1]}`. "
            "Please check that it holds "
            "every step up to the error, and say which versions you use."
        )
    return None


def _no_clear_expectation(reading: Reading, notes: Notes) -> str:
    """Return the message for an example that gave no failing check."""
    if notes.tests_pass:
        return (
            f"The test in the report passes here, so it does not show the problem. "
            f"{_ASK_FOR_ASSERTION}"
        )
    if notes.already_right:
        return f"The example already gives the expected result here. {_ASK_TO_RETRY}"
    if reading.expected_exceptions:
        return (
            "The report asks for an exception, but it is not clear which call should raise it. "
            "Please add a comment on that line, such as `# should raise ValueError`."
        )
    if reading.expected_values:
        return (
            "The report names an expected result, but it could not be tied with certainty to one "
            f"line that behaves here as the report shows. {_ASK_FOR_ASSERTION}"
        )
    if not notes.ran_cleanly:
        return (
            f"The code in the report does not run to its end by itself. "
            f"{_ASK_FOR_FULL_EXAMPLE} {_ASK_FOR_ASSERTION}"
        )
    return (
        f"The example runs, but failfirst found no exact result that it should give. "
        f"{_ASK_FOR_ASSERTION}"
    )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names)[:6])
