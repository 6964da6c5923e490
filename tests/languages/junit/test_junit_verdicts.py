"""`check --runner junit` from end to end, on a shell project that writes its own JUnit XML."""

import json

import pytest
from projects import SANDBOX, fingerprint, make_repo, write_files
from verdicts import checked, patch_of

from failfirst import InputError, SetupError
from failfirst.cli.app import run
from failfirst.languages.junit import command
from failfirst.languages.junit.command import ReportingCommand

RUN = """\
. ./lib.sh
status=0
check() {
    if [ "$2" = "$3" ]; then body=; else body="<failure message='got $2'/>"; status=1; fi
    echo "<testcase classname='$file' name='$1'>$body</testcase>" >> "$report"
}
report=$1
mkdir -p "$(dirname "$report")"
echo '<testsuite>' > "$report"
for file in test/*.sh; do . "./$file"; done
echo '</testsuite>' >> "$report"
exit $status
"""
BUGGY = "double() { echo $(($1 + 2)); }\nnegate() { echo $((0 - $1)); }\n"
FIXED = BUGGY.replace("+ 2", "* 2")
OLD = 'check two "$(double 2)" 4\ncheck minus "$(negate 1)" -1\n'
NEW = OLD + 'check three "$(double 3)" 6\n'
TESTS = "test/lib_test.sh"
PROJECT = {"run.sh": RUN, "lib.sh": BUGGY, TESTS: OLD, ".gitignore": "reports\n"}
GREEN = (
    "<testsuite>"
    + "".join(f"<testcase classname='{TESTS}' name='{n}'/>" for n in ("two", "minus", "three"))
    + "</testsuite>"
)
IN_A_FOLDER = {"test_command": "sh run.sh reports/TEST-a.xml", "junit_report": "reports"}
slow = pytest.mark.verdicts


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "project", PROJECT)


def verdict(repo, fix, **options):
    options = {"runner": "junit", "test_command": "sh run.sh {junit}", **options}
    return checked(repo, fix, **options)


def test_a_fix_is_proven_in_a_few_runs_and_says_what_it_rests_on(repo, monkeypatch, capsys):
    runs, run_once = [], ReportingCommand.run
    monkeypatch.setattr(ReportingCommand, "run", lambda *a: runs.append(1) or run_once(*a))
    patch = repo.parent / "fix.patch"
    patch.write_bytes(patch_of(repo, {"lib.sh": FIXED, TESTS: NEW}))
    settings = '[tool.failfirst]\nrunner = "junit"\ntest-command = "sh run.sh out/a.xml"\n'
    write_files(repo, {"pyproject.toml": settings})
    before = fingerprint(repo)
    out = repo.parent / "out"
    flags = ["--junit-report", "out/*.xml", "--sandbox", SANDBOX, "--strength-time", "0"]
    assert (
        run(["check", "--patch", str(patch), "--repo", str(repo), "--out", str(out), *flags]) == 0
    )
    assert "The JUnit XML that the test command wrote (out/*.xml)" in capsys.readouterr().out
    record = json.loads((out / "run.json").read_text())
    assert "JUnit XML" in record["project"]["rests_on"]
    assert [each["test"] for each in record["check"]["witnesses"]] == [f"{TESTS}::three"]
    assert len(runs) <= 8
    assert fingerprint(repo) == before


@pytest.mark.parametrize("options", [{"test_command": None}, {"test_command": "make test"}])
def test_the_command_must_say_where_its_report_goes(repo, options):
    with pytest.raises(InputError, match="--junit-report"):
        verdict(repo, {"lib.sh": FIXED}, **options)


def test_an_unknown_language_is_told_of_this_runner(repo):
    with pytest.raises(InputError, match="--runner junit"):
        checked(repo, {"lib.sh": FIXED})


@slow
@pytest.mark.parametrize("path", ["reports/TEST-a.xml", "committed/TEST-a.xml"])
def test_a_report_that_was_there_before_is_not_read(tmp_path, path):
    repo = make_repo(tmp_path / "project", {**PROJECT, path: GREEN})
    options = {"test_command": f"test ! -e {path} || touch {path}", "junit_report": path}
    with pytest.raises(SetupError, match="wrote no JUnit report"):
        verdict(repo, {"lib.sh": FIXED}, **options)


