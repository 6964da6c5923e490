"""New files whose names look like secrets stay out of every workspace, but never silently."""

import pytest
from projects import STATS, as_changes, git, make_repo, write_files
from verdicts import FIXED, OLD_TESTS, SOURCE, TESTS, checked, with_even_test

from failfirst.errors import InputError
from failfirst.jobs.left_out import require_no_left_out_file
from failfirst.languages.python.checkout import find_checkout
from failfirst.workspace.base import Base

FIXTURE = "tests/data/sample.pem"
READS_IT = f"""{OLD_TESTS}

def test_even():
    with open("{FIXTURE}") as lines:
        assert median([int(line) for line in lines]) == 15
"""


@pytest.fixture
def base_with(tmp_path):
    def make(untracked, tracked=None):
        repo = make_repo(tmp_path / "repo", {**STATS, **(tracked or {})})
        write_files(repo, dict.fromkeys(untracked, "placeholder\n"))
        return Base(find_checkout(repo), tmp_path)

    return make


def test_a_fix_whose_test_reads_one_stops_until_it_is_added(stats_repo):
    write_files(stats_repo, {SOURCE: FIXED, TESTS: READS_IT, FIXTURE: "10\n20\n"})
    with pytest.raises(InputError, match=rf"{TESTS}:\d+ refers to {FIXTURE}") as refusal:
        checked(stats_repo)
    assert f"git add -- {FIXTURE}" in refusal.value.next_step
    git(stats_repo, "add", "--", FIXTURE)
    assert checked(stats_repo)["verdict"] == "proven"


def test_a_patch_of_tests_that_reads_one_stops_too(stats_repo, tmp_path):
    write_files(stats_repo, {TESTS: READS_IT})
    (tmp_path / "tests.patch").write_text(git(stats_repo, "diff"))
    git(stats_repo, "checkout", ".")
    write_files(stats_repo, {SOURCE: FIXED, FIXTURE: "10\n20\n"})
    with pytest.raises(InputError, match=f"refers to {FIXTURE}"):
        checked(stats_repo, tests=tmp_path / "tests.patch")


def test_those_that_nothing_refers_to_are_named_in_a_note(stats_repo):
    write_files(stats_repo, {SOURCE: FIXED, TESTS: with_even_test(), FIXTURE: "", ".env": ""})
    record = checked(stats_repo)
    assert record["verdict"] == "proven"
    assert f"Left out new files whose names look like secrets: .env, {FIXTURE}." in record["notes"]


def test_ignored_files_and_installed_dependencies_are_not_named(base_with):
    untracked = ["a.key", ".ssh/config", "ignored.pem", ".env/pyvenv.cfg", ".env/lib/cacert.pem"]
    base = base_with(untracked, {".gitignore": "ignored.pem\n"})
    assert base.secrets == [".ssh/config", "a.key"]
    assert not any((base.folder / path).exists() for path in untracked)


@pytest.mark.parametrize(
    ("secret", "line"),
    [
        (FIXTURE, 'DATA / "sample.pem"'),
        (FIXTURE, 'DATA.glob("*.pem")'),
        (FIXTURE, 'open(f"{name}.pem")'),
        ("tests/.env.test", "env_files = .env.test"),
        ("tests/credentials", 'open("tests/credentials")'),
        ("tests/.ssh/known_hosts", 'HERE / ".ssh" / "known_hosts"'),
    ],
)
def test_ways_to_refer_to_one(base_with, secret, line):
    with pytest.raises(InputError, match=f"new.py:1 refers to {secret}"):
        require_no_left_out_file(base_with([secret]), as_changes({"new.py": line}))


def test_what_only_looks_like_a_reference(base_with):
    old = 'load(".env")\n'
    base = base_with([".env", "credentials", "sample.pem"], {"old.py": old, FIXTURE: ""})
    lookalikes = 'self.env, job().env, credentials, ".env.example", ".envoy", "other.pem"'
    require_no_left_out_file(base, as_changes({"old.py": old + lookalikes}))


def test_a_patch_may_bring_the_file_itself(base_with):
    require_no_left_out_file(base_with([FIXTURE]), as_changes({TESTS: READS_IT, FIXTURE: "1\n"}))
