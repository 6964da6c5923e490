"""Lint's findings about rules, with their lines."""

from pathlib import Path

import pytest

from failfirst.prompt import example
from failfirst.prompt.spec.lint.linter import lint_file
from failfirst.prompt.spec.loading import load_spec
from failfirst.prompt.suite.from_spec import spec_digest

HEAD = """\
spec_id: shop
tools:
  - {name: refund, input_schema: {properties: {amount: {}}}}
rules:
  - id: r
"""


@pytest.mark.parametrize(
    ("rest", "code", "line", "words"),
    [
        ("tool: refnud|forbid: true", "unknown-tool", 6, "Did you mean `refund`?"),
        ("tool: refund|after: [refund, look]", "unknown-tool", 7, "`look`"),
        ("tool: refund|require: called(['refund', 'look'])", "unknown-tool", 7, "`look`"),
        ("tool: refund|forbid: calls.exists(c, c.tool == 'pay')", "unknown-tool", 7, "`pay`"),
        ("tool: refund|require: args.amont < 5", "unknown-field", 7, "Did you mean `amount`?"),
        ("tool: refund|require: \"called('refund', {'id': 1})\"", "unknown-field", 7, "`id`"),
        ("tool: refund|require: amount < 5", "unknown-name", 7, "args.NAME"),
        ("tool: refund|require: 1 < 2.5 && amount", "unknown-name", 7, "`amount`"),
        ("each: reply|require: args.amount < 5", "unknown-name", 7, "each: reply"),
        ("tool: refund|require: args.amount < 5 and true", "bad-expression", 7, "`&&`"),
        ("tool: refund|require: size(calls)", "bad-expression", 7, "never true or false"),
        ("tool: refund|says: '(a'", "bad-pattern", 7, "RE2"),
        ("tool: refund|require: reply.matches(r'(?=a)')", "bad-pattern", 7, "lookaround"),
        ("tool: refund|require: args.amount / 2 < 5", "integer-division", 7, "remainder"),
        ("tool: refund|wen: true|forbid: true", "schema", 7, "no such key"),
        ("tool: refund", "schema", 5, "checks nothing"),
        ("forbid: true", "schema", 5, "where it applies"),
        ("tool: refund|forbid: true|says: x", "schema", 5, "two rules"),
    ],
)
def test_a_fault_in_a_rule(tmp_path, rest, code, line, words):
    path = tmp_path / "spec.yaml"
    path.write_text(HEAD + "".join(f"    {each}\n" for each in rest.split("|")))
    [finding] = lint_file(path)
    assert (finding.code, finding.line) == (code, line)
    assert words in f"{finding.message} {finding.next_step}"


def test_a_definition_cannot_use_itself_or_a_later_one(tmp_path):
    path = tmp_path / "spec.yaml"
    path.write_text(HEAD + "    each: call\n    require: a\ndefinitions:\n  a: b\n  b: b\n")
    assert [(f.code, f.line) for f in lint_file(path)] == [
        ("unknown-name", 9),
        ("unknown-name", 10),
    ]


SHARED = """\
spec_id: desk
tools:
  - {name: book, input_schema: {properties: {seats: {}}}}
  - {name: move, input_schema: {properties: {id: {}}}}
definitions:
  old: "result_of('book', {'seats': args.id})"
  seats: "%s"
rules:
  - {id: r, tool: book, require: seats < 5}
"""


@pytest.mark.parametrize(
    ("definition", "lines"),
    [
        ("tool == 'book' ? args.seats : old.seats", []),
        ("has(args.id) ? old.seats : args.seats", []),
        ("tool == 'book' ? args.saets : old.seats", [7]),
        ("old.seats", [9]),
    ],
)
def test_a_shared_definition_may_read_another_tools_argument(tmp_path, definition, lines):
    path = tmp_path / "spec.yaml"
    path.write_text(SHARED % definition)
    assert [(f.code, f.line) for f in lint_file(path)] == [("unknown-field", n) for n in lines]


def test_a_default_outside_defaults_is_not_ignored_in_silence(tmp_path):
    path = tmp_path / "spec.yaml"
    path.write_text(SHARED % "args.seats" + "if_unknown: violation\n")
    assert [finding.next_step for finding in lint_file(path)] == ["Move it under `defaults`."]


def test_an_older_spec_with_notes_under_the_same_keys_still_opens(tmp_path):
    path = tmp_path / "spec.yaml"
    notes = "\nrules: [Be brief., {id: 1, text: Be kind.}]\ndefinitions: {loan: [a, b]}\n"
    path.write_text(example.SPEC.read_text("utf-8") + notes, "utf-8")
    assert lint_file(path) == []
    assert spec_digest(load_spec(path)) == spec_digest(load_spec(example.SPEC))


@pytest.mark.parametrize("name", ["writes.yaml", "conduct.yaml"])
def test_the_airline_specs_are_clean(name):
    assert lint_file(Path(__file__).parents[3] / "benchmarks" / "airline" / name) == []
