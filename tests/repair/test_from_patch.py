"""`fix --from`, with scripted models, over the real client, sandbox and test runs."""

import shlex
import sys

import pytest
from chat_server import ChatServer, call, calls, status
from projects import SANDBOX, as_changes, git, opened
from scripts import HAND_OFF, LOWER, MARK, REPORT, everything_sent, repairs, roles, writes
from verdicts import (
    BUG,
    BUGGY,
    FIXED,
    OLD_TESTS,
    SOURCE,
    TESTS,
    patch_of,
    record_of,
    with_even_test,
)

import failfirst
from failfirst.cli.app import run
from failfirst.repair.source_only import source_only

whole_run = pytest.mark.verdicts
WRONG = BUGGY.replace(BUG, LOWER)
OWN_TEST = "\n\ndef test_by_the_patchs_author():\n    assert median([10, 20]) == 10\n"
AGENTS_PATCH = {SOURCE: WRONG, TESTS: OLD_TESTS + OWN_TEST, "reproduce.py": "print(1)\n"}
OPTIONS = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0}


def verdicts_of(answer):
    return [each["verdict"] for each in record_of(answer)["repair"]["rounds"]]


def test_only_source_and_the_new_files_that_it_uses_are_kept(stats_repo):
    kept = {
        SOURCE: f"import shared\n{FIXED}",
        "shared.py": "TABLE = 'table.json'\n",
        "table.json": "{}\n",
        "stats/middle.py": "",
    }
    dropped = {"debug.py": "import stats\n", "out.log": "x\n", "conftest.py": "", "test_it.py": ""}
    with opened(stats_repo) as project:
        assert source_only(project, as_changes(kept | dropped)).keys() == kept.keys()


@whole_run
def test_a_wrong_patch_is_repaired_unseen_by_the_tester_and_across_a_stop(stats_repo, tmp_path):
    # In the checkout, where the tester's tools would find it if it were not left out.
    patch = patch_of(stats_repo, {**AGENTS_PATCH, "changelog/7.rst": "Mended.\n"})
    (file := stats_repo / "attempt.diff").write_bytes(patch)
    looks = calls(call("shell", command="cat *.diff stats/*.py tests/*.py"))
    out = tmp_path / "out"
    with (
        ChatServer([looks, HAND_OFF, writes()]) as tester,
        ChatServer([status(401), repairs()]) as repairer,
    ):
        options = roles(tester, repairer)
        with pytest.raises(failfirst.ModelError):
            failfirst.fix(REPORT, from_patch=file, repo=stats_repo, out=out, **options)
        with pytest.raises(failfirst.InputError, match="did not start from"):
            failfirst.fix(resume=out, from_patch=patch + b"\n", **options)
        answer = failfirst.fix(resume=out, **options)
    assert (verdicts_of(answer), answer.evidence) == (["not_fixed", "proven"], "independent")
    assert "def median" in everything_sent(tester)
    assert "len(values) - 1" not in everything_sent(tester)
    told = repairer.requests[-1]["messages"][-1]["content"]
    for part in ("someone else's attempt", LOWER.strip(), "assert 10 == 15", "Round 1 of 5"):
        assert part in told
    assert MARK not in told
    assert (answer.fix_patch.count(b"diff --git"), b"Mended." in answer.fix_patch) == (2, True)
    assert (out / "from.patch").read_bytes() == patch
    assert any(f"reproduce.py, {TESTS}" in note for note in record_of(answer)["notes"])


@whole_run
def test_an_agent_repairs_a_patch_against_a_sealed_run(stats_repo, tmp_path, capsys):
    report = "Even median\n\n`median([10, 20])` returns 20 instead of 15.\n"
    sealed = failfirst.reproduce(report, repo=stats_repo, **OPTIONS)
    (file := tmp_path / "attempt.diff").write_bytes(patch_of(stats_repo, AGENTS_PATCH))
    agent = f"grep -q 'Hidden test' && grep -q ' - 1' {SOURCE} && "
    agent += f"printf %s {shlex.quote(FIXED)} > {SOURCE}"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    flags += ["--repo", str(stats_repo), "--tests", str(sealed.out), "--agent", agent]
    assert run(["fix", "--from", str(file), *flags]) == 0
    assert "your patch: not fixed, round 1: proven (kept)" in capsys.readouterr().out


@whole_run
def test_a_right_patch_needs_no_repairer_and_a_test_diff_may_be_its_authors(stats_repo, tmp_path):
    (tests := tmp_path / "tests.diff").write_bytes(patch_of(stats_repo, {TESTS: with_even_test()}))
    patch = patch_of(stats_repo, {SOURCE: FIXED})
    answer = failfirst.fix(
        REPORT, from_patch=patch, tests=tests, agent="false", repo=stats_repo, **OPTIONS
    )
    assert (verdicts_of(answer), answer.evidence) == (["proven"], "author")


@whole_run
def test_a_patch_that_cannot_be_round_0_is_refused(stats_repo):
    options = {"agent": "false", "repo": stats_repo, **OPTIONS}
    only_tests = patch_of(stats_repo, {TESTS: with_even_test(), "try.py": "print(1)\n"})
    with pytest.raises(failfirst.InputError, match="changes no source"):
        failfirst.fix(REPORT, from_patch=only_tests, **options)
    patch = patch_of(stats_repo, {SOURCE: WRONG})
    git(stats_repo, "apply", stdin=patch)
    with pytest.raises(failfirst.InputError, match="the tester would see them"):
        failfirst.fix(REPORT, from_patch=patch, **options)
