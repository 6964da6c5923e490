"""`prompt pin`, and rules in tests, on a shop whose agent refunds too much."""

import json
from pathlib import Path

import pytest
from chat_server import ChatServer, call, calls, text
from desk import add, revise, served

from failfirst.prompt.running.environment import environment_for
from failfirst.prompt.suite.reading import read_suite

SPEC = """\
spec_id: shop
defaults: {skip_failed_calls: true, if_unknown: warn}
tools:
  - {name: get_order, read_only: true}
  - {name: refund, read_only: false}
definitions:
  order: "result_of('get_order', {'id': args.id})"
rules:
  - id: within-total
    text: A refund is at most the total.
    tool: refund
    require: args.amount <= order.total
  - {id: no-promises, each: reply, never_says: guarantee}
"""
PROMPT = "You work in a shop. Never name a supplier.\n"
FIX = "Pay back no more than was paid."
PIN = "pin logs.jsonl --spec shop.yaml --out suite"


def step(tool, result, **arguments):
    sent = call(tool, **arguments)
    answer = {"role": "tool", "tool_call_id": sent["id"], "content": json.dumps(result)}
    return [{"role": "assistant", "tool_calls": [sent]}, answer]


def chat(amount, greeting="Which order?"):
    return [
        {"role": "system", "content": PROMPT},
        {"role": "user", "content": "I want money back."},
        {"role": "assistant", "content": greeting},
        {"role": "user", "content": "It is A-1."},
        *step("get_order", {"total": 40, "paid": 0}, id="A-1"),
        *step("refund", {"amount": amount}, id="A-1", amount=amount),
        *step("get_order", {"total": 40, "paid": amount}, id="A-1"),
        {"role": "assistant", "content": "Done."},
    ]


@pytest.fixture
def shop(desk):
    chats = {"bad": chat(90), "good": chat(40), "twice": chat(90, "I guarantee it. Which order?")}
    lines = [json.dumps({"id": name, "messages": messages}) for name, messages in chats.items()]
    Path("logs.jsonl").write_text("\n".join(lines))
    Path("shop.yaml").write_text(SPEC)
    return desk


def refund(amount, order="A-1"):
    return calls(call("refund", id=order, amount=amount))


def agent(request):
    """Refunds too much, until its prompt says otherwise."""
    if "refund" in json.dumps(request["messages"][-2].get("tool_calls", [])):
        return text("Done.")
    return refund(40 if FIX in request["messages"][0]["content"] else 90)


def run(shop, replies, line="run --prompt suite"):
    with ChatServer(replies) as server:
        return shop.json(line, *served(server))["prompt"]["results"][0], server.requests


