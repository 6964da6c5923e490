import pytest

from failfirst.errors import InputError
from failfirst.prompt.running.stage import Stage, converse, stage_for
from failfirst.prompt.suite.assertions import misses
from failfirst.prompt.suite.model import Suite

LOOK = {"name": "look", "input_schema": {"properties": {"id": {"type": "integer"}}}}
RESPOND = {"name": "respond"}


def stage_of(mocks=None, tools=(LOOK, RESPOND), **suite):
    test = {"id": "t", "user": "Hi", "mocks": mocks or {}, "expect": {"says": "x"}}
    suite = Suite.model_validate({"tools": tools, "tests": [test], **suite})
    stage = Stage(suite, suite.tests[0].mocks, max_calls=6)
    stage.begin("Hi")
    return stage


def test_mocks_answer_by_argument_then_in_sequence_then_from_the_suite():
    one = {"when": {"id": 1}}
    mocks = [
        one | {"fails": "timeout"},
        {"when": {"id": 2}, "returns": "b"},
        one | {"returns": "a"},
    ]
    stage = stage_of({"look": mocks})
    answers = [stage.call("look", {"id": number}) for number in (1, 2, 1, 1, 3)]
    assert answers == [{"error": "timeout"}, "b", "a", "a", {"error": "not available"}]
    suite = Suite.model_validate(
        {"tools": [LOOK], "mocks": {"look": {"returns": "shared"}}}
        | {"tests": [{"id": "t", "user": "Hi", "mocks": {"look": mocks}, "expect": {"says": "x"}}]}
    )
    stage = Stage(suite, suite.tests[0].mocks, 6)
    stage.begin("Hi")
    assert stage.call("look", {"id": 3}) == "shared"


def test_an_agent_cannot_change_a_mock():
    stage = stage_of({"look": {"returns": {"items": [1]}}})
    stage.call("look", {})["items"].append(2)
    assert stage.call("look", {}) == {"items": [1]}


@pytest.mark.parametrize(("tool", "sent"), [("look", '{"id": "1"}'), ("look", "{"), ("peek", "{}")])
def test_a_bad_call_is_refused_and_the_turn_goes_on(tool, sent):
    stage = stage_of({"look": {"returns": "a"}})
    assert "error" in stage.call(tool, sent)
    assert stage.turn.calls[0].refused
    assert not stage.is_turn_over


@pytest.mark.parametrize(
    ("play", "fault"),
    [
        (lambda s: s.end("Hello."), "answered in plain text"),
        (lambda s: s.end(" "), "gave an empty reply"),
        (lambda s: s.call("respond", {"user_message": "x"}), "it lacks decision"),
        (lambda s: s.call("respond", {"decision": "MAYBE"}), '"MAYBE" is not a decision'),
        (lambda s: s.call("respond", {"decision": ["YES"]}), "is not a decision"),
        (lambda s: [s.call(t, {"decision": "YES"}) for t in ("respond", "look")], "went on after"),
        (lambda s: [s.call("look", {}) for _ in range(7)], "did not stop calling tools"),
    ],
)
def test_breaking_the_contract_is_a_fault(play, fault):
    stage = stage_of(contract={"required": ["decision"], "decisions": ["YES"]})
    play(stage)
    assert fault in stage.turn.fault


@pytest.mark.parametrize(
    "reply", ['{"decision": "YES"}', 'Sure.\n```json\n{"decision": "YES"}\n```']
)
def test_without_a_response_tool_the_fields_are_the_json_in_the_reply(reply):
    stage = stage_of(tools=[LOOK])
    stage.end(reply)
    assert (stage.turn.fields, stage.turn.text) == ({"decision": "YES"}, reply)


def test_a_reference_out_of_the_schema_is_an_error_in_the_input():
    stage = stage_of(tools=[{"name": "look", "input_schema": {"$ref": "other.json"}}])
    with pytest.raises(InputError, match="leads to no schema"):
        stage.call("look", {})


def symptoms(test, play, **suite):
    """Run a one-test suite against `play(stage)`, which is called for each turn."""
    suite = Suite.model_validate({"tests": [{"id": "t", "user": "Hi", **test}], **suite})
    stage = stage_for(suite, suite.tests[0])
    trace = converse(suite.tests[0], stage, lambda _: play(stage))
    return [miss.symptom for miss in misses(suite.tests[0], trace)]


@pytest.mark.parametrize(
    ("count", "expected"), [(11, []), (20, []), (21, ["made too many calls in a turn"])]
)
def test_an_agent_may_make_as_many_calls_as_the_test_allows(count, expected):
    def play(stage):
        for _ in range(count):
            stage.call("look", {})
        stage.end("Done.")

    assert symptoms({"expect": {"max_calls": 20}}, play, tools=[LOOK]) == expected


def test_an_agent_that_reads_for_ever_is_stopped():
    def play(stage):
        while not stage.is_turn_over:
            stage.call("look", {})

    found = symptoms({"expect": {"calls": "look"}}, play, tools=[LOOK | {"read_only": True}])
    assert found == ["did not stop calling tools"]


@pytest.mark.parametrize(
    ("tool", "test", "handoffs", "expected"),
    [
        ("transfer_to_staff", {}, [], []),
        ("escalate", {}, ["escalate"], []),
        ("transfer_funds", {}, [], ["gave an empty reply"]),
        ("escalate", {"mocks": {"escalate": {"fails": "x"}}}, "escalate", ["gave an empty reply"]),
        ("transfer_to_staff", {"user": ["Hi", "Well?"]}, [], ["did not finish the conversation"]),
    ],
)
def test_only_a_handoff_may_end_the_conversation_in_silence(tool, test, handoffs, expected):
    def play(stage):
        stage.call(tool, {})
        stage.end("")

    suite = {"tools": [{"name": tool}], "contract": {"handoffs": handoffs}}
    assert symptoms({"expect": {"calls": tool}, **test}, play, **suite) == expected
