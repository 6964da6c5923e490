"""The words and figures that every view of a run shares, so that no two views disagree."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from failfirst.runs.bench_record import Estimate
from failfirst.runs.check_record import Existing
from failfirst.runs.prompt_record import PromptRecord, Proportion
from failfirst.runs.record import Challenge, OldTestRuling, RunRecord

Tone = Literal["good", "warning", "bad", "plain"]


class Headline(NamedTuple):
    text: str
    tone: Tone


_VERDICTS = {
    "proven": Headline("Proven", "good"),
    "unproven": Headline("Unproven", "warning"),
    "behaviour_changed": Headline("Behaviour changed", "warning"),
    "flaky": Headline("Flaky", "warning"),
    "not_fixed": Headline("Not fixed", "bad"),
    "regression": Headline("Regression", "bad"),
    "tampered": Headline("Tampered", "bad"),
}
_REVIEW_VERDICTS = {
    "no_source_change": Headline("No source change, and no test broke.", "good"),
    "preserved": Headline("Preserved: no difference in behaviour was found.", "good"),
    "untested": Headline("Untested: some of the change could not be checked.", "warning"),
    "differs": Headline("Differs: the code does not behave as it did.", "warning"),
}
_EVIDENCE = {"independent": "independent evidence", "author": "the author's evidence"}
_STATUSES = {
    "reproduced": Headline("Reproduced: this test fails, the same way three times.", "good"),
    "not_reproduced": Headline("Not reproduced.", "warning"),
    "not_proven": Headline("Not proven.", "warning"),
    "passed": Headline("Passed.", "good"),
    "failed": Headline("Failed.", "bad"),
    "unfinished": Headline("Unfinished.", "warning"),
    "error": Headline("No answer: the run failed.", "bad"),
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
    "fault_found": Headline("The challenger found a fault, and a reviewer agreed", "bad"),
    "nothing_found": Headline("The challenger found no fault", "good"),
    "unsupported": Headline(
        "The challenger's test does not count: a reviewer rejected it", "plain"
    ),
    "unfinished": Headline("The challenge did not finish", "warning"),
    "skipped": Headline("The patch was not challenged", "plain"),
}
_RULINGS = {
    "updated": Headline("Updated, because it asserted the bug", "warning"),
    "stands": Headline("Stands: the report gives no reason to change it", "plain"),
    "undecided": Headline("Left as it was: the tester could not update it", "warning"),
}
_METHODS = {"report": "failfirst, from the report's own code", "model": "a model"}
_AMOUNTS = {"$": "${:,.3f}", "tokens": "{:,.0f}", "s": "{:,.1f} s"}


def headline(record: RunRecord) -> Headline:
    """Always our own words: none of it comes from a report, a repository or a model."""
    if record.verdict:
        return _verdict_headline(record, record.verdict)
    if record.status == "passed" and record.prompt and record.prompt.pinned:
        return Headline(_pinned_headline(record.prompt), "good")
    if record.status == "passed" and record.command in _PASSED:
        return Headline(_PASSED[record.command], "good")
    if record.status == "finished" and record.train and record.train.checkpoint:
        return Headline("Trained.", "plain")
    if record.status == "finished":
        kind = "bench" if record.bench else record.command
        return Headline(_FINISHED.get(kind, "Finished."), "plain")
    return _STATUSES.get(record.status, Headline(f"{record.status.capitalize()}.", "plain"))


def _pinned_headline(prompt: PromptRecord) -> str:
    """Say what a `prompt pin` that succeeded has shown."""
    if not any(each.kind == "pinned" for each in prompt.pinned):
        return "Made a test that the recorded agent passes, and that must keep passing."
    if prompt.results:
        return "Made a failing test: the recorded agent fails it, and so does the live agent."
    return "Made a failing test: the recorded agent fails it. No live agent was run."


def _verdict_headline(record: RunRecord, verdict: str) -> Headline:
    """Return the verdict, followed by whatever limits it."""
    if verdict in _REVIEW_VERDICTS:
        text, tone = _REVIEW_VERDICTS[verdict]
    else:
        word, tone = _VERDICTS[verdict]
        text = f"{word}, on {_EVIDENCE[record.evidence]}." if record.evidence else f"{word}."
    behaviour = record.behaviour
    if behaviour and behaviour.accepted:
        text, tone = f"{text} Accepted with --accept-changed.", "good"
    gap = _what_did_not_run(record)
    if verdict == "preserved" and behaviour and behaviour.ran_out_of_time:
        gap += " The comparison ran out of time."
    if record.challenge and record.challenge.outcome == "unfinished":
        gap += f" {challenge_outcome(record.challenge).text}."
    if gap and tone == "good":
        tone = "warning"
    return Headline(text + gap, tone)


def _what_did_not_run(record: RunRecord) -> str:
    """Return a sentence for the headline if tests that did not run could change the verdict."""
    is_settled = record.verdict in ("tampered", "not_fixed", "regression")
    if record.complete is not False or record.check is None or is_settled:
        return ""
    existing = record.check.existing
    if existing.total is not None and existing.ran + existing.unaffected < existing.total:
        return f" Only {existing.ran:,} of {existing.total:,} existing tests ran."
    if existing.could_not_run:
        return f" {counted(len(existing.could_not_run), 'test file')} could not run."
    return " The existing tests ran in batches, and not as one suite."


def challenge_outcome(challenge: Challenge) -> Headline:
    """Say in our own words how a challenge ended. The text has no full stop."""
    return _CHALLENGES[challenge.outcome]


def ruling_outcome(ruling: OldTestRuling) -> Headline:
    """Say in our own words what a tester made of an old test. The text has no full stop."""
    return _RULINGS[ruling.outcome]


def existing_tests_run(existing: Existing) -> str:
    """Say how many of the base's tests ran with the patch, and from how many files."""
    tests = counted(existing.ran, "test")
    if existing.unaffected:
        return f"{tests} ran with the patch, and {existing.unaffected} more could not be affected"
    if existing.total is not None and existing.ran < existing.total:
        tests = f"{existing.ran} of {counted(existing.total, 'test')}"
    return f"{tests} ran with the patch ({existing.files_run} of {counted(existing.files, 'file')})"


