"""`prompt grade`, and `prompt init` for an existing agent. Models are scripted."""

import json
from pathlib import Path

import pytest
from chat_server import ChatServer, call, calls

from failfirst.cli.app import run
from failfirst.prompt.spec.loading import load_spec

SMALL = "{id: small, text: Refunds are small., tool: refund, require: args.amount <= 50}"
PYTHON = "{id: even, tool: refund, python: 'checks.py:is_even'}"
RUBRIC = "{id: polite, each: conversation, rubric: The agent is polite.}"
SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}}
PROMPT = (
    "# Shop\n\n- Never refund more\n  than $50. Be kind, e.g. Say thanks.\n- Ask first: always\n"
)


@pytest.fixture
def prompt(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        code = run(["prompt", *arguments])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in arguments else out + err

    return command


def refund_of(name, **arguments):
    function = {"name": "refund", "arguments": json.dumps(arguments)}
    messages = [
        {"role": "user", "content": "Refund me."},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
    ]
    return json.dumps({"id": name, "messages": messages})


def grading(rules, *lines):
    Path("s.yaml").write_text(f"spec_id: s\ntools: [{{name: refund}}]\nrules: [{rules}]\n")
    Path("log.jsonl").write_text("\n".join(lines))
    return "grade", "log.jsonl", "--spec", "s.yaml"


def test_the_json_has_every_conversation_and_the_malformed_line(prompt):
    command = grading(SMALL, refund_of("a", amount=5), "{oops", refund_of("b", amount=90))
    code, result = prompt(*command, "--json", "--out", "kept")
    assert (code, result["exit_code"]) == (1, 1)
    assert [(c["id"], c["passed"]) for c in result["conversations"]] == [("a", True), ("b", False)]
    [violation] = result["conversations"][1]["violations"]
    assert (violation["rule"], violation["turn"]) == ("small", 1)
    assert violation["values"] == {"args.amount": 90}
    assert [each["place"] for each in result["unreadable"]] == ["log.jsonl:2"]
    assert result["rules"] == [{"id": "small", "applied": 2, "broken": 1, "undecided": 0}]
    assert json.loads(Path("kept/grades.json").read_text()) == result


@pytest.mark.parametrize(
    ("lines", "code", "words"),
    [
        ([refund_of("a", amount=5)], 0, "1 passed, 0 failed, 0 undecided."),
        ([refund_of("a\n\x1b[2J", amount=90)], 1, "FAILED a \ufffd[2J\n  turn 1, refund: small"),
        ([refund_of("a")], 1, 'small is undecided: there is no field "amount"'),
        ([refund_of("a", amount=5), "{oops"], 2, "log.jsonl:2: not graded"),
        ([], 2, "no conversation"),
    ],
    ids=["passed", "failed", "undecided", "malformed", "empty"],
)
def test_exit_codes(prompt, lines, code, words):
    found, screen = prompt(*grading(SMALL, *lines))
    assert found == code
    assert words in screen


def test_python_checks_run_only_when_allowed(prompt):
    source = "open('ran', 'w').close()\ndef is_even(v):\n print(v)\n return v['args']['n'] % 2 == 0"
    Path("checks.py").write_text(source)
    command = grading(PYTHON, refund_of("a", n=2), refund_of("b", n=3), refund_of("c"))
    assert prompt("lint", "s.yaml")[0] == 0
    code, screen = prompt(*command)
    assert (code, "--allow-python" in screen, Path("ran").exists()) == (2, True, False)
    _, result = prompt(*command, "--allow-python", "--json")
    assert [c["status"] for c in result["conversations"]] == ["passed", "failed", "undecided"]


def test_a_rubric_is_not_run_with_no_model(prompt):
    command = grading(f"{SMALL}, {RUBRIC}", refund_of("a", amount=5))
    assert prompt(*command, "--json")[1]["not_run"] == ["polite"]
    assert "These rules need --model, so were not checked: polite." in prompt(*command)[1]
    assert prompt(*grading(RUBRIC, refund_of("a")))[0] == 2


def test_a_rubric_is_marked_as_an_opinion_and_a_spent_budget_passes_nothing(prompt):
    command = grading(RUBRIC, refund_of("a"), refund_of("b"))
    with ChatServer(then=calls(call("give_opinion", reason="Curt.", answer="broken"))) as server:
        model = "--model", "m", "--base-url", server.url, "--max-steps", "1"
        _, result = prompt(*command, *model, "--json")
        _, screen = prompt(*command, *model)
    first, second = result["conversations"]
    assert (first["violations"][0]["opinion_of"], second["status"]) == ("m", "undecided")
    assert "polite (the opinion of m)" in screen


def test_with_only_rules_and_no_model_tests_points_to_pin(prompt):
    grading(SMALL)
    code, screen = prompt("tests", "s.yaml", "--no-model")
    assert (code, "failfirst prompt pin" in screen) == (1, True)


MCP_TOOL = {"name": "refund", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": False}}


@pytest.mark.parametrize(
    ("tools", "read_only"),
    [
        ([{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}], None),
        ({"tools": [{"type": "function", "name": "refund", "parameters": SCHEMA}]}, None),
        ([{"name": "refund", "input_schema": SCHEMA}], None),
        ({"jsonrpc": "2.0", "result": {"tools": [MCP_TOOL]}}, False),
    ],
)
def test_init_takes_tools_in_each_format(prompt, tools, read_only):
    Path("tools.json").write_text(json.dumps(tools))
    Path("p.md").write_text(PROMPT)
    code, result = prompt("init", "new", "--prompt", "p.md", "--tools", "tools.json", "--json")
    [tool] = load_spec(Path("new/spec.yaml")).tools
    assert (code, tool.name, tool.input_schema, tool.read_only) == (0, "refund", SCHEMA, read_only)
    sentences = ["Never refund more than $50.", "Be kind, e.g. Say thanks.", "Ask first: always"]
    assert result["uncovered"] == sentences
    assert prompt("init", "new", "--tools", "tools.json")[0] == 2


def test_init_keeps_only_drafted_rules_that_quote_the_prompt_and_pass_lint(prompt):
    Path("tools.json").write_text(json.dumps([MCP_TOOL]))
    Path("p.md").write_text(PROMPT)
    grading(SMALL, refund_of("a", amount=90))
    good = {"tool": ["refund"], "quote": "Never refund more than $50.", "require": "is_small"}
    drafts = {
        "reworded": good | {"quote": "Never refund over $50."},
        "fragment": good | {"quote": "refund more"},
        "misspelt": good | {"require": "args.amont <= 50"},
        "code": good | {"require": None, "python": "x.py:f"},
        "limit": good,
    }
    script = [
        calls(call("define", name="is_small", expression="args.amount <= 50")),
        calls(*(call("add_rule", rule={"id": name, **rule}) for name, rule in drafts.items())),
        calls(call("finish")),
    ]
    with ChatServer(script) as server:
        agent = "--prompt", "p.md", "--tools", "tools.json"
        code, result = prompt("init", *agent, "--model", "m", "--base-url", server.url, "--json")
    assert (code, result["rules"]) == (0, ["limit"])
    assert [each["id"] for each in result["refused"]] == list(drafts)[:-1]
    assert result["uncovered"] == ["Be kind, e.g. Say thanks.", "Ask first: always"]
    code, screen = prompt("grade", "log.jsonl", "--spec", "spec.yaml")
    assert (code, "limit: Never refund more than $50." in screen) == (1, True)
