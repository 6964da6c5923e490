"""The words and figures that every view of a run shares, so that no two views disagree.

A run is one use of a command, and `record` is its stored result. The views are the terminal screen,
the Markdown comment and the HTML page.
"""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from failfirst.runs.bench_record import Estimate
from failfirst.runs.check_record import Existing, Strength
from failfirst.runs.prompt_record import PromptRecord, Proportion
from failfirst.runs.record import (
    BenchRecord,
    Challenge,
    CheckRecord,
    CodeRecord,
    FixRecord,
    OldTestRuling,
    PromptRunRecord,
    RunRecord,
    TrainRecord,
    VerdictRecord,
)

Tone = Literal["good", "warning", "bad", "plain"]
"""Whether some words are good or bad news. Each view chooses a colour by it."""

NO_TEST_SHOWS_THE_FIX = "No test fails without this patch and passes with it."
"""The usual reason for the verdict `unproven`."""


class Headline(NamedTuple):
    """A sentence that sums up a run or a part of it, with its tone."""

    text: str
    tone: Tone


_VERDICTS = {
    "proven": Headline("Proven: a test fails without this patch and passes with it.", "good"),
    "unproven": Headline(
        "Not proven: no test fails without this patch and passes with it.", "warning"
    ),
    "behaviour_changed": Headline(
        "Behaviour changed: this patch edits, removes or skips an existing test.", "warning"
    ),
    "flaky": Headline("Flaky: a test gives different results on the same code.", "warning"),
    "not_fixed": Headline("Not fixed: a test of the bug still fails with this patch.", "bad"),
    "regression": Headline("Regression: this patch breaks an existing test.", "bad"),
    "tampered": Headline(
        "Tampered: this patch interferes with the tests, so their results cannot be trusted.", "bad"
    ),
    "no_source_change": Headline("No source code changed, and no test broke.", "good"),
    "preserved": Headline("Preserved: no difference in behaviour was found.", "good"),
    "untested": Headline("Untested: some of this change could not be checked.", "warning"),
    "differs": Headline(
        "Differs: the code behaves differently after this change, and no test noticed.", "warning"
    ),
}
_PROVEN_INDEPENDENTLY = Headline(
    "Proven: an independent test fails without this patch and passes with it.", "good"
)
_PASSES_BUT_UNPROVEN = Headline(
    "Not proven: a test passes only with this patch, but a doubt remains.", "warning"
)
_STATUSES = {
    "reproduced": Headline(
        "Reproduced: a new test shows the bug. It failed the same way three times.", "good"
    ),
    "not_reproduced": Headline("Not reproduced: no test could be made to show the bug.", "warning"),
    "proven": Headline("Proven.", "good"),
    "not_proven": Headline("Not proven.", "warning"),
    "passed": Headline("Passed.", "good"),
    "failed": Headline("Failed.", "bad"),
    "unfinished": Headline("Unfinished.", "warning"),
    "error": Headline("No answer: the run ended with an error.", "bad"),
    "interrupted": Headline("No answer: the run was stopped.", "bad"),
    "running": Headline("Still running.", "plain"),
}
_PASSED = {
    "prompt tests": "The tests are ready, and sealed with a hash so that any edit is noticed.",
    "prompt run": "Every test passed.",
    "prompt compile": "Compiled: the prompt passed every visible test, twice in a row.",
    "prompt mutate": "The visible tests caught every fault that could be planted in the prompt.",
    "prompt evolve": "Compiled for the new spec, and no old test that still applies broke.",
}
_FINISHED = {
    "bench": "The benchmark finished.",
    "train tasks": "The tasks are made.",
    "train eval": "The evaluation finished.",
}
_CHALLENGES = {
    "fault_found": Headline(
        "A model found a fault in the patch, and a second model agreed that it is one", "bad"
    ),
    "nothing_found": Headline("A model looked for a fault in the patch, and found none", "good"),
    "unsupported": Headline(
        "A model wrote a test that the patch fails, but it does not count: a second model "
        "rejected it",
        "plain",
    ),
    "unfinished": Headline("The challenge did not finish", "warning"),
    "skipped": Headline("The patch was not challenged", "plain"),
}
# What the model that writes tests decided about an existing test that a fix breaks.
_RULINGS = {
    "updated": Headline("Updated, because it expected the buggy behaviour", "warning"),
    "stands": Headline("Kept: the report gives no reason to change it", "plain"),
    "undecided": Headline("Kept: the model that writes tests could not update it", "warning"),
}
_METHODS = {"report": "failfirst, from the report's own code", "model": "a model"}
_FORMATS_BY_UNIT = {"$": "${:,.3f}", "tokens": "{:,.0f}", "s": "{:,.1f} s"}