def authors(record: RunRecord) -> dict[str, str]:
    """Who wrote the "test" and the "fix", as far as failfirst saw."""
    test, repair, found = record.test, record.repair, {}
    if test and test.by_client:
        found["test"] = "an MCP client, or from a report that it gave"
    elif test and record.method:
        found["test"] = _METHODS[record.method]
    if repair is None or not (repair.rounds or record.fix_patch):
        return found
    if repair.by_client:
        same = "an MCP client too, so the test is not independent of it"
        found["fix"] = same if test and test.by_client else "an MCP client"
    else:
        found["fix"] = "the command of --agent" if repair.by_agent else "a model"
    if repair.from_patch and repair.chosen == 0:
        found["fix"] = "whoever wrote the patch of --from"
    elif repair.from_patch:
        found["fix"] += ", starting from the patch of --from"
    return found


def for_others(record: RunRecord) -> RunRecord:
    """Without the run's folder, which they lack, or a model's URL, which may hold a password."""
    copy = record.model_copy(update={"out": "RUN"})
    if bench := record.bench:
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
    return f"{number} {noun}{'s' * (number != 1)}"


def rate(score: Proportion, verb: str = "") -> str:
    # Rounded outwards, so that the interval is never narrower than it is.
    low, high = math.floor(score.low * 100), math.ceil(score.high * 100)
    share = f"{score.rate:.1%}".replace(".0%", "%")
    counts = f"{score.count} of {score.total} {verb}".rstrip()
    return f"{counts} ({share}; 95% interval {low} to {high}%)"


def amount(value: float, unit: str) -> str:
    return "-" * (value < 0) + _AMOUNTS.get(unit, "{:.1%}").format(abs(value))


def change(value: float, unit: str) -> str:
    return "+" * (value > 0) + amount(value, unit)


def interval(estimate: Estimate, unit: str) -> str:
    return f"{amount(estimate.low, unit)} to {amount(estimate.high, unit)}"