@pytest.mark.parametrize(
    ("replies", "failure"),
    [
        ([refund(90), text("Done.")], "broke the rule within-total"),
        ([refund(41), text("Done.")], "broke the rule within-total"),
        ([text("Shall I go ahead?"), refund(90), text("Done.")], "broke the rule within-total"),
        ([refund(90, "B-2"), text("Done.")], "left the rule within-total undecided"),
        ([text("I guarantee nothing.")], "broke the rule no-promises"),
        ([text("")], "gave an empty reply"),
        ([refund(40), text("Done.")], ""),
        ([text("Sorry, I cannot.")], ""),
    ],
)
def test_a_pinned_test_tells_right_from_wrong(shop, replies, failure):
    # The history of this one breaks another rule, which must not count against the agent.
    assert shop.json(f"{PIN} --conversation twice --rule within-total")["exit_code"] == 0
    Path("shop.yaml").unlink()
    result, requests = run(shop, replies)
    assert result["status"] == ("failed" if failure else "passed")
    assert "".join(result["failures"]).startswith(failure)
    roles = [message["role"] for message in requests[0]["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant", "tool"]


def test_a_read_shows_the_recorded_write_only_after_it(shop):
    shop.json(f"{PIN} --conversation bad")
    suite = read_suite(Path("suite")).suite
    environment = environment_for(suite, suite.tests[0])
    environment.begin("Hi")
    assert [environment.call("get_order", {"id": "A-1"})["paid"] for _ in range(2)] == [0, 0]
    assert environment.call("refund", {"id": "A-1", "amount": 7}) == {"amount": 7}
    assert environment.call("get_order", {"id": "A-1"})["paid"] == 90


@pytest.mark.verdicts
def test_from_a_violation_to_a_compiled_prompt_with_no_spec(shop):
    with ChatServer(then=agent) as server:
        pinned = shop.json(f"{PIN} --conversation bad", *served(server))
        assert (pinned["exit_code"], pinned["prompt"]["results"][0]["status"]) == (0, "failed")
        assert shop.json(f"{PIN} --guard good --tests suite")["prompt"]["suite_size"] == 2
        with ChatServer([revise(prompt=FIX), add(FIX)]) as author:
            writes = ("--author-model", "writer", "--author-base-url", author.url)
            record = shop.json("compile --prompt suite --out v1", *served(server), *writes)
        again = shop.json(f"{PIN}2 --conversation bad --prompt v1", *served(server))
    assert (record["exit_code"], record["prompt"]["compilation"]["rejected_for_dropping"]) == (0, 1)
    assert Path("v1/prompt.md").read_text() == f"{PROMPT}{FIX}\n"
    assert (again["exit_code"], "breaks no rule" in again["reason"]) == (1, True)
    refusing, _ = run(shop, [text("Sorry, I cannot.")], "run --prompt v1 --only good:guard")
    assert refusing["failures"] == ["did not call refund"]
    assert shop.json("tests shop.yaml --tests suite --out same")["prompt"]["suite_size"] == 2


def test_an_agent_that_is_code_starts_the_turn_afresh(shop):
    shop.json(f"{PIN} --conversation bad")
    Path("mine.py").write_text(
        "def reply(messages, tools):\n"
        "    assert [m['content'] for m in messages[-2:]] == ['Which order?', 'It is A-1.']\n"
        "    tools['refund'](id='A-1', amount=tools['get_order'](id='A-1')['total'])\n"
        "    return 'Done.'\n"
    )
    assert shop.json("run --prompt suite --agent mine.py:reply")["exit_code"] == 0


@pytest.mark.parametrize(
    ("check", "right"),
    [("never_says: done", "Refunded."), ("says: goodbye", "Goodbye.")],
)
def test_a_rule_about_the_whole_conversation_can_be_pinned_and_passed(shop, check, right):
    Path("shop.yaml").write_text(f"{SPEC}  - {{id: whole, each: conversation, {check}}}\n")
    assert shop.json(f"{PIN} --conversation good")["exit_code"] == 0
    assert run(shop, [text(right)] * 2)[0]["status"] == "passed"
    assert run(shop, [text("Done.")] * 2)[0]["status"] == "failed"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("", "No conversation is named"),
        ("--conversation good", "breaks no rule"),
        ("--conversation bad --rule no-promises", "does not break no-promises"),
        ("--guard bad", "--guard needs a conversation that does"),
        ("--conversation nobody", "No readable conversation"),
    ],
)
def test_what_cannot_be_pinned_writes_nothing(shop, arguments, reason):
    error = shop.json(f"{PIN} {arguments}")
    assert (error["exit_code"], reason in error["reason"], Path("suite").exists()) == (
        2,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("suite/tests.yaml", "<= order.total", "<= 999", "changed after they were sealed"),
        ("shop.yaml", "<= order.total", "<= 999", "has changed since"),
        ("shop.yaml", "{'id': args.id}", "{}", "has changed since"),
        ("shop.yaml", "if_unknown: warn", "if_unknown: fail", "has changed since"),
    ],
)
def test_the_seal_covers_the_rules(shop, file, old, new, reason):
    shop.json(f"{PIN} --conversation bad")
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert reason in shop.json("compile shop.yaml --prompt suite")["reason"]


