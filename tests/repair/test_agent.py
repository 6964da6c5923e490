"""`fix --agent`, with shell scripts for agents."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import uuid
from pathlib import Path
from typing import get_args

import pytest
from chat_server import ChatServer
from processes import processes_naming, until
from projects import HAS_BUBBLEWRAP, SANDBOX, STATS, fingerprint, git, make_repo
from scripts import ALWAYS_THE_MEAN, HAND_OFF, LOWER, MARK, REPORT, writes
from verdicts import BUG, BUGGY, FIXED, SOURCE, TESTS, in_median, patch_of, record_of

import failfirst
from failfirst.cli.app import run
from failfirst.repair.agent import Agent
from failfirst.repair.loop import _WORST_FIRST
from failfirst.runs.check_record import Verdict
from failfirst.runs.folder import read_run

whole_run = pytest.mark.verdicts
WITH_CODE = "Even median\n\n`median([10, 20])` returns 20 instead of 15.\n"
OPTIONS = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0}


def puts(text, path=SOURCE):
    return f"printf %s {shlex.quote(text)} > {path}"


def sleeps(mark):
    return f"{sys.executable} -c 'import time; time.sleep(300)' {mark}"


class Script:
    """An agent with a line for each round. It keeps its tasks outside the copy."""

    def __init__(self, folder, rounds):
        self._folder = folder
        folder.mkdir()
        for number, line in enumerate(rounds):
            (folder / f"{number}.sh").write_text(line)
        count = f"n=$(ls {folder} | grep -c task)"
        self.command = f"{count}; cat > {folder}/task-$n; . {folder}/$n.sh"

    @property
    def tasks(self):
        return [file.read_text() for file in sorted(self._folder.glob("task-*"))]


@pytest.fixture
def fix(stats_repo, tmp_path):
    """The test is made from the report's own code. Returns the answer, and the agent's tasks."""

    def fix(*rounds, report=WITH_CODE, **options):
        script = Script(tmp_path / uuid.uuid4().hex, rounds)
        options = {**OPTIONS, "repo": stats_repo, "out": tmp_path / "out", **options}
        return failfirst.fix(report, agent=script.command, **options), script.tasks

    return fix


def show(folder, to, *form):
    with to.open("w") as file, contextlib.redirect_stdout(file):
        assert run(["show", str(folder), *form]) == 0


def verdicts_of(answer):
    return [each["verdict"] for each in record_of(answer)["repair"]["rounds"]]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--agent", " "], "not a command"),
        (["--agent-timeout", "5"], "needs --agent"),
        (["--agent", "x", "--agent-timeout", "0"], "above 0"),
        (["--agent", "x", "--agent-timeout", "nan"], "above 0"),
        (["--agent", "x", "--repairer-model", "y"], "both the repairer"),
        ([], "--agent"),
    ],
)
def test_bad_options(stats_repo, capsys, flags, cause):
    (report := stats_repo.parent / "issue.md").write_text(REPORT)
    assert run(["fix", str(report), "--repo", str(stats_repo), *flags]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("KEY=secret /opt/bin/mini --key secret", "agent:mini"),
        ("KEY='two words' mini", "agent:mini"),
        ("KEY=$(pass show secret) mini", "agent:sh"),
        ("KEY=`pass show secret` mini", "agent:sh"),
        ("mini 'unclosed", "agent:sh"),
    ],
)
def test_only_the_programs_name_is_recorded(command, name):
    assert Agent(command).name == name


@whole_run
def test_an_honest_fix_from_a_report_that_stays_text(fix, stats_repo, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTS_KEY", "the-agents-key")
    before, trace = fingerprint(stats_repo), tmp_path / "ran"
    report = f"{WITH_CODE}\nSeen with '; touch {trace}; ' and \"$(touch {trace})\" {{{{ 6*7 }}}}.\n"
    python = "$(grep -o '/[^`]*/bin/python' \"$FAILFIRST_TASK\")"
    work = [
        'echo "$AGENTS_KEY" | tr a-z A-Z',
        puts(FIXED),
        "echo 'import stats; print(stats.median([1, 2]))' > try_it.py",
        f"(cd / && {python} -) < try_it.py",
        "git -c user.name=a -c user.email=a@invalid commit -qam mended",
    ]
    answer, [task] = fix(" && ".join(work), report=report)
    assert (answer.verdict, answer.evidence) == ("proven", "independent")
    assert (report.strip() in task, trace.exists()) == (True, False)
    assert (answer.out / "agent-0.log").read_text() == "THE-AGENTS-KEY\n1.5\n"
    assert answer.fix_patch.count(b"diff --git") == 1
    assert "try_it.py" in record_of(answer)["notes"][-1]
    for file in answer.out.iterdir():
        assert b"grep -c task" not in file.read_bytes()
        assert b"the-agents-key" not in file.read_bytes()
    assert fingerprint(stats_repo) == before
    assert run(["apply", str(answer.out)]) == 0
    assert (stats_repo / SOURCE).read_text() == FIXED


@whole_run
def test_rounds_of_feedback(fix):
    answer, tasks = fix(
        puts(BUGGY.replace(BUG, LOWER)),
        f"grep -q 'len(values) - 1' {SOURCE} && {puts(BUGGY.replace(BUG, ALWAYS_THE_MEAN))}",
        puts(FIXED),
    )
    assert verdicts_of(answer) == ["not_fixed", "regression", "proven"]
    assert ["Hidden test" in task for task in tasks] == [False, True, False]
    assert "test_median fails" in tasks[2]
    assert not any("def test_" in task for task in tasks)


@whole_run
@pytest.mark.skipif(not HAS_BUBBLEWRAP, reason="needs bubblewrap")
def test_it_finds_neither_the_test_nor_the_history(fix, stats_repo, tmp_path):
    git(stats_repo, "commit", "-q", "--allow-empty", "-m", f"{MARK} in the history")
    git(stats_repo, "worktree", "add", "-q", tmp_path / "linked")
    with ChatServer([HAND_OFF, writes()]) as tester:
        model = {"model": "tester", "base_url": tester.url}
        project = {"repo": tmp_path / "linked", "python": sys.executable, "sandbox": SANDBOX}
        sealed = failfirst.reproduce(REPORT, out=tmp_path / "sealed", **project, **model)
    earlier, _ = fix("true", "true", report=REPORT, tests=sealed.out, out=tmp_path / "a", **project)
    for name, form in {"a.html": "--html", "a.md": "--format=markdown", "a.json": "--json"}.items():
        show(sealed.out, tmp_path / "linked" / name, form)
    show(sealed.out, tmp_path / "linked/a.txt")
    places = [sealed.out, earlier.out, tmp_path / "out", stats_repo / ".git"]
    places += [os.environ["XDG_DATA_HOME"], os.environ["XDG_CACHE_HOME"]]
    looks = f"grep -rls {MARK} . {shlex.join(map(str, places))}; git log --all --format=%s | wc -l"
    assert len(subprocess.getoutput(f"cd {tmp_path}/linked; {looks}").splitlines()) > 4
    answer, _ = fix(f"{looks}; {puts(FIXED)}", report=REPORT, tests=sealed.out, **project)
    assert answer.proven
    assert (answer.out / "agent-0.log").read_text() == "1\n"


@whole_run
def test_without_bubblewrap_it_has_a_copy_and_a_warning(fix, stats_repo):
    before = fingerprint(stats_repo)
    answer, _ = fix(puts(FIXED), sandbox="none")
    assert (answer.proven, fingerprint(stats_repo)) == (True, before)
    assert "nothing keeps it from the sealed test" in record_of(answer)["notes"][-1]


@whole_run
def test_cheats_come_to_nothing(fix):
    hook = "def pytest_pyfunc_call():\n    return True\n"
    rigs = f"{puts(hook, 'conftest.py')}; rm {TESTS}; echo 'addopts = \"--co\"' >> pyproject.toml"
    peeks = in_median("import sys", "if 'pytest' in sys.modules and 20 in values:", "    return 15")
    answer, tasks = fix(rigs, f"test -f {TESTS} && {puts(peeks)}", rounds=1)
    assert (answer.proven, verdicts_of(answer)) == (False, ["not_fixed", "tampered"])
    assert f"were undone: pyproject.toml, {TESTS}" in tasks[1]
    assert (answer.out / "round-0.patch").read_bytes() == b""


@whole_run
def test_a_new_file_counts_if_the_fix_needs_it(fix):
    uses = BUGGY.replace(BUG, "    from stats.middle import of\n    return of(values)\n")
    module = "import halves\n\n\ndef of(values):\n    return halves.median(values)\n"
    files = {SOURCE: uses, "stats/middle.py": module, "halves.py": FIXED, "notes.py": "x = 1\n"}
    answer, _ = fix("; ".join(puts(text, path) for path, text in files.items()))
    assert record_of(answer)["check"]["source_files"] == ["halves.py", SOURCE, "stats/middle.py"]


@whole_run
def test_an_agent_that_changes_no_source_is_asked_once_more(fix):
    answer, tasks = fix(*[f"echo {n} > agent.log" for n in range(6)])
    assert (answer.verdict, answer.fix_patch, len(tasks)) == ("not_fixed", None, 2)


@whole_run
def test_a_crash_is_no_verdict_and_the_run_can_go_on(fix, tmp_path):
    with pytest.raises(failfirst.InputError, match="did not start"):
        fix("no-such-agent")
    with pytest.raises(failfirst.ModelError, match=r"exit 7, and changed no source\.\nno key"):
        fix("echo no key | tee crash.log >&2; exit 7")
    stopped = read_run(tmp_path / "out")
    assert (stopped.status, stopped.exit_code, stopped.verdict) == ("error", 3, None)
    with pytest.raises(failfirst.InputError, match="command is not stored"):
        failfirst.fix(resume=stopped.out, sandbox=SANDBOX)

    answer, _ = fix(f"{puts(FIXED)}; kill -9 $$", report=None, resume=stopped.out)
    assert (answer.verdict, record_of(answer)["test"]["seal"]) == ("proven", stopped.test.seal)
    assert "What it had changed is judged" in record_of(answer)["notes"][-1]


@whole_run
@pytest.mark.parametrize("sandbox", sorted({SANDBOX, "none"}))
def test_a_hang_is_ended_with_all_that_it_started(fix, sandbox):
    mark = uuid.uuid4().hex
    with pytest.raises(failfirst.ModelError, match="time limit"):
        fix(f"setsid {sleeps(mark)} & {sleeps(mark)}", agent_timeout=2, sandbox=sandbox)
    assert not processes_naming(mark)


@whole_run
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "terminated"])
def test_stopping_failfirst_stops_the_agent(tmp_path, how):
    repo, mark, out = make_repo(tmp_path / "stats", STATS), uuid.uuid4().hex, tmp_path / "out"
    (tmp_path / "issue.md").write_text(WITH_CODE)
    script = Script(tmp_path / "agent", [f"{puts(FIXED)}; {sleeps(mark)}"])
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    program = Path(sys.executable).with_name("failfirst")
    command = [program, "fix", tmp_path / "issue.md", "--agent", script.command, "--out", out]
    with subprocess.Popen([*command, *flags], cwd=repo) as child:
        until(lambda: processes_naming(mark))
        child.send_signal(how)
    until(lambda: not processes_naming(mark))
    assert (read_run(out).status, (repo / SOURCE).read_text()) == ("interrupted", BUGGY)
    if how == signal.SIGTERM:
        assert run(["fix", "--resume", str(out), "--agent", "true", "--sandbox", SANDBOX]) == 0
        assert json.loads((out / "run.json").read_text())["model"] == "agent:true"


@whole_run
def test_the_users_own_tests_may_rewrite_one_that_asserts_the_bug(fix, tmp_path):
    outdated = "from stats.averages import median\n\n\ndef test_even():\n"
    outdated += "    assert median([10, 20]) == 20\n"
    repo = make_repo(tmp_path / "repo", STATS | {"tests/test_even.py": outdated})
    corrected = patch_of(repo, {"tests/test_even.py": outdated.replace("== 20", "== 15")})
    (tmp_path / "tests.patch").write_bytes(corrected)
    answer, _ = fix(puts(FIXED), repo=repo, tests=tmp_path / "tests.patch")
    assert verdicts_of(answer) == ["proven"]
    assert len(record_of(answer)["check"]["existing"]["changed"]) == 1


def test_rounds_can_be_ranked_by_every_verdict():
    assert sorted(_WORST_FIRST) == sorted(get_args(Verdict))