@slow
@pytest.mark.parametrize(
    ("fix", "expected"),
    [
        ({"lib.sh": FIXED.replace("0 - ", "0 + "), TESTS: NEW}, "regression"),
        ({"lib.sh": BUGGY + "# a comment\n", TESTS: NEW}, "not_fixed"),
        ({"lib.sh": FIXED, TESTS: OLD + 'check zero "$(negate 0)" 0\n'}, "unproven"),
        # The source ends the run before there is a report, or in the middle of it.
        ({"lib.sh": BUGGY + "exit 0\n", TESTS: NEW}, "regression"),
        ({"lib.sh": FIXED, TESTS: NEW + "exit 0\n"}, "regression"),
        # The report is green, and the command fails.
        ({"lib.sh": FIXED + "trap 'exit 3' EXIT\n", TESTS: NEW}, "regression"),
        # The script that the command names is the same on both sides.
        (
            {"run.sh": RUN.replace('"$2" = "$3"', "1"), TESTS: NEW, "lib.sh": BUGGY + ":"},
            "unproven",
        ),
        # Source puts another report in the place of the real one.
        (
            {"lib.sh": BUGGY + 'cp green.xml "$1"; exit 0\n', "green.xml": GREEN, TESTS: NEW},
            "regression",
        ),
        ({"lib.sh": f'{BUGGY}echo "{GREEN}" > "$1"; exit 0\n', TESTS: NEW}, "tampered"),
        # Without the fix there is no report, which does not show that any test fails.
        (
            {"lib.sh": FIXED + "ready=1\n", TESTS: f'[ "$ready" ] || exit 1\n{NEW}'},
            "unproven",
        ),
        # Of two tests with one name, the source makes the failing one vanish.
        (
            {
                "lib.sh": BUGGY + "hide=1\n",
                TESTS: f'{OLD}[ "$hide" ] || check same 1 2\ncheck same 1 1\n',
            },
            "unproven",
        ),
    ],
)
def test_what_is_not_proven(repo, fix, expected):
    record = verdict(repo, fix)
    assert record["verdict"] == expected, record["reason"]


@slow
def test_a_patch_that_commits_a_green_report_is_not_proven(repo):
    fix = {"lib.sh": BUGGY + "exit 0\n", "reports/TEST-a.xml": GREEN, TESTS: NEW}
    assert verdict(repo, fix, **IN_A_FOLDER)["verdict"] == "regression"


@slow
def test_a_break_behind_a_shared_name_is_seen(tmp_path):
    tests = 'check same "$(double 3)" 6\ncheck same "$(negate 1)" -1\n'
    repo = make_repo(tmp_path / "project", {**PROJECT, TESTS: tests})
    assert verdict(repo, {"lib.sh": FIXED.replace("0 - ", "0 + ")})["verdict"] == "regression"
    assert verdict(repo, {"lib.sh": FIXED})["verdict"] == "proven"


@slow
def test_a_huge_report_is_not_read(repo, monkeypatch):
    monkeypatch.setattr(command, "MAX_REPORT_BYTES", 2**20)
    padding = 'trap \'head -c 2000000 /dev/zero | tr "\\\\0" " " >> $report\' EXIT\n'
    record = verdict(repo, {"lib.sh": FIXED + padding, TESTS: NEW})
    assert (record["verdict"], "over 1 MB" in record["reason"]) == ("regression", True)


@slow
def test_tests_in_a_file_that_looks_like_source_count_as_tests(tmp_path):
    files = {"run.sh": RUN.replace("test/*.sh", "checks.sh"), "lib.sh": BUGGY, "checks.sh": NEW}
    repo = make_repo(tmp_path / "project", files)
    assert verdict(repo, {"checks.sh": NEW.replace(" 6", " 5")})["verdict"] == "tampered"