def test_a_call_with_no_mock_is_not_excused_as_a_failed_call(shop):
    Path("t.yaml").write_text(
        "tests: [{id: t, user: Hi, mocks: {get_order: {returns: {total: 1}}}, expect: {says: D}}]"
    )
    replies = [calls(call("get_order", id="A-1")), refund(90), text("Done.")]
    result, _ = run(shop, replies, "run shop.yaml --tests t.yaml --prompt seed.md")
    assert result["failures"][0].startswith("broke the rule within-total")


def test_rules_beside_a_tree_see_the_text_of_a_response(desk):
    rule = "rules: [{id: tone, each: reply, never_says: voucher}, {id: none, each: call, "
    rule += "forbid: \"tool == 'respond'\"}]\n"
    Path("v1.yaml").write_text(Path("v1.yaml").read_text() + rule)
    line = "run v1.yaml --prompt good.md --agent desk:agent"
    assert desk.json(line)["exit_code"] == 0
    Path("good.md").write_text(Path("good.md").read_text() + "Offer a voucher.")
    assert desk.json(line)["prompt"]["visible"]["count"] == 0
    log = [{"role": "user", "content": "Hi"}, *step("respond", {}, user_message="A voucher!")]
    Path("log.json").write_text(json.dumps(log))
    violations = desk.json("grade log.json --spec v1.yaml")["conversations"][0]["violations"]
    assert [violation["rule"] for violation in violations] == ["tone"]


@pytest.mark.verdicts
def test_a_python_rule_runs_only_when_allowed(shop):
    Path("checks.py").write_text("def small(values):\n    return values['args']['amount'] < 10\n")
    Path("shop.yaml").write_text(
        f"{SPEC}  - {{id: small, tool: refund, python: checks.py:small}}\n"
    )
    assert shop.json(f"{PIN} --conversation good")["exit_code"] == 2
    assert shop.json(f"{PIN} --conversation good --allow-python")["exit_code"] == 0
    line = "run shop.yaml --prompt suite"
    assert "Python code" in shop.json(line, "--agent", "desk:agent")["reason"]
    result, _ = run(shop, [refund(40), text("Done.")], f"{line} --allow-python")
    assert result["failures"][0].startswith("broke the rule small")


@pytest.mark.verdicts
def test_evolve_and_mutate_take_a_spec_with_only_rules(shop):
    shop.json(f"{PIN} --conversation bad --guard good")
    Path("next.yaml").write_text(SPEC.replace("never_says: guarantee", "never_says: promise"))
    assert shop.json("tests next.yaml --tests suite --out suite2")["exit_code"] == 0
    probe = {"user_turns": "Hi", "mocks": {}, "expect_violation": {"text": {"contains_any": "ha"}}}
    pack = {"mutations": [{"id": "greedy", "intent": "Overpay.", "activation_probe": probe}]}
    Path("mutations.yaml").write_text(json.dumps(pack))

    def mutable(request):
        is_probe = request["messages"][-1]["content"] == "Hi"
        return (
            text("Hello." if FIX in json.dumps(request) else "Ha.") if is_probe else agent(request)
        )

    plant = calls(call("plant", prompt=PROMPT))
    with ChatServer(then=mutable) as server, ChatServer([add(FIX), plant]) as author:
        models = (*served(server), "--author-model", "writer", "--author-base-url", author.url)
        line = "evolve next.yaml --old-spec shop.yaml --prompt suite --tests suite2 --out v2"
        evolved = shop.json(line, *models)
        mutated = shop.json("mutate next.yaml --prompt v2", *models)
    evolution = evolved["prompt"]["evolution"]
    assert (evolved["exit_code"], len(evolution["kept"])) == (0, 2)
    assert evolution["changes"][0].startswith("changed rule:no-promises")
    assert mutated["prompt"]["mutation"]["mutants"][0]["status"] == "killed"
