"""Deriving tests from a spec's decision tree and overlay."""

import pytest
from specs import (
    chain,
    leading_to,
    make_spec,
    moves,
    node,
    random_agent,
    taken,
    tangle,
    validate_tests,
)

from failfirst.prompt import example
from failfirst.prompt.spec import solver
from failfirst.prompt.spec.diagrams import StateSets
from failfirst.prompt.spec.lint.linter import lint_spec
from failfirst.prompt.spec.loading import load_spec
from failfirst.prompt.suite.assertions import unmet_expectations
from failfirst.prompt.suite.trace import Exchange, MadeCall
from failfirst.prompt.vetting.coverage import measure_coverage
from failfirst.prompt.vetting.derive import derive_tests

LEAVES = {"END_A": "A", "END_B": "B"}
YES_NO = {"says": {"true": "Yes.", "false": "No."}}


def derived(*nodes, variables, limit=None, tools=(), **overlay):
    """Build a spec from these nodes and variables, and derive its tests."""
    overlay = {"variables": variables, "leaves": LEAVES, **overlay}
    spec = make_spec(*nodes, limit=limit, decisions="AB", tools=list(tools), overlay=overlay)
    return derive_tests(spec)


def obey(spec, test):
    """Acts out a random agent's tree from the test's words and mocks, and nothing else."""
    turns, name, branches, calls = iter(test.user), "N0", set(), 0
    trace, values = [], {"tries": 0}

    def listen():
        trace.append(Exchange(next(turns).say))
        values.update({w[1:]: w[0] == "+" for w in trace[-1].user.split() if w[0] in "+-"})

    listen()
    while here := spec.nodes.get(name):
        values["tries"] += name == spec.overlay.variables["tries"].counts
        for tool in here.calls:
            trace[-1].calls.append(MadeCall(tool, {}, None))
            if tool == "look":
                mock, calls = test.mocks[tool][: calls + 1][-1], calls + 1
                values |= {"failed": bool(mock.fails), **(mock.returns or {})}
        if name in spec.overlay.questions:
            trace[-1].fields = {"decision": "ASK"}
            listen()
        index = taken(here.branches, values)
        branches.add(f"branch:{name}#{index + 1}")
        name = here.branches[index].next
    trace[-1].fields = {"decision": name.removeprefix("END_")}
    return trace, branches


@pytest.mark.parametrize("seed", range(90))
def test_an_obedient_agent_passes_and_takes_every_branch_that_can_finish(seed):
    spec = random_agent(seed)
    derivation, covered = derive_tests(spec), set()
    for test in derivation.tests:
        trace, branches = obey(spec, test)
        assert unmet_expectations(test, trace) == []
        assert branches == {cite for cite in test.cites if cite.startswith("branch:")}
        covered |= branches
    graph = moves(spec, most_calls=spec.defaults.limits.max_tool_calls_per_turn)
    finishing = leading_to(graph, [state for state in graph if state[0] not in spec.nodes])
    assert covered == {branch for ways in graph.values() for branch, to in ways if to in finishing}
    everything = {
        f"branch:{n}#{i + 1}" for n, e in spec.nodes.items() for i in range(len(e.branches))
    }
    assert set(derivation.skipped) == everything - covered
    assert validate_tests(spec, derivation.tests) == (derivation.tests, [])
    counted = measure_coverage(spec, derivation.tests).branches
    assert set(counted.tests) - set(counted.missing) == covered


@pytest.mark.parametrize("path", [example.SPEC, example.SPEC_V2])
def test_the_example_is_covered_in_full(path):
    spec = load_spec(path)
    derivation = derive_tests(spec)
    coverage = measure_coverage(spec, derivation.tests)
    assert (derivation.skipped, coverage.branches.missing, coverage.policies.missing) == (
        {},
        [],
        [],
    )
    assert {(test.kind, test.hidden) for test in derivation.tests} == {
        ("branch", False),
        ("condition", False),
        ("paraphrase", True),
        ("boundary", True),
    }


def test_hidden_tests_stand_on_both_sides_of_every_threshold():
    tests = derive_tests(load_spec(example.SPEC_V2)).tests
    days = {t.mocks["get_loan"][0].returns["days_late"] for t in tests if t.kind == "boundary"}
    assert days == {14, 15, 30, 31}


def test_work_grows_in_step_with_a_chain(monkeypatch):
    steps, spend = [], StateSets.spend
    monkeypatch.setattr(StateSets, "spend", lambda self, n: (steps.append(n), spend(self, n)))
    work = {}
    for forks in (10, 100, 300):
        spec = chain(forks)
        steps.clear()
        assert lint_spec(spec) == []
        derivation = derive_tests(spec)
        assert (len(derivation.tests), derivation.skipped) == (2, {})
        work[forks] = sum(steps) / forks
    assert work[100] < 1.5 * work[10]