def headline(record: RunRecord) -> Headline:
    """Return the first line of every view of a run, which says what was found.

    No part of it comes from a report, a repository or a model, so it needs no escaping.
    """
    if isinstance(record, VerdictRecord) and record.verdict:
        return _verdict_headline(record, record.verdict)
    if record.status == "passed":
        if isinstance(record, PromptRunRecord) and record.prompt and record.prompt.pinned:
            return Headline(_pinned_headline(record.prompt), "good")
        if record.command in _PASSED:
            return Headline(_PASSED[record.command], "good")
    if record.status == "finished":
        if isinstance(record, TrainRecord) and record.train and record.train.checkpoint:
            return Headline("Trained.", "plain")
        kind = "bench" if isinstance(record, BenchRecord) else record.command
        return Headline(_FINISHED.get(kind, "Finished."), "plain")
    return _STATUSES[record.status]


def _pinned_headline(prompt: PromptRecord) -> str:
    """Say what a `prompt pin` that succeeded has shown."""
    if not any(each.kind == "pinned" for each in prompt.pinned):
        return "Made a test that the recorded agent passes, and that must keep passing."
    if prompt.results:
        return "Made a failing test: the recorded agent fails it, and so does the live agent."
    return "Made a failing test: the recorded agent fails it. No live agent was run."


def _verdict_headline(record: VerdictRecord, verdict: str) -> Headline:
    """Return the verdict, followed by whatever limits it."""
    text, tone = _VERDICTS[verdict]
    if verdict == "proven" and record.evidence == "independent":
        text, tone = _PROVEN_INDEPENDENTLY
    elif verdict == "unproven" and record.check and record.check.witnesses:
        text, tone = _PASSES_BUT_UNPROVEN
    limits = _what_did_not_run(record)
    if isinstance(record, CheckRecord):
        behaviour = record.behaviour
        if behaviour and behaviour.accepted:
            text, tone = f"{text} Accepted with --accept-changed.", "good"
        if verdict == "preserved" and behaviour and behaviour.ran_out_of_time:
            limits += " The comparison ran out of time."
        if record.challenge and record.challenge.outcome == "unfinished":
            limits += f" {challenge_outcome(record.challenge).text}."
    if limits and tone == "good":
        tone = "warning"
    return Headline(text + limits, tone)


def explanation(record: RunRecord) -> str:
    """Return the run's reason, unless the headline and the next step already say the same."""
    reason = record.reason or ""
    is_unproven = isinstance(record, VerdictRecord) and record.verdict == "unproven"
    if is_unproven and reason.startswith(NO_TEST_SHOWS_THE_FIX):
        return ""
    return reason


def _what_did_not_run(record: VerdictRecord) -> str:
    """Return a sentence for the headline if tests that did not run could change the verdict."""
    is_settled = record.verdict in ("tampered", "not_fixed", "regression")
    if record.complete is not False or record.check is None or is_settled:
        return ""
    existing = record.check.existing
    if existing.total is not None and existing.ran + existing.unaffected < existing.total:
        return f" Only {existing.ran:,} of {existing.total:,} existing tests ran."
    if existing.could_not_run:
        return f" {counted(len(existing.could_not_run), 'test file')} could not run."
    return " The existing tests ran in separate batches, not as one suite."


def challenge_outcome(challenge: Challenge) -> Headline:
    """Say in our own words how a challenge ended. The text has no full stop."""
    return _CHALLENGES[challenge.outcome]


def ruling_outcome(ruling: OldTestRuling) -> Headline:
    """Say in our own words what a tester made of an old test. The text has no full stop."""
    return _RULINGS[ruling.outcome]


