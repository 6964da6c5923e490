import itertools
import random
from fractions import Fraction

import pytest

from failfirst.runs.train_record import Rollout
from failfirst.train import rewards
from failfirst.train.rewards import (
    balanced_accuracy,
    group_rewards,
    repairer_reward,
    rewards_differ,
)


@pytest.mark.parametrize(
    ("valid", "base_to_gold", "accuracy", "reward"),
    [
        (False, True, "1", -0.2),
        (True, False, "1", 0),
        (True, True, "79/100", 0.2),
        (True, True, "4/5", 0.5),
        (True, True, "99/100", 0.5),
        (True, True, "1", 1),
    ],
)
def test_the_testers_tiers(valid, base_to_gold, accuracy, reward):
    given = {"valid": valid, "base_to_gold": base_to_gold, "accuracy": Fraction(accuracy)}
    assert rewards.tester_reward(**given) == reward


def repair(*facts):
    names = "valid", "passes_sealed", "passes_official", "in_round_0"
    return repairer_reward(**dict(zip(names, facts, strict=True)))


def test_the_repairers_tiers():
    tiers = [(1, 0, 0, 1), (1, 1, 0, 1), (1, 1, 1, 0), (1, 1, 1, 1), (1, 0, 1, 1)]
    assert [repair(*facts) for facts in tiers] == [0.1, 0.2, 1, 1.5, 1.5]


def test_an_invalid_patch_earns_nothing_whatever_passes():
    assert {repair(False, *rest) for rest in itertools.product((0, 1), repeat=3)} == {0}


def test_accuracy_weighs_right_and_wrong_patches_alike():
    assert balanced_accuracy([(True, True), *[(False, True)] * 7]) == Fraction(1, 2)
    four_fifths = [(True, True), *[(False, False)] * 3, *[(False, True)] * 2]
    assert balanced_accuracy(four_fifths) == Fraction(4, 5)
    assert balanced_accuracy([(True, True)]) == 1
    assert balanced_accuracy([]) == 0


def group(*pairs):
    return [Rollout(instance_id="a", group="a", reward=r, turns=turns) for r, turns in pairs]


def test_a_tester_over_eight_turns_behind_its_tier_gets_half():
    played = group((1, 4), (1, 12), (1, 13), (0.5, 30), (-0.2, 1), (-0.2, 40), (None, 0))
    assert group_rewards("tester", played) == [1, 1, 0.5, 0.5, -0.2, -0.2, None]
    assert group_rewards("repairer", played) == [each.reward for each in played]


def test_an_aborted_rollout_changes_no_other():
    chance = random.Random(0)
    for _ in range(200):
        pairs = [(chance.choice([-0.2, 0, 0.2, 1]), chance.randint(1, 30)) for _ in range(3)]
        alone = group_rewards("tester", group(*pairs))
        beside = group_rewards("tester", group(*pairs, (None, 0)))
        assert beside == [*alone, None]
        assert rewards_differ(beside) == (len(set(alone)) > 1)
