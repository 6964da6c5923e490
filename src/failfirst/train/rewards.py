"""ExecCritic's rewards. A rollout that could not be run has the reward None, which is not zero."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from failfirst.runs.train_record import RoleName, Rollout

SPARE_TURNS = 8


def tester_reward(*, valid: bool, base_to_gold: bool, accuracy: Fraction) -> float:
    """`valid`: the gate sealed the test. `base_to_gold`: it also passes with the real fix."""
    if not valid:
        return -0.2
    if not base_to_gold:
        return 0.0
    return 1.0 if accuracy == 1 else 0.5 if accuracy >= Fraction(4, 5) else 0.2


def repairer_reward(
    *, valid: bool, passes_sealed: bool, passes_official: bool, in_round_0: bool
) -> float:
    """The official tests count for more than the sealed one, which may be wrong."""
    if not valid:
        return 0.0
    if passes_official:
        return 1.5 if in_round_0 else 1.0
    return 0.2 if passes_sealed else 0.1


def balanced_accuracy(judged: Sequence[tuple[bool, bool]]) -> Fraction:
    """Average a test's accuracy on right patches and on wrong ones, if there are any of each.
    Each pair says whether a patch is right, and whether the test passes with it."""
    on_right = [passes for is_right, passes in judged if is_right]
    on_wrong = [not passes for is_right, passes in judged if not is_right]
    rates = [Fraction(sum(hits), len(hits)) for hits in (on_right, on_wrong) if hits]
    return sum(rates, Fraction()) / max(1, len(rates))


def group_rewards(role: RoleName, group: Sequence[Rollout]) -> list[float | None]:
    """Return the rewards of one task's rollouts. A tester that took too many turns gets half."""

    def is_long(each: Rollout) -> bool:
        shortest = min(other.turns for other in group if other.reward == each.reward)
        return role == "tester" and each.turns > shortest + SPARE_TURNS

    return [r.reward / 2 if r.reward and r.reward > 0 and is_long(r) else r.reward for r in group]


def rewards_differ(rewards: Iterable[float | None]) -> bool:
    """GRPO can learn from a group only if this is True."""
    return len(set(rewards) - {None}) > 1
