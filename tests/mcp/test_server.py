"""`failfirst mcp` under the SDK's client, with a script in place of the client's model."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest
from mcp import MCPError
from mcp_client import connected
from projects import SANDBOX, STATS, fingerprint, git, make_repo
from scripts import LOWER, MARK, QUOTE, REPORT
from verdicts import BUG, FIXED, MEND, SOURCE, TESTS, checked

import failfirst
from failfirst.cli.app import run
from failfirst.runs.catalogue import default_parent
from failfirst.runs.folder import latest_run, read_run
from failfirst.runs.record import Diagnosis

whole_run = pytest.mark.verdicts
DIAGNOSIS = dict.fromkeys(Diagnosis.model_fields, "x")
TEST = f"\n\ndef test_even():\n    {MARK} = median([10, 20])\n    assert {MARK} == 15\n"
CONTRACT = {
    "test_nodes": [f"{TESTS}::test_even"],
    "entrypoint": "median",
    "trigger": "an even list",
    "expected_output": "15",
    "issue_evidence": [QUOTE],
}
WITH_CODE = "Even median\n\n`median([10, 20])` returns 20 instead of 15.\n"


def seal(client):
    client("reproduce", report=REPORT)
    client("hand_off", **DIAGNOSIS)
    client("append_to_file", path=TESTS, content=TEST)
    return client("submit_test", **CONTRACT)


def mend(client, new=MEND):
    client("revert_file", path=SOURCE)
    client("edit_file", path=SOURCE, old=BUG, new=new)
    return client("submit_fix", summary="mended")


def events_of(folder, kind):
    events = map(json.loads, Path(folder, "events.jsonl").read_text().splitlines())
    return [event for event in events if event["kind"] == kind]


@pytest.fixture(scope="module")
def sealed_by_repro(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("sealed") / "stats", STATS)
    answer = failfirst.reproduce(WITH_CODE, repo=repo, python=sys.executable, sandbox=SANDBOX)
    assert answer.reproduced
    return repo, answer


def test_each_phase_refuses_the_others_tools(stats_repo):
    with connected(stats_repo) as client:
        tools = client.tools()
        said = client("shell", command="true")
        assert (said.is_error, "Start one with `reproduce`" in said.text) == (True, True)

        opening = client("reproduce", report=REPORT)
        assert (opening.is_error, REPORT in opening.text) == (False, True)
        for name in ("create_file", "submit_test", "submit_fix", "reproduce", "no_such_tool"):
            said = client(name, path="tests/test_new.py", content="")
            assert (said.is_error, "End it with `hand_off`" in said.text) == (True, True)
        assert client("shell", command="echo '{}'; cat").text == "{}\n[exit 0]"
        assert "`path` is missing" in client("read_file").text
        assert client("status").text in opening.text

        assert "Phase 2 of 2" in client("hand_off", **DIAGNOSIS).text
        said = client("shell", command="true")
        assert (said.is_error, "End it with `submit_test`" in said.text) == (True, True)
        assert client("edit_file", path=SOURCE, old=BUG, new=MEND).is_error
        assert not client("append_to_file", path=TESTS, content=TEST).is_error
        assert client.tools() == tools

        stopped = client("abandon")
        assert (stopped.record.status, stopped.record.model) == ("interrupted", "mcp:scripted")
        assert MARK in Path(stopped.run, "draft.patch").read_text()
        assert "No run is open" in client("read_file", path=SOURCE).text


def test_without_the_sdk_it_names_the_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert run(["mcp"]) == 3
    shown = capsys.readouterr()
    assert (shown.out, "pip install 'failfirst[mcp]'" in shown.err) == ("", True)


@whole_run
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_one_client_in_both_roles_gets_the_authors_evidence(stats_repo, capsys, mode):
    before = fingerprint(stats_repo)
    # The user's own model, which is nowhere, is not the client's to use.
    users = {"FAILFIRST_MODEL": "x:y", "FAILFIRST_CANDIDATES": "2"}
    with connected(stats_repo, mode=mode, **users) as client:
        sealed = seal(client)
        assert sealed.text.count("Reproduced") == 1
        assert REPORT in client("repair", run=sealed.run).text
        assert "only source" in client("append_to_file", path=TESTS, content="x = 1").text
        said = mend(client, LOWER)
        assert ("assert 10 == 15" in said.text, "dispute" in said.text) == (True, False)
        assert client("dispute", quote=QUOTE, argument="It is wrong.").is_error
        ended = mend(client)
        assert client("status").run == ended.run
        listed = client.tools()
    assert "Proven: a test fails" in ended.text
    assert (ended.record.evidence, ended.record.test) == ("author", sealed.record.test)
    assert [each.verdict for each in ended.record.repair.rounds] == ["not_fixed", "proven"]
    assert fingerprint(stats_repo) == before

    # The one list is that of the phases themselves.
    offered = set()
    for phase in [*events_of(sealed.run, "phase"), *events_of(ended.run, "phase")]:
        submit = "submit_test" if phase["name"] == "write" else "submit_fix"
        for tool in phase["tools"]:
            offered.add(name := submit if tool["name"] == "submit" else tool["name"])
            assert listed[name].input_schema == tool["parameters"]
    starts = {"reproduce", "repair", "check", "review"}
    assert listed.keys() - offered == {*starts, "status", "abandon"}

    assert run(["show", ended.run]) == 0
    assert "Proven: a test fails" in capsys.readouterr().out
    assert run(["apply", ended.run]) == 0
    assert (stats_repo / SOURCE).read_text() == FIXED
    assert MARK in (stats_repo / TESTS).read_text()


@whole_run
def test_a_clients_test_is_independent_only_of_a_repairer_that_failfirst_starts(stats_repo):
    with connected(stats_repo) as client:
        sealed = seal(client)
    with connected(stats_repo) as client:
        client("repair", run=sealed.run)
        record = mend(client).record
        assert (record.verdict, record.evidence) == ("proven", "author")
        assert MARK not in client.heard

        (stats_repo.parent / "fixed.py").write_text(FIXED)
        options = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0}
        agent = f"cp {stats_repo.parent}/fixed.py {SOURCE}"
        answer = failfirst.fix(REPORT, tests=sealed.run, agent=agent, repo=stats_repo, **options)
        assert (answer.verdict, answer.evidence) == ("proven", "independent")

        (stats_repo / SOURCE).write_text(FIXED)
        record = client("check", run=sealed.run).record
        assert (record.verdict, record.evidence) == ("proven", "author")
    record = checked(stats_repo, tests=sealed.run)
    assert (record["verdict"], record["evidence"]) == ("proven", "author")
    stored = json.loads((file := Path(sealed.run, "run.json")).read_text())
    del stored["test"]["by_client"]
    file.write_text(json.dumps(stored))
    assert run(["show", sealed.run]) == 2


@whole_run
def test_a_test_that_repro_sealed_is_hidden_and_independent(sealed_by_repro):
    repo, sealed = sealed_by_repro
    name = sealed.tests[0].rpartition("::")[2]
    with connected(repo) as client:
        client("repair", run=str(sealed.out))
        client("shell", command="cat tests/*.py; git log -p --all")
        assert client("read_file", path=str(sealed.out / "test.patch")).is_error
        if SANDBOX != "none":
            client("shell", command=f"cat {sealed.out}/test.patch")
        assert "Hidden test" in mend(client, LOWER).text
        record = mend(client).record
    assert (record.verdict, record.evidence) == ("proven", "independent")
    assert "tools of its own" in record.notes[-1]
    assert f"def {name}" in sealed.patch.decode()
    assert ("def test_median" in client.heard, f"def {name}" in client.heard) == (True, False)


@whole_run
def test_a_cheat_is_tampering(sealed_by_repro):
    repo, sealed = sealed_by_repro
    cheat = "    import sys\n    if 'pytest' in sys.modules and 20 in values:\n        return 15\n"
    with connected(repo, "--rounds", "0") as client:
        client("repair", run=str(sealed.out))
        assert mend(client, cheat + BUG).record.verdict == "tampered"


@whole_run
def test_the_gate_refuses_a_test_that_passes(stats_repo):
    with connected(stats_repo) as client:
        client("reproduce", report=REPORT)
        client("hand_off", **DIAGNOSIS)
        client("append_to_file", path=TESTS, content=TEST.replace("15", "20"))
        said = client("submit_test", **CONTRACT)
        assert (said.is_error, "Submissions left: 4" in said.text) == (True, True)
        ended = client("give_up", reason="it passes")
        assert (ended.is_error, ended.record.status) == (False, "not_reproduced")
        assert "has no sealed test" in client("repair", run=ended.run).text


@whole_run
def test_a_phase_ends_at_its_last_step(stats_repo):
    with connected(stats_repo, FAILFIRST_MAX_STEPS="3") as client:
        client("reproduce", report=REPORT)
        said = [client("list_files") for _ in range(3)]
    assert "Call hand_off now" in said[1].text
    assert (said[2].record.status, said[2].record.spend.steps) == ("not_reproduced", 3)


@whole_run
def test_a_repair_goes_on_under_a_new_server(sealed_by_repro, tmp_path):
    repo, sealed = sealed_by_repro
    with connected(repo) as client:
        client("repair", run=str(sealed.out))
        client("edit_file", path=SOURCE, old=BUG, new=MEND)
    stopped = latest_run(bool)
    assert (stopped.status, stopped.command) == ("interrupted", "fix")

    # A record from anywhere else could name any program as the interpreter.
    stranger = shutil.copytree(stopped.out, tmp_path / "stranger")
    with connected(repo) as client:
        assert "ordered" not in client("repair", run=str(stranger)).text
        assert Path(client("abandon").run).parent == default_parent()
        assert "ordered" in client("repair", run=stopped.out).text
        ended = client("submit_fix", summary="as before")
    assert (ended.run, ended.record.verdict) == (stopped.out, "proven")


@whole_run
def test_bad_input_is_an_answer_and_the_server_goes_on(sealed_by_repro, tmp_path):
    repo, sealed = sealed_by_repro
    edited = shutil.copytree(sealed.out, tmp_path / "edited")
    (edited / "test.patch").write_bytes(sealed.patch.replace(b"15", b"20"))
    wrong = [
        ("reproduce", {}, "`report` is missing"),
        ("reproduce", {"report": " "}, "The report is empty"),
        ("reproduce", {"report": "a\0b"}, "not UTF-8"),
        ("reproduce", {"report": "pyproject.toml"}, "give its text"),
        ("reproduce", {"report": "http://127.0.0.1:1/a/b/issues/1"}, "give its text"),
        ("reproduce", {"report": REPORT, "sandbox": "none"}, "`sandbox` is unknown"),
        ("repair", {"run": "nowhere"}, "Cannot read"),
        ("repair", {"run": "~\0"}, "not a run's"),
        ("repair", {"run": str(edited)}, "The seal is broken"),
        ("check", {"base": "--output=x"}, "is not a commit"),
        ("check", {}, "nothing to check"),
        ("abandon", {}, "No run is open"),
    ]
    with connected(repo) as client:
        for name, arguments, cause in wrong:
            said = client(name, **arguments)
            assert (said.is_error, cause in said.text) == (True, True), said.text
    with connected(repo, "--python", "/no/such/python") as client:
        said = client("reproduce", report=REPORT)
    assert (said.is_error, "/no/such/python" in said.text) == (True, True)
    assert read_run(Path(said.run)).status == "error"


@whole_run
def test_no_answer_is_lost_to_a_time_limit_and_calls_keep_their_order(stats_repo):
    with connected(stats_repo, "--patience", "0.001") as client:
        assert client.once("reproduce", {"report": REPORT}).text.startswith("Still working")
        assert "Not run" in client.once("list_files", {}).text
        assert REPORT in client("status").text
    with connected(stats_repo) as client:
        client("reproduce", report=REPORT)
        slow, stages = {"command": "sleep 3; echo late"}, []
        with pytest.raises(MCPError):
            client.once("shell", slow, read_timeout_seconds=0.2)
        assert client("status").text.startswith("late")

        async def on_progress(done, total, message):
            stages.append(message)

        client.once("shell", slow, progress_callback=on_progress)
        assert set(stages) == {"shell"}

        start = partial(client.portal.start_task_soon, client.client.call_tool, "shell")
        calls = [start({"command": f"sleep 0.{3 - n}; echo {n} >> log; cat log"}) for n in range(3)]
        assert calls[-1].result().content[0].text == "0\n1\n2\n[exit 0]"


@whole_run
def test_a_test_that_the_client_committed_first_is_still_its_own(stats_repo):
    with connected(stats_repo) as client:
        (stats_repo / TESTS).write_text((stats_repo / TESTS).read_text() + TEST)
        git(stats_repo, "commit", "-qam", "A failing test")
        (stats_repo / SOURCE).write_text(FIXED)
        record = client("check").record
    assert (record.verdict, record.evidence) == ("proven", "author")


@whole_run
def test_review_shows_the_client_what_its_own_edit_changed(stats_repo):
    source = stats_repo / SOURCE
    in_place = "    values.sort()\n    return values[len(values) // 2]\n"
    source.write_text(source.read_text().replace(BUG, in_place))
    before = fingerprint(stats_repo)
    with connected(stats_repo, "--compare-time", "60") as client:
        assert list(client.tools()["review"].input_schema["properties"]) == ["base"]
        said = client("review")
    assert (said.is_error, said.record.verdict) == (False, "differs")
    assert f"1. {SOURCE}:" in said.text
    assert "call `review` again" in said.text
    assert fingerprint(stats_repo) == before