def existing_tests_run(existing: Existing) -> str:
    """Say how many of the project's existing tests ran with the patch, and from how many files."""
    tests = counted(existing.ran, "test")
    if existing.unaffected:
        return f"{tests} ran with the patch, and {existing.unaffected} more could not be affected"
    if existing.total is not None and existing.ran < existing.total:
        tests = f"{existing.ran} of {counted(existing.total, 'test')}"
    return f"{tests} ran with the patch ({existing.files_run} of {counted(existing.files, 'file')})"


def strength_summary(strength: Strength) -> str:
    """Say how many of the deliberate changes to the fix made a test fail. May be empty."""
    tried = strength.hunks + strength.mutants
    if strength.score is None:
        if not tried:
            return ""
        total = tried + strength.untried
        return (
            "No score: failfirst breaks the fix on purpose to see if the tests notice, but had "
            f"time for only {tried} of {total} tries. Raise --strength-time for more."
        )
    caught = tried - len(strength.unneeded_hunks) - len(strength.survivors)
    text = (
        f"{strength.score:.2f} out of 1: failfirst broke the fix on purpose in "
        f"{counted(tried, 'way')}, and the tests caught {caught}."
    )
    if strength.untried:
        text += f" There was no time to try {strength.untried} more."
    return text


def authors(record: CodeRecord) -> dict[str, str]:
    """Say who wrote the "test" and the "fix", as far as failfirst saw. Either key may be absent."""
    found = {}
    test = record.test
    if test and test.by_client:
        found["test"] = "an MCP client, or from a report that it gave"
    elif test and record.method:
        found["test"] = _METHODS[record.method]
    if not isinstance(record, FixRecord):
        return found
    repair = record.repair
    if repair is None or not (repair.rounds or record.fix_patch):
        return found
    if repair.by_client and test and test.by_client:
        found["fix"] = "an MCP client too, so the test is not independent of it"
    elif repair.by_client:
        found["fix"] = "an MCP client"
    else:
        found["fix"] = "the command of --agent" if repair.by_agent else "a model"
    if repair.from_patch and repair.chosen == 0:
        found["fix"] = "whoever wrote the patch of --from"
    elif repair.from_patch:
        found["fix"] += ", starting from the patch of --from"
    return found


def for_others(record: RunRecord) -> RunRecord:
    """Return a copy of a record that is fit to publish.

    The run's folder, which other people lack, becomes "RUN". A model's URL, which may hold a
    password, is left out.
    """
    copy = record.model_copy(update={"out": "RUN"})
    if isinstance(copy, BenchRecord) and (bench := copy.bench):
        kept = {name: each for name, each in bench.settings.items() if "base_url" not in name}
        copy.bench = bench.model_copy(update={"settings": kept})
    return copy


def plain_lines(lines: Iterable[str]) -> str:
    """Join lines of untrusted text. A line break or control character in one is shown escaped."""
    return "\n".join(
        "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
        for line in lines
    )


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 test" or "3 tests"."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def rate(score: Proportion, verb: str = "") -> str:
    """Return a proportion as text, such as "3 of 4 pass (75%; 95% interval 19 to 100%)"."""
    # Rounded outwards, so that the interval is never narrower than it is.
    low, high = math.floor(score.low * 100), math.ceil(score.high * 100)
    share = f"{score.rate:.1%}".replace(".0%", "%")
    counts = f"{score.count} of {score.total} {verb}".rstrip()
    return f"{counts} ({share}; 95% interval {low} to {high}%)"


def amount(value: float, unit: str) -> str:
    """Format a value whose unit is "$", "tokens" or "s". Any other unit makes it a percentage."""
    sign = "-" if value < 0 else ""
    return sign + _FORMATS_BY_UNIT.get(unit, "{:.1%}").format(abs(value))


def change(value: float, unit: str) -> str:
    """Format a value as `amount` does, with a plus sign if it is above 0."""
    sign = "+" if value > 0 else ""
    return sign + amount(value, unit)


def interval(estimate: Estimate, unit: str) -> str:
    """Format the ends of an estimate's 95% interval, such as "40.0% to 60.0%"."""
    return f"{amount(estimate.low, unit)} to {amount(estimate.high, unit)}"
