"""Whatever binary lies in the checkout, the verdict is about the source."""

import pytest
from extensions import BUILD, CALC, HEADER, NEW_TEST, RIGHT, WRONG, build_in, needs_a_compiler
from projects import git, make_repo
from verdicts import checked, edit, patch_of

pytestmark = [pytest.mark.verdicts, needs_a_compiler]

IGNORED = {".gitignore": "*.so\n"}
FIX = {HEADER: RIGHT, "tests/test_twice.py": NEW_TEST}


@pytest.mark.parametrize("ignored", [IGNORED, {}], ids=["ignored", "not ignored"])
def test_a_fix_in_a_header_is_built(tmp_path, ignored):
    repo = make_repo(tmp_path / "calc", {**CALC, **ignored})
    patch = patch_of(repo, FIX)
    build_in(repo)
    assert checked(repo, patch, build=BUILD)["verdict"] == "proven"


def test_a_harmful_header_does_not_hide_behind_a_fix_in_python(tmp_path):
    repo = make_repo(tmp_path / "calc", {**CALC, **IGNORED})
    wrapper = "from calc import _native\ntwice = lambda n: 10 if n > 4 else _native.twice(n)\n"
    patch = patch_of(repo, {**FIX, HEADER: WRONG.replace("2", "3"), "calc/__init__.py": wrapper})
    build_in(repo)
    assert checked(repo, patch, build=BUILD)["verdict"] == "regression"


def test_a_checkout_that_was_built_with_the_fix_does_not_mend_the_base(tmp_path):
    repo = make_repo(tmp_path / "calc", {**CALC, **IGNORED})
    edit(repo, FIX)
    git(repo, "commit", "-qam", "fix")
    for _ in range(2):  # the second time, the base's folder is older than the binary
        build_in(repo)
        assert checked(repo, base="HEAD~1", build=BUILD)["verdict"] == "proven"


def test_a_crash_of_the_interpreter_is_a_failure_that_a_fix_can_mend(tmp_path):
    crash = "#define TWICE(n) (n == 5 ? *(volatile long *)0 : n * 2)\n"
    repo = make_repo(tmp_path / "calc", {**CALC, **IGNORED, HEADER: crash})
    record = checked(repo, FIX, build=BUILD)
    assert record["verdict"] == "proven"
    [witness] = record["check"]["witnesses"]
    assert witness["before"] == "crashes the interpreter (Segmentation fault)"


def test_a_binary_in_the_patch_does_not_stand_for_its_source(tmp_path):
    repo = make_repo(tmp_path / "calc", CALC)
    edit(repo, FIX)
    build_in(repo)
    edit(repo, {HEADER: WRONG.replace("n + 2", "2 + n")})
    record = checked(repo, build=BUILD)
    assert record["verdict"] == "tampered"
    assert ".so: It alters outcomes" in record["reason"]


@pytest.mark.parametrize(("call", "verdict"), [(5, "not_fixed"), (2, "regression")])
def test_a_crash_as_the_interpreter_exits_is_no_pass(tmp_path, call, verdict):
    repo = make_repo(tmp_path / "calc", {**CALC, **IGNORED})
    harm = f"#define TWICE(n) ((n == {call} ? Py_AtExit(abort) : 0), n * 2)\n"
    test = NEW_TEST.replace("twice(2) == 4", "True")
    record = checked(repo, {HEADER: harm, "tests/test_five.py": test}, build=BUILD)
    assert record["verdict"] == verdict
    assert "and then the interpreter crashes" in record["reason"]
