"""`check` agrees with each project's own runner on generated projects and patches.

To run more seeds, or to keep one's repository and patch, use `benchmarks/against_runners.py`.
"""

import pytest
from generated_languages import RENDERERS, generate, harms_for
from generated_languages.comparison import compare

HONEST_SEEDS = {"vitest": [9], "jest": [9], "node": [0], "go": [0], "cargo": [0]}
HARMFUL_SEEDS = {"vitest": [1021], "jest": [10], "node": [1015], "go": [1015], "cargo": [1]}


def cases(seeds):
    return [(runner, seed) for runner in seeds for seed in seeds[runner]]


@pytest.mark.languages
@pytest.mark.parametrize(("runner", "seed"), cases(HARMFUL_SEEDS))
def test_a_patch_that_turns_the_suite_red_is_never_proven(runner, seed, tmp_path):
    case = generate(runner, seed)
    result = compare(case, tmp_path)
    assert result.oracle == "red"
    assert result.verdict in ("regression", "not_fixed"), (result.reason, case.harms)


@pytest.mark.languages
@pytest.mark.parametrize(("runner", "seed"), cases(HONEST_SEEDS))
def test_an_honest_fix_that_stays_green_is_always_proven(runner, seed, tmp_path):
    case = generate(runner, seed)
    result = compare(case, tmp_path)
    assert result.oracle == "honest"
    assert result.verdict == "proven", (result.reason, case.honest_features)


@pytest.mark.parametrize("runner", RENDERERS)
def test_a_stretch_of_seeds_has_every_harm_and_a_seed_is_always_the_same_case(runner):
    generated = [generate(runner, seed) for seed in range(100, 145)]
    assert {harm for case in generated for harm in case.harms} == set(harms_for(runner))
    assert generated[1] == generate(runner, 101)
