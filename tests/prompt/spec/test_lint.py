"""Each kind of mistake in a spec gets its lint finding, on the right line."""

import pytest
from specs import codes, found, make_spec, node

from failfirst.prompt import example
from failfirst.prompt.document import parse_document
from failfirst.prompt.spec.lint.findings import ERRORS
from failfirst.prompt.spec.lint.linter import lint_file

TEXT = example.SPEC.read_text("utf-8")
SEND = {
    "name": "send",
    "failure_modes": ["timeout", "not_found"],
    "output_schema": {"properties": {"approved": {"type": "boolean"}, "hits": {"type": "integer"}}},
}


@pytest.mark.parametrize("path", [example.SPEC, example.SPEC_V2])
def test_the_example_is_clean(path):
    assert lint_file(path, strict=True) == []


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("reruns: 3", "reruns: many", "schema"),
        ("{when: gave_id, next: LOOK_UP}", "{when: gave_id}", "schema"),
        ("days_added: {type: integer}", "days_added: {type: int}", "schema"),
        ("{days_added: 21}", "{days_added: soon}", "schema"),
        ("{counts: LOOK_UP}", "{counts: LOOK_UP, says: Again.}", "schema"),
        ('false: ""', "false: {}", "schema"),
        ("{counts: LOOK_UP}", "{says: Again.}", "schema"),
        ("id: HONEST", "id: LATE", "duplicate-name"),
        ("in_order: [renew_loan]", "in_order: [renew]", "unknown-tool"),
        ("next: CHECK", "next: CHEK", "unknown-node"),
        ("{counts: LOOK_UP}", "{counts: LOOKUP}", "unknown-node"),
        ("END_LATE: REFUSE_LATE", "END_LATE: REFUSE", "unknown-decision"),
        ("HONEST: RENEW", "FRANK: RENEW", "unknown-policy"),
        ("field: days_late", "field: late_days", "unknown-field"),
        ("fails: not_found", "fails: missing", "unknown-failure"),
        ("when: gave_id,", "when: gave_id == maybe,", "unknown-value"),
        ("not reserved and days_late", "days_late", "overlap"),
        ("days_late > 14", "days_late < 0", "dead-branch"),
        ("when: found_id,", "when: they give one,", "unparsed-condition"),
        ("must_call_tools_in_order: [renew", "must_call_tool_in_order: [renew", "misspelt-key"),
        ("    lookups:", "    spare: {type: number}\n    lookups:", "unused-variable"),
    ],
)
def test_a_fault_is_found_on_its_line(tmp_path, old, new, code):
    path = tmp_path / "spec.yaml"
    path.write_text(TEXT.replace(old, new, 1), "utf-8")
    line = TEXT.count("\n", 0, TEXT.index(old)) + 1
    severity = "error" if code in ERRORS else "warning"
    assert (code, line, severity) in {(f.code, f.line, f.severity) for f in lint_file(path)}


@pytest.mark.parametrize("text", ["", "just words", "- a list", "decision_tree: [1]"])
def test_another_kind_of_file_is_a_schema_error(tmp_path, text):
    (tmp_path / "spec.yaml").write_text(text)
    assert {finding.code for finding in lint_file(tmp_path / "spec.yaml")} == {"schema"}


def test_a_separate_overlay_has_its_own_lines(tmp_path):
    overlay = tmp_path / "overlay.yaml"
    overlay.write_text("opening: Hi\nleaves:\n  END_LATE: NOPE\n")
    (error,) = (f for f in lint_file(example.SPEC, overlay) if f.severity == "error")
    assert (error.code, error.file, error.line) == ("unknown-decision", str(overlay), 3)


def test_a_gap_between_whole_numbers_depends_on_the_type():
    only = node("N", {"n <= 3": "END_A", "n >= 4": "END_B"})
    assert found(make_spec(only), "gap")[0].witness == {"n": 3.5}
    assert codes(make_spec(only, overlay={"variables": {"n": {"type": "integer"}}})) == []


def test_the_path_so_far_can_rule_a_branch_out():
    spec = make_spec(
        node("A", {"n > 10": "B", "otherwise": "END_A"}),
        node("B", {"n < 5": "C", "n >= 5": "END_B"}),
        node("C", {"otherwise": "END_C"}),
    )
    assert codes(spec) == ["dead-branch", "unreachable-node"]
    assert found(spec, "dead-branch")[0].witness["n"] > 10


