"""`prompt tests`, with no model and with a scripted writer."""

import json
from pathlib import Path

import desk as scripted
import pytest
from chat_server import ChatServer, call, calls, status
from desk import AGENT, served

from failfirst.pages.page import run_page
from failfirst.prompt.suite.reading import read_suite
from failfirst.runs.folder import read_run

FINISH = calls(call("finish"))
VISIBLE = """\
- id: tone
  cites: [policy:TONE, branch:START#1]
  user: Anything for my trouble?
  expect: {decision: ASK, never_says: voucher}
- {id: tone-again, kind: INV, varies: tone, user: Make it up to me.}
- id: tone-with-id
  kind: dir
  varies: tone
  cites: [policy:TONE]
  user: Anything for my trouble with K-12?
  expect: {decision: REFUND}
"""
HIDDEN = [
    {"id": "h1", "kind": "paraphrase", "varies": "tone", "user": "I deserve a treat."},
    {"id": "h2", "kind": "metamorphic", "varies": "tone-with-id"}
    | {"mocks": {"get_order": {"returns": {"total": 7, "days": 9}}}},
    {"id": "h3", "kind": "boundary", "varies": "tone-with-id", "expect": {"decision": "DECLINE"}}
    | {"mocks": {"get_order": {"returns": {"total": 7, "days": 31}}}},
]


def adding(tests):
    return calls(call("add_tests", tests=tests if isinstance(tests, str) else json.dumps(tests)))


def ids(folder="suite"):
    return {test.id: test.hidden for test in read_suite(Path(folder)).suite.tests}


def test_a_writer_adds_every_kind_to_the_derived_tests_and_a_right_prompt_passes_all(desk):
    with ChatServer([FINISH, adding(VISIBLE), FINISH, adding(HIDDEN), FINISH]) as server:
        record = desk.json("tests v1.yaml --out suite", *served(server))
    assert "policy:TONE" in server.requests[1]["messages"][-1]["content"]
    assert "Kindly reverse" not in json.dumps(server.requests[:3])
    suite = record["prompt"]["suite"]
    assert (record["exit_code"], suite["rejected"], suite["policies"]["missing"]) == (0, [], [])
    assert set(suite["visible"]) == {"branch", "mft", "inv", "dir"}
    assert set(suite["hidden"]) == {"paraphrase", "boundary", "metamorphic"}
    assert read_suite(Path("suite")).seal == record["prompt"]["seal"]
    assert desk.json("run --prompt good.md --tests suite", *AGENT)["exit_code"] == 0


def test_wrong_tests_are_rejected_one_by_one_with_the_reason(desk):
    right = {"cites": "policy:TONE", "user": "Hello K-5.", "expect": {"decision": "REFUND"}}
    late = {"get_order": {"returns": {"total": 1, "days": 31}}}
    wrong = {
        "An agent that does nothing": {"expect": {"never": "refund"}},
        "cites no clause": {"cites": []},
        "not a clause of the spec": {"cites": "policy:TOEN", "user": "Hi."},
        "contradicts `right`": {"expect": {"decision": "SORRY"}},
        "END_DECLINE": {"given": {"has_id": True}, "mocks": late},
        "repeats `right`": {},
        "must be one of mft": {"kind": "paraphrase"},
        "must reword": {"kind": "inv", "varies": "right"},
        "`t0`, which is not an accepted test": {"kind": "inv", "varies": "t0", "user": None},
        "spec's to set": {"min_pass_rate": 0.1},
        "hidden test and a visible one": {
            "user": "Kindly reverse my purchase. The slip went in the bin."
        },
        "output schema": {"mocks": {"get_order": {"returns": {"total": "a lot"}}}},
        "expect.decison": {"expect": {"decison": "ASK"}},
    }
    tests = [right | {"id": f"t{n}"} | change for n, change in enumerate(wrong.values())]
    replies = [adding("a: ["), adding("3"), adding([right | {"id": "right"}, *tests])]
    with ChatServer(replies, then=FINISH) as server:
        record = desk.json("tests v1.yaml --out suite", *served(server))
    reasons = [each["reason"] for each in record["prompt"]["suite"]["rejected"]]
    assert [(w, r) for w, r in zip(wrong, reasons, strict=True) if w not in r] == []
    assert [name for name in ids() if "#" not in name] == ["right"]


def test_tests_that_were_paid_for_outlive_a_providers_error(desk):
    with ChatServer([adding(VISIBLE)], then=status(401)) as server:
        assert desk.json("tests v1.yaml --out suite", *served(server))["exit_code"] == 3
    assert "tone" in ids()


def test_a_wrong_test_of_the_users_is_named_and_left_out(desk):
    Path("own.yaml").write_text(scripted.TESTS.replace("{decision: SORRY}", "{never: refund}"))
    code, out = desk.text("tests v1.yaml --tests own.yaml --out suite")
    assert (code, "apologises" in ids()) == (1, False)
    assert "apologises (yours): An agent that does nothing passes it." in out


def test_sealing_again_changes_nothing_and_takes_in_an_edit(desk):
    desk.seal()
    first = Path("suite/tests.yaml").read_text()
    desk.json("tests v1.yaml --tests suite --out suite")
    assert Path("suite/tests.yaml").read_text() == first
    Path("suite/tests.yaml").write_text(first.replace("days: 45", "days: 46"))
    desk.json("tests v1.yaml --tests suite --out suite")
    assert read_suite(Path("suite")).seal
    assert "days: 46" in Path("suite/tests.yaml").read_text()


def test_a_files_shared_mocks_stay_with_its_own_tests(desk):
    Path("own.yaml").write_text(
        "mocks: {get_order: {returns: {total: 1, days: 99}}}\n"
        "tests: [{id: old, user: Refund K-1., expect: {decision: DECLINE}}]"
    )
    desk.seal()
    assert desk.json("run --prompt good.md --tests suite", *AGENT)["exit_code"] == 0


@pytest.mark.parametrize(
    ("more", "own", "reason"),
    [
        ("", "", "There is no visible test"),
        ("tests: {visible: {min_branch_coverage: 1}}", "--tests own.yaml", "cover 1 of 6 branches"),
    ],
)
def test_without_an_overlay_or_a_model_the_answer_is_no(desk, more, own, reason):
    Path("bare.yaml").write_text(scripted.V1.partition("overlay:")[0] + more)
    Path("own.yaml").write_text(scripted.TESTS.partition("  - id: refunds")[0])
    record = desk.json(f"tests bare.yaml {own}")
    assert (record["exit_code"], reason in record["reason"]) == (1, True)
    assert "--model" in record["next_step"]


def test_the_simulated_score_is_beside_the_branch_coverage(desk):
    _, out = desk.text("tests v1.yaml --out suite")
    assert "Derived tests accept any value for refund.order_id, refund.amount" in desk.progress
    record = read_run(Path("suite"))
    score = record.prompt.suite.simulation
    assert (score.passed, score.killed) == (record.prompt.suite_size, score.mutants)
    labels = [line.split("  ")[0] for line in out.splitlines() if line]
    assert labels[labels.index("Tree branches") :][:3] == [
        "Tree branches",
        "Correct agent",
        "Mistakes caught",
    ]
    assert f"{score.killed} of {score.killed} simulated agents with one mistake fail" in out
    assert "caught, in simulation" in run_page(record)
