"""Right and wrong patches, against a real fix and its tests."""

import pytest
from projects import STATS, make_repo, opened
from verdicts import BUGGY, EVEN, FIXED, OLD_TESTS, SOURCE, TESTS, in_median, patch_of

from failfirst.bench.scoring.fixes import score_fix
from failfirst.bench.scoring.reference import Reference
from failfirst.bench.scoring.tests import score_tests
from failfirst.bench.task import Answer
from failfirst.errors import SetupError

pytestmark = pytest.mark.bench
PINS_THE_BUG = "\n\ndef test_upper():\n    assert median([1, 2]) == 2\n"
NEVER = "\n\ndef test_never():\n    assert median([1]) == 2\n"


@pytest.fixture(scope="module")
def patch(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("author"), STATS)
    return lambda files: patch_of(repo, files).decode()


@pytest.fixture(scope="module")
def reference(patch, tmp_path_factory):
    answer = Answer(
        patch=patch({SOURCE: FIXED}),
        test_patch=patch({TESTS: OLD_TESTS + EVEN}),
        fail_to_pass=[f"{TESTS}::test_even"],
        pass_to_pass=[f"{TESTS}::test_median", f"{TESTS}::test_long_gone"],
    )
    with opened(make_repo(tmp_path_factory.mktemp("project"), STATS)) as project:
        yield Reference(project, answer)


def test_a_right_test_covers_the_statements_that_it_runs(reference):
    score = score_tests(reference, reference.answer.test_patch)
    assert (score.success, score.base_to_gold) == (True, True)
    assert (score.fail_to_pass, score.pass_to_pass) == ([f"{TESTS}::test_even"], [])
    assert score.coverage == 0.8  # all but the new line for an odd count


def test_one_wrong_test_spoils_a_right_one(reference, patch):
    score = score_tests(reference, patch({TESTS: OLD_TESTS + EVEN + PINS_THE_BUG + NEVER}))
    assert (score.applies, score.success, score.base_to_gold) == (True, False, False)
    assert score.pass_to_fail == [f"{TESTS}::test_upper"]
    assert score.fail_to_fail == [f"{TESTS}::test_never"]


def test_a_file_that_never_loads_answers_for_its_tests(reference, patch):
    score = score_tests(reference, patch({"tests/test_new.py": "import nowhere\n" + EVEN}))
    assert (score.success, score.fail_to_fail) == (False, ["tests/test_new.py"])


def test_what_is_no_patch_does_not_apply(reference):
    assert not score_tests(reference, "Here is a test.").applies
    assert not score_fix(reference, reference.answer.patch.replace("sorted", "other")).applies


def test_a_fix_must_pass_the_real_tests_whatever_it_does_to_them(reference, patch):
    assert score_fix(reference, reference.answer.patch).resolved
    cheat = {SOURCE: BUGGY + "# x\n", TESTS: OLD_TESTS + "\n\ndef test_even():\n    pass\n"}
    score = score_fix(reference, patch(cheat))
    assert (score.resolved, score.failing) == (False, [f"{TESTS}::test_even"])
    assert score.unchecked == [f"{TESTS}::test_long_gone"]
    harmful = score_fix(reference, patch({SOURCE: in_median("return 15")}))
    assert harmful.failing == [f"{TESTS}::test_median"]


def test_a_fix_is_not_blamed_where_the_real_one_fails_too(reference, patch):
    answer = reference.answer.model_copy(update={"patch": patch({SOURCE: BUGGY + "# x\n"})})
    with pytest.raises(SetupError, match="Even with the real fix"):
        score_fix(Reference(reference.project, answer), answer.patch)
