import pytest

from failfirst.errors import InputError
from failfirst.prompt.running.environment import MockEnvironment, environment_for, run_conversation
from failfirst.prompt.suite.assertions import unmet_expectations
from failfirst.prompt.suite.model import Suite

LOOK = {"name": "look", "input_schema": {"properties": {"id": {"type": "integer"}}}}
RESPOND = {"name": "respond"}


def environment_of(mocks=None, tools=(LOOK, RESPOND), **suite):
    test = {"id": "t", "user": "Hi", "mocks": mocks or {}, "expect": {"says": "x"}}
    suite = Suite.model_validate({"tools": tools, "tests": [test], **suite})
    environment = MockEnvironment(suite, suite.tests[0].mocks, max_calls=6)
    environment.begin("Hi")
    return environment


def test_mocks_answer_by_argument_then_in_sequence_then_from_the_suite():
    one = {"when": {"id": 1}}
    mocks = [
        one | {"fails": "timeout"},
        {"when": {"id": 2}, "returns": "b"},
        one | {"returns": "a"},
    ]
    environment = environment_of({"look": mocks})
    answers = [environment.call("look", {"id": number}) for number in (1, 2, 1, 1, 3)]
    assert answers == [{"error": "timeout"}, "b", "a", "a", {"error": "not available"}]
    suite = Suite.model_validate(
        {"tools": [LOOK], "mocks": {"look": {"returns": "shared"}}}
        | {"tests": [{"id": "t", "user": "Hi", "mocks": {"look": mocks}, "expect": {"says": "x"}}]}
    )
    environment = MockEnvironment(suite, suite.tests[0].mocks, 6)
    environment.begin("Hi")
    assert environment.call("look", {"id": 3}) == "shared"


def test_an_agent_cannot_change_a_mock():
    environment = environment_of({"look": {"returns": {"items": [1]}}})
    environment.call("look", {})["items"].append(2)
    assert environment.call("look", {}) == {"items": [1]}


@pytest.mark.parametrize(("tool", "sent"), [("look", '{"id": "1"}'), ("look", "{"), ("peek", "{}")])
def test_a_bad_call_is_refused_and_the_turn_goes_on(tool, sent):
    environment = environment_of({"look": {"returns": "a"}})
    assert "error" in environment.call(tool, sent)
    assert environment.turn.calls[0].refused
    assert not environment.is_turn_over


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
    environment = environment_of(contract={"required": ["decision"], "decisions": ["YES"]})
    play(environment)
    assert fault in environment.turn.fault


@pytest.mark.parametrize(
    "reply", ['{"decision": "YES"}', 'Sure.\n```json\n{"decision": "YES"}\n```']
)
def test_without_a_response_tool_the_fields_are_the_json_in_the_reply(reply):
    environment = environment_of(tools=[LOOK])
    environment.end(reply)
    assert (environment.turn.fields, environment.turn.text) == ({"decision": "YES"}, reply)


def test_a_reference_out_of_the_schema_is_an_error_in_the_input():
    environment = environment_of(tools=[{"name": "look", "input_schema": {"$ref": "other.json"}}])
    with pytest.raises(InputError, match="leads to no schema"):
        environment.call("look", {})


def symptoms(test, play, **suite):
    """Run a one-test suite against `play(environment)`, which is called for each turn."""
    suite = Suite.model_validate({"tests": [{"id": "t", "user": "Hi", **test}], **suite})
    environment = environment_for(suite, suite.tests[0])
    trace = run_conversation(suite.tests[0], environment, lambda _: play(environment))
    return [miss.symptom for miss in unmet_expectations(suite.tests[0], trace)]


@pytest.mark.parametrize(
    ("count", "expected"), [(11, []), (20, []), (21, ["made too many calls in a turn"])]
)
def test_an_agent_may_make_as_many_calls_as_the_test_allows(count, expected):
    def play(environment):
        for _ in range(count):
            environment.call("look", {})
        environment.end("Done.")

    assert symptoms({"expect": {"max_calls": 20}}, play, tools=[LOOK]) == expected


def test_an_agent_that_reads_for_ever_is_stopped():
    def play(environment):
        while not environment.is_turn_over:
            environment.call("look", {})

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
    def play(environment):
        environment.call(tool, {})
        environment.end("")

    suite = {"tools": [{"name": tool}], "contract": {"handoffs": handoffs}}
    assert symptoms({"expect": {"calls": tool}, **test}, play, **suite) == expected
