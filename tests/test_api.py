"""`failfirst.review()`, and the differences that `failfirst.check()` gives."""

import sys

import pytest
from projects import SANDBOX
from verdicts import BUG, BUGGY, SOURCE, patch_of

import failfirst

OPTIONS = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0, "compare_time": 60}
IN_PLACE = BUGGY.replace(BUG, "    values.sort()\n    return values[len(values) // 2]\n")


def test_every_public_name_can_be_imported():
    for name in failfirst.__all__:
        assert getattr(failfirst, name).__name__ == name


@pytest.mark.verdicts
def test_a_review_is_true_only_if_the_command_would_exit_with_0(stats_repo):
    patch = patch_of(stats_repo, {SOURCE: IN_PLACE})
    answer = failfirst.review(patch, repo=stats_repo, **OPTIONS)
    assert (answer.verdict, bool(answer), answer.accepted) == ("differs", False, False)
    assert answer.calls > 0
    assert isinstance(answer.differences[0], failfirst.Difference)
    assert answer.differences[0].file == SOURCE

    answer = failfirst.review(patch, repo=stats_repo, accept_changed=True, **OPTIONS)
    assert (answer.verdict, bool(answer), answer.accepted) == ("differs", True, True)


@pytest.mark.verdicts
def test_check_keeps_its_verdict_and_gives_the_differences(stats_repo):
    answer = failfirst.check(patch_of(stats_repo, {SOURCE: IN_PLACE}), repo=stats_repo, **OPTIONS)
    assert (answer.verdict, answer.differences[0].file) == ("unproven", SOURCE)
    assert answer in {answer}  # it can be hashed, though a difference holds a list