def test_a_tree_that_is_too_complex_is_undecided(monkeypatch):
    monkeypatch.setattr(solver, "BASE_STEPS", 1000)
    spec = tangle(16)
    assert [finding.code for finding in lint_spec(spec)] == ["undecided"]
    derivation = derive_tests(spec)
    assert derivation.tests == []
    assert all(cause.startswith("Undecided") for cause in derivation.skipped.values())


def test_optional_calls_are_spread_over_tests_within_the_limit():
    data = chain(6).model_dump(exclude_defaults=True)
    for side in data["decision_tree"][1::2]:
        side["requirements"] = {"must_call_tools": ["act"]}
    parts = {"decisions": "A", "tools": [{"name": "act"}], "overlay": data["overlay"]}
    derivation = derive_tests(make_spec(*data["decision_tree"], limit=2, **parts))
    assert derivation.skipped == {}
    branch_tests = [test for test in derivation.tests if test.kind == "branch"]
    assert [sum(test.given.values()) for test in branch_tests] == [2, 2, 2]


def test_an_overlap_is_kept_out_of_tests():
    branches = {"a": "END_A", "b": "END_B"}
    variables = {"a": YES_NO, "b": {"values": [True, False], "says": "B is {value}."}}
    first = derived(node("N", branches), variables=variables).tests[0]
    assert (first.given, first.user[0].say) == ({"a": True, "b": False}, "Yes. B is false.")


def test_a_number_is_held_against_the_limit_that_a_tool_gives():
    tests = derived(
        node("N", {"amount > cap": "END_A", "otherwise": "END_B"}, ["rules"]),
        variables={"amount": {"says": "Pay {value}."}, "cap": {"tool": "rules", "field": "cap"}},
        tools=[{"name": "rules"}],
        examples={"rules": {"output": {"cap": 500}}},
    ).tests
    assert {test.mocks["rules"][0].returns["cap"] for test in tests} == {500}
    boundaries = {t.user[0].say: t.expect.decision for t in tests if t.kind == "boundary"}
    assert boundaries == {"Pay 501.": ["A"], "Pay 500.": ["B"]}


def test_outputs_are_laid_over_the_example():
    outputs = {"true": {"cart": {"items": []}}, "false": {}}
    tests = derived(
        node("N", {"is_empty": "END_A", "otherwise": "END_B"}, ["cart"]),
        variables={"is_empty": {"tool": "cart", "outputs": outputs}},
        tools=[{"name": "cart"}],
        examples={"cart": {"output": {"cart": {"id": 7, "items": ["pen"]}}}},
        opening="Check out.",
    ).tests
    assert [test.mocks["cart"][0].returns["cart"] for test in tests] == [
        {"id": 7, "items": []},
        {"id": 7, "items": ["pen"]},
    ]


def test_a_failure_outlasts_the_tools_own_retries():
    tool = {"name": "send", "failure_modes": ["timeout"], "retry_policy": {"retries": 1}}
    tests = derived(
        node("FIRST", {"failed": "AGAIN", "otherwise": "END_A"}, ["send"]),
        node("AGAIN", {"not failed": "END_B"}, ["send"]),
        variables={"failed": {"tool": "send", "fails": "timeout"}},
        tools=[tool],
        opening="Send it.",
    ).tests
    assert [mock.fails for mock in tests[0].mocks["send"]] == ["timeout", "timeout", None]


@pytest.mark.parametrize(
    ("branches", "variables", "cause"),
    [
        ({"x": "END_A"}, {}, "N reads `x`. Give a source"),
        ({"it rains hard": "END_A"}, {}, "does not parse"),
        ({"x": "END_C"}, {"x": YES_NO}, "END_C has no decision"),
        ({"x and not x": "END_A"}, {"x": YES_NO}, "never taken"),
        ({"x": "END_A"}, {"x": {"says": {"false": "No."}}}, "no words or output for x = true"),
        ({"x": "END_A"}, {"x": {"says": {"true": ""}}}, "The user says nothing"),
    ],
)
def test_a_branch_with_no_test_says_why(branches, variables, cause):
    derivation = derived(node("N", branches), variables=variables)
    assert derivation.tests == []
    assert cause in derivation.skipped["branch:N#1"]


def test_no_test_demands_more_calls_than_the_limit():
    only = node("N", {"x": "END_A"}, ["t", "t"])
    derivation = derived(only, variables={"x": YES_NO}, tools=[{"name": "t"}], limit=1)
    assert derivation.tests == []
    assert "max_tool_calls_per_turn" in derivation.skipped["branch:N#1"]
