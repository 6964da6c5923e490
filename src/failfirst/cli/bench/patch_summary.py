"""The text of the results of `bench patches`.

Each patch is accepted or rejected in two ways, called deciders: by the bug's sealed test alone, and
by the judge's whole verdict. Each decider gets a table, and a list of its mistakes.

The sealed test is the one that failfirst wrote from the bug report, and the judge's verdict is that
of `failfirst check`. Every patch has a label that says whether it is really right. A miss is a
patch that was decided against its label, or not at all.
"""

from collections import Counter

from failfirst.bench.scoring.patches import (
    DECIDERS,
    MEASURES,
    Decider,
    ScoredPatch,
    deciders_of,
    scored_patches,
)
from failfirst.runs.bench_record import Bench, TaskResult
from failfirst.runs.wording import amount, interval

_MISTAKE_LABELS: dict[Decider, str] = {"sealed": "Test was wrong", "judge": "Wrong verdict"}


def patch_table(bench: Bench, decider: Decider) -> list[tuple[str, ...]]:
    """Return the rows of the table, the headings first."""
    patches = scored_patches(bench, decider)
    counts = {
        "wrong_rejected": _count_correct([patch for patch in patches if not patch.is_right]),
        "right_accepted": _count_correct([patch for patch in patches if patch.is_right]),
    }
    title = DECIDERS[decider]
    if decider == "judge" and bench.challenge:
        title += ", challenged"
    rows: list[tuple[str, ...]] = [(title, "", "mean", "95% interval", "bugs")]
    for name, label in MEASURES.items():
        if found := bench.metrics.get(f"{decider}_{name}"):
            figures = amount(found.mean, "%"), interval(found, "%"), str(found.tasks)
            rows.append((f"  {label}", counts.get(name, ""), *figures))
    return rows


def patch_lists(bench: Bench) -> list[tuple[str, list[str]]]:
    """Return the bugs with no sealed test, and the misses, as headings with their lines."""
    if not bench.labels:
        return []
    untested = [each for each in bench.results if each.status == "scored" and each.reason]
    lists = [("No test", [f"{each.instance_id}: {_short(each.reason)}" for each in untested])]
    for decider in deciders_of(bench):
        misses = [patch for patch in scored_patches(bench, decider) if patch.is_miss]
        lists.append((_MISTAKE_LABELS[decider], [_describe_mistake(patch) for patch in misses]))
    return [(heading, lines) for heading, lines in lists if lines]


def patch_outcome(result: TaskResult) -> str:
    """Return one task's decisions, for the line that shows progress."""
    answers: Counter[str] = Counter(patch.sealed.answer for patch in result.patches if patch.sealed)
    verdicts = Counter(
        patch.judge.verdict or "undecided" for patch in result.patches if patch.judge
    )
    text = f"by the test alone, {_tally(answers)}" if answers else "no test"
    return f"{text}; by the whole verdict, {_tally(verdicts)}" if verdicts else text


def _tally(counts: Counter[str]) -> str:
    """Return counts as text, such as "3 accepted, 1 rejected"."""
    return ", ".join(f"{count} {word}" for word, count in counts.items())


def _count_correct(patches: list[ScoredPatch]) -> str:
    """Say how many of the patches were decided as their labels say, such as "4 of 5"."""
    return f"{sum(not patch.is_miss for patch in patches)} of {len(patches)}"


def _describe_mistake(patch: ScoredPatch) -> str:
    """Say what a patch is known to be, what was decided about it, and why."""
    known, decision = patch.known, patch.decision
    name = known.id if known.instance_id in known.id else f"{known.instance_id} {known.id}"
    label = f"{known.label} ({known.kind})" if known.kind else known.label
    line = f"{name}: {label}, but {decision.verdict or decision.answer}."
    return f"{line} {_short(decision.reason)}".strip()


def _short(reason: str | None) -> str:
    """Return the start of a reason, on one line."""
    return " ".join((reason or "").split())[:300]
