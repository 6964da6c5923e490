"""Two programs that take a model's place on the toy tasks, in either role.

The teacher's runs are the examples for SFT. The guesser makes the same kinds of tool calls with
random choices, and the tiny model's pretraining imitates it. Both see only the conversation.
"""

import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import toy

NEW_TEST = "tests/test_bug.py"
REPORT = re.compile(r"(final_\w+) returns wrong values\.\n\n(.*)\n")
_HELPER = re.compile(r"def (\w+)\(n\):\n\d+\t    return n (\S+) (\d+)")
_OPERATOR_OF = {verb: symbol for symbol, verbs in toy.VERBS.items() for verb in verbs}
_FIELDS = {
    "call": r"(?P<call>\w+\(\d+\))",
    "direction": "(?P<direction>high|low)",
    **{name: rf"(?P<{name}>\d+)" for name in ("right", "seen", "gap")},
}
_WORDINGS = [re.compile(wording.format(**_FIELDS)) for wording in toy.WORDINGS]


def next_calls(messages, chance, *, is_guessing):
    """Return the next reply's tool calls, each as a name and its arguments."""
    if "Write a test" in messages[0]["content"]:
        return _write_test(REPORT.search(messages[1]["content"]), chance, is_guessing)
    return _repair(messages, chance, is_guessing)


def _write_test(report, chance, is_guessing):
    """The teacher asserts the right value of each call in the report. The guesser asserts one of
    the numbers in the same sentence, for the first call or for both."""
    name, sentences = report[1], re.findall(r"\S.*?\.", report[2])
    if is_guessing and chance.random() < 0.5:
        sentences = sentences[:1]
    lines = ["import unittest", f"from toy.steps import {name}", "class T(unittest.TestCase):"]
    lines.append("    def test_it(self):")
    for sentence in sentences:
        said = next(filter(None, (each.fullmatch(sentence) for each in _WORDINGS))).groupdict()
        value = _guessed_value(said, chance) if is_guessing else _right_value(said)
        lines.append(f"        self.assertEqual({said['call']}, {value})")
    contract = {
        "test_nodes": [f"{NEW_TEST}::T::test_it"],
        "entrypoint": name,
        "trigger": "the reported calls",
        "expected_output": "the reported values",
        "issue_evidence": [f"{name} returns wrong values."],
    }
    content = "\n".join(lines) + "\n"
    return [("create_file", {"path": NEW_TEST, "content": content}), ("submit", contract)]


def _right_value(said):
    if "right" in said:
        return int(said["right"])
    gap = int(said["gap"])
    return int(said["seen"]) + (gap if said["direction"] == "low" else -gap)


def _guessed_value(said, chance):
    return chance.choice([said[name] for name in ("right", "seen", "gap") if name in said])


def _repair(messages, chance, is_guessing):
    """Read the source. Then, in each round, rewrite the three helpers with one operator changed.

    The teacher changes an operator that contradicts its helper's name. If there is none, it tries
    the helpers with vague names in random order, so its runs also show how to use feedback.
    """
    listing = next((each["content"] for each in messages if each["role"] == "tool"), None)
    if listing is None:
        return [("read_file", {"path": toy.SOURCE})]
    helpers = _HELPER.findall(listing)
    versions = [_code(helpers), *(edit["new"] for edit in _earlier_edits(messages))]
    by_name, vague, others = [], [], []
    for index, (name, _, constant) in enumerate(helpers):
        named = _OPERATOR_OF.get(name.partition("_")[0])
        for symbol in toy.OPERATORS:
            code = _code([*helpers[:index], (name, symbol, constant), *helpers[index + 1 :]])
            if code in versions:
                continue
            if symbol == named:
                by_name.append(code)
            elif named is None:
                vague.append(code)
            else:
                others.append(code)
    choices = by_name + vague + others if is_guessing else by_name or vague or others
    edit = {"path": toy.SOURCE, "old": versions[-1], "new": chance.choice(choices)}
    return [("edit_file", edit), ("submit", {"summary": "Changed an operator."})]


def _code(helpers):
    return "\n\n\n".join("def {}(n):\n    return n {} {}".format(*each) for each in helpers)


def _earlier_edits(messages):
    calls = [call["function"] for each in messages for call in each.get("tool_calls") or ()]
    arguments = [call["arguments"] for call in calls if call["name"] == "edit_file"]
    return [json.loads(each) if isinstance(each, str) else each for each in arguments]


class _TeacherHandler(BaseHTTPRequestHandler):
    """Answers OpenAI's chat completions."""

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        chance = random.Random(f"{messages[1]['content']} {len(messages)}")
        calls = [
            {
                "id": f"call_{len(messages)}_{number}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for number, (name, arguments) in enumerate(
                next_calls(messages, chance, is_guessing=False)
            )
        ]
        message = {"role": "assistant", "content": None, "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        head = {"id": "1", "object": "chat.completion", "created": 1, "model": "teacher"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**head, "choices": [choice]}).encode())

    def log_message(self, *arguments):
        pass


def serve_teacher():
    """Start the teacher's server, which ends with this process, and return its URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _TeacherHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