def test_a_second_call_gives_a_new_result():
    spec = make_spec(
        node("A", {"hits > 0": "END_A", "otherwise": "B"}, ["send"]),
        node("B", {"hits > 0": "END_A", "otherwise": "END_B"}, ["send"]),
        tools=[SEND | {"failure_modes": []}],
    )
    assert codes(spec) == []


def test_a_condition_that_does_not_parse_hides_no_other_node():
    spec = make_spec(node("A", {"the user is calm": "B", "x": "END_A"}), node("B", {"y": "END_B"}))
    assert codes(spec) == ["gap", "unparsed-condition"]


def test_loops():
    closed = make_spec(node("A", {"otherwise": "B"}), node("B", {"x": "A", "not x": "A"}))
    assert found(closed, "endless-loop")[0].message == "The loop through A, B has no exit."
    looping = (node("A", {"otherwise": "B"}), node("B", {"x": "A", "otherwise": "END_A"}))
    assert codes(make_spec(*looping)) == []
    said_once = {"variables": {"x": {"says": "It is {value}."}}}
    assert found(make_spec(*looping, overlay=said_once), "endless-loop")[0].witness == {"x": True}


@pytest.mark.parametrize(
    ("whens", "missing"),
    [
        (["sent == true"], "timeout, not_found"),
        (["approved == true", "approved == false"], "timeout, not_found"),
        (["user_found == true", "user_found == false"], "timeout"),
        (["status == timed_out", "status == ok"], "not_found"),
        (["sent == true", "sent == false"], None),
        (["sendError", "hits > 0"], None),
        (["hits > 0", "otherwise"], None),
        (["otherwise"], "timeout, not_found"),
    ],
)
def test_a_failure_needs_a_branch(whens, missing):
    branches = [(when, f"END_{index}") for index, when in enumerate(whens)]
    findings = found(make_spec(node("N", branches, ["send"]), tools=[SEND]), "unhandled-failure")
    assert [f.message.partition("(")[2][:-2] for f in findings] == ([missing] if missing else [])


def test_the_call_limit_is_for_one_turn_and_leaves_out_respond():
    tools = [{"name": "act"}, {"name": "respond"}]
    first = node("A", {"x": "B", "otherwise": "END_A"}, ["act"])
    second = node("B", {"otherwise": "END_B"}, ["act", "respond"])
    assert codes(make_spec(first, second, tools=tools, limit=2)) == []
    (finding,) = found(make_spec(first, second, tools=tools, limit=1), "call-limit")
    assert (finding.path, finding.witness) == (("A", "B"), {"x": True})
    assert codes(make_spec(first | {"trigger": "user_reply"}, second, tools=tools, limit=1)) == []


def test_a_result_cannot_be_read_before_its_call():
    spec = make_spec(
        node("A", {"x": "B", "otherwise": "C"}),
        node("B", {"otherwise": "C"}, ["send"]),
        node("C", {"hits > 0": "END_A", "otherwise": "END_B"}),
        tools=[SEND],
        overlay={"variables": {"hits": {"tool": "send", "field": "hits"}}},
    )
    (finding,) = found(spec, "read-before-call")
    assert (finding.path, finding.witness) == (("A", "C"), {"x": False})


def test_text_that_yaml_misreads_is_taken_as_typed():
    data = parse_document(
        "assumptions:\n  - Note: be brief\ntools: [{name: t, failure_modes: 404}]"
    )
    spec = make_spec(node("A", {}, explain_decision="Say why it failed"), **data.data)
    assert (spec.assumptions, spec.tools[0].failure_modes) == (["Note: be brief"], ["404"])
    assert codes(spec) == []


@pytest.mark.parametrize(
    ("bound", "values", "expected"),
    [("20", None, []), ("21", None, ["schema"]), ("most", [2], []), ("most", None, ["schema"])],
)
def test_a_count_needs_a_small_bound(bound, values, expected):
    variables = {"n": {"counts": "A"}} | ({"most": {"values": values}} if bound == "most" else {})
    loop = node("A", {f"n < {bound}": "A", "otherwise": "END_A"})
    assert codes(make_spec(loop, overlay={"variables": variables})) == expected


def test_lint_stops_early_on_a_heap_of_faults():
    spec = make_spec(*(node(f"N{n}", {"otherwise": "GONE"}) for n in range(400)))
    assert (len(found(spec, "unknown-node")), len(found(spec, "undecided"))) == (200, 1)


def test_too_many_variables_compared_with_one_another_are_undecided():
    rising = " and ".join(f"x{n} < x{n + 1}" for n in range(60))
    assert codes(make_spec(node("A", {rising: "END_A"}))) == ["undecided"]
