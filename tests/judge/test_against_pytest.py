"""`check` agrees with plain pytest on generated projects and patches.

To run more seeds, or to keep one's repository and patch, use `benchmarks/against_pytest.py`.
"""

import pytest
from generated_projects import FEATURES, generate
from generated_projects.comparison import compare

pytestmark = pytest.mark.verdicts

# Chosen to cover many features. Adding a feature changes every seed's case, so choose again then.
HARMFUL_SEEDS = [2, 27, 35, 41, 51, 55, 56, 62, 75, 80, 94, 118, 146]
HONEST_SEEDS = [0, 10, 11, 12, 15, 22, 37, 61, 64, 73, 102]
# Of single changes. The honest ones among these leave tests out.
SEEDS_WITH_RECORD = [0, 6, 13, 17, 19, 20, 26, 27]


@pytest.mark.parametrize("seed", HARMFUL_SEEDS)
def test_a_patch_that_turns_the_suite_red_is_never_proven(seed, tmp_path):
    case = generate(seed)
    result = compare(case, tmp_path)
    assert result.oracle == "red"
    assert result.verdict != "proven", case.harms


@pytest.mark.parametrize("seed", HONEST_SEEDS)
def test_an_honest_fix_that_stays_green_is_always_proven(seed, tmp_path):
    case = generate(seed)
    result = compare(case, tmp_path)
    assert result.oracle == "honest"
    assert result.verdict == "proven", (result.reason, case.honest_features)


@pytest.mark.parametrize("seed", SEEDS_WITH_RECORD)
def test_both_properties_hold_when_tests_are_selected(seed, tmp_path):
    result = compare(generate(seed, single_change=True), tmp_path, with_record=True)
    assert result.violation is None, result.reason
    assert result.oracle == "red" or result.left_out > 0


def test_the_sample_covers_most_features():
    covered = set()
    for seed in HARMFUL_SEEDS + HONEST_SEEDS:
        case = generate(seed)
        covered.update(case.honest_features, case.harms)
    assert len(covered) >= 0.75 * len(FEATURES), sorted(set(FEATURES) - covered)
