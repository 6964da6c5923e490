"""Scoring `bench patches`: how often did failfirst accept right patches, and reject wrong ones?

Each patch has a label that says whether it is really right. A decider is either the sealed test
alone, or the judge's whole verdict. A patch with no decision counts as a miss.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from failfirst.runs.bench_record import Bench, Estimate, PatchDecision, PatchLabel, TaskResult
from failfirst.runs.statistics import estimate_mean_of_two, estimate_pooled_share, estimate_share

Decider = Literal["sealed", "judge"]
DECIDERS: dict[Decider, str] = {"sealed": "Sealed tests alone", "judge": "Whole verdict"}
MEASURES = {
    "wrong_rejected": "Wrong patches rejected",
    "right_accepted": "Right patches accepted",
    "balanced_accuracy": "Balanced accuracy",
    "right_at_random": "Right, if chosen at random",
    "right_by_choice": "Right, if chosen by it",
    "beats_random": "Bugs where it beats random",
    "loses_to_random": "Bugs where it loses",
}


@dataclass(frozen=True)
class ScoredPatch:
    """A patch's label, with what one decider said of it."""

    known: PatchLabel
    decision: PatchDecision

    @property
    def is_right(self) -> bool:
        """Whether the patch really fixes the bug."""
        return self.known.label == "right"

    @property
    def is_miss(self) -> bool:
        """Whether the decision was wrong, or none was made."""
        return self.decision.answer != ("accepted" if self.is_right else "rejected")


def deciders_of(bench: Bench) -> list[Decider]:
    """Return what was asked to decide in this run: nothing, unless it is of `bench patches`."""
    if not bench.labels:
        return []
    return ["sealed"] if bench.sealed_only else ["sealed", "judge"]


def scored_patches(bench: Bench, decider: Decider) -> list[ScoredPatch]:
    """Return every labelled patch with what was decided, which may be nothing."""
    results = {result.instance_id: result for result in bench.results}
    return [
        ScoredPatch(label, _decision(results[label.instance_id], label.id, decider))
        for label in bench.labels
    ]


def measure_patches(bench: Bench) -> dict[str, Estimate]:
    """Return each of MEASURES that has a denominator, under a name like `sealed_wrong_rejected`."""
    found = {}
    for decider in deciders_of(bench):
        by_bug: dict[str, list[ScoredPatch]] = defaultdict(list)
        for patch in scored_patches(bench, decider):
            by_bug[patch.known.instance_id].append(patch)
        bugs = list(by_bug.values())
        for name, estimate in (_accuracy(bugs) | _choice(bugs)).items():
            found[f"{decider}_{name}"] = estimate
    return found


def _decision(result: TaskResult, patch_id: str, decider: Decider) -> PatchDecision:
    """Return what a decider said of one patch, or "undecided" with the reason."""
    for patch in result.patches:
        decision = patch.sealed if decider == "sealed" else patch.judge
        if patch.id == patch_id and decision is not None:
            return decision
    why = {"scored": "There is no sealed test.", "failed": "The task failed.", "pending": "To do."}
    return PatchDecision(answer="undecided", reason=why[result.status])


def _accuracy(bugs: Sequence[Sequence[ScoredPatch]]) -> dict[str, Estimate]:
    """Return the shares of wrong patches rejected and of right ones accepted, and their mean."""
    found = {}
    for name, is_right in (("wrong_rejected", False), ("right_accepted", True)):
        hits = [[not each.is_miss for each in bug if each.is_right == is_right] for bug in bugs]
        if any(hits):
            found[name] = estimate_pooled_share([group for group in hits if group])
    if len(found) == 2:
        wrong, right = found.values()
        found["balanced_accuracy"] = estimate_mean_of_two(wrong, right, tasks=len(bugs))
    return found


def _choice(bugs: Sequence[Sequence[ScoredPatch]]) -> dict[str, Estimate]:
    """Return how often picking a patch by the decisions gives a right one, against picking at
    random. Only bugs that have both a right and a wrong patch count."""
    mixed = [bug for bug in bugs if len({patch.is_right for patch in bug}) == 2]
    if not mixed:
        return {}
    at_random = [_share_right(bug) for bug in mixed]
    by_choice = [_share_right(_best(bug)) for bug in mixed]
    pairs = list(zip(by_choice, at_random, strict=True))
    return {
        "right_at_random": estimate_share(at_random),
        "right_by_choice": estimate_share(by_choice),
        "beats_random": estimate_share([chosen > random for chosen, random in pairs]),
        "loses_to_random": estimate_share([chosen < random for chosen, random in pairs]),
    }


def _best(patches: Sequence[ScoredPatch]) -> Sequence[ScoredPatch]:
    """Return the patches that someone who goes by the decisions would pick from, at random."""
    accepted = [patch for patch in patches if patch.decision.answer == "accepted"]
    undecided = [patch for patch in patches if patch.decision.answer == "undecided"]
    return accepted or undecided or patches


def _share_right(patches: Sequence[ScoredPatch]) -> float:
    """Return the chance that a patch picked at random from these is right."""
    return fmean(patch.is_right for patch in patches)
