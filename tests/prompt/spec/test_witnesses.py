"""Lint against brute force, on seeded random specs: it finds every fault, and only those."""

import random

import pytest
from specs import (
    assignments,
    holds,
    leading_to,
    make_spec,
    moves,
    node,
    random_agent,
    random_condition,
    taken,
)

from failfirst.prompt.spec.domains import is_placeholder
from failfirst.prompt.spec.lint.linter import lint_spec

# Two values fit in each gap between the constants, so `x` and `y` can stand in any order.
_REALS = [0, 0.5, 1, 1.25, 1.75, 2, 2.5, 3]
_WORLDS = [
    (
        {"p": [False, True], "n": range(5), "tier": ["gold", "iron", "tin"]},
        {
            "n": {"type": "integer", "minimum": 0, "maximum": 4},
            "tier": {"values": ["gold", "iron", "tin"]},
        },
        [
            "p",
            "n > 1",
            "n < 2",
            "n == 4",
            "n >= 0",
            "1 < n <= 3",
            "tier == 'gold'",
            "tier != 'tin'",
        ],
    ),
    (
        {"x": _REALS, "y": _REALS},
        {"x": {"type": "number"}, "y": {"type": "number"}},
        ["x > 1", "x <= 2", "y >= 2", "y > 1", "x < y", "x == y", "y < x", "2 > y"],
    ),
    (
        {"p": [False, True], "q": [False, True], "word": ["a", "b", "c"]},
        {},
        ["p", "q == True", "p != True", "word == 'a'", "word in ['a', 'b']", "word != 'b'"],
    ),
]


def random_tree(seed):
    """Return a random spec with no loops, and every combination of its variables' values."""
    chance = random.Random(seed)
    domains, variables, atoms = _WORLDS[seed % len(_WORLDS)]
    names = [f"N{n}" for n in range(chance.randint(1, 5))]
    nodes = []
    for index, name in enumerate(names):
        whens = [random_condition(chance, atoms) for _ in range(chance.randint(1, 3))]
        if chance.random() < 0.3:
            whens.append("otherwise")
        targets = [*names[index + 1 :] * 2, "END_A", "END_B"]
        nodes.append(node(name, [(when, chance.choice(targets)) for when in whens]))
    return make_spec(*nodes, overlay={"variables": variables}), assignments(domains)


def visited(spec, values):
    """Return the nodes that an agent goes through with these values."""
    names = ["N0"]
    while (here := spec.nodes.get(names[-1])) and (i := taken(here.branches, values)) is not None:
        names.append(here.branches[i].next)
    return names


def faults_at(branches, values):
    """Yield the gap and the overlaps that these values show, each with its branch's index."""
    true = [i for i, b in enumerate(branches) if b.when != "otherwise" and holds(b.when, values)]
    if taken(branches, values) is None:
        yield "gap", None
    for i in true:
        if any(branches[j].next != branches[i].next for j in true if j < i):
            yield "overlap", i


@pytest.mark.parametrize("seed", range(90))
def test_branch_findings_are_exactly_those_of_brute_force(seed):
    spec, world = random_tree(seed)
    arriving = {name: [] for name in spec.nodes}
    for values in world:
        for name in set(visited(spec, values)) & set(spec.nodes):
            arriving[name].append(values)
    expected = set()
    for name, here in spec.nodes.items():
        if not arriving[name]:
            expected.add((name, "unreachable-node", None))
        cases = arriving[name] or world
        expected |= {(name, *fault) for case in cases for fault in faults_at(here.branches, case)}
        dead = set(range(len(here.branches))) - {taken(here.branches, case) for case in cases}
        expected |= {(name, "dead-branch", index) for index in dead}

    findings = [f for f in lint_spec(spec) if f.code != "unused-variable"]
    keys = [(f.node, f.code, f.location[3] if f.location[3:] else None) for f in findings]
    assert set(keys) == expected
    for (name, code, index), finding in zip(keys, findings, strict=True):
        if code == "unreachable-node":
            continue
        witness = {k: "c" if is_placeholder(v) else v for k, v in finding.witness.items()}
        branches = spec.nodes[name].branches
        if code == "dead-branch":
            assert taken(branches, witness) != index
        else:
            assert (code, index) in faults_at(branches, witness)
        if arriving[name]:
            assert any(name in visited(spec, case | witness) for case in _spread(world, witness))


def _spread(world, witness):
    """The witness's numbers may be off the grid, and the other variable may have to be near."""
    if "x" not in world[0]:
        return world
    numbers = {*_REALS, *(v + step for v in witness.values() for step in (-0.01, 0, 0.01))}
    return assignments({"x": numbers, "y": numbers})


@pytest.mark.parametrize("seed", range(90))
def test_path_findings_are_exactly_those_of_brute_force(seed):
    spec = random_agent(seed)
    findings, graph = lint_spec(spec), moves(spec)
    reached = {state[0] for state in graph}

    def nodes_with(*codes):
        return {finding.node for finding in findings if finding.code in codes}

    assert nodes_with("unreachable-node") == set(spec.nodes) - reached
    gaps = {state[0] for state in graph if (None, None) in graph[state]}
    assert nodes_with("gap") & reached == gaps
    live = {branch for ways in graph.values() for branch, _ in ways}
    for name in reached & set(spec.nodes):
        dead = {f.location[3] for f in findings if (f.code, f.node) == ("dead-branch", name)}
        indexes = range(len(spec.nodes[name].branches))
        assert dead == {i for i in indexes if f"branch:{name}#{i + 1}" not in live}

    finishing = leading_to(graph, [None, *(s for s in graph if s[0] not in spec.nodes)])
    if set(graph) - finishing:
        assert nodes_with("endless-loop")
    else:
        assert not any("no way out" in finding.message for finding in findings)

    if limit := spec.defaults.limits.max_tool_calls_per_turn:
        over = {state[0] for state in moves(spec, most_calls=limit) if state[4] > limit}
        assert nodes_with("call-limit", "retry-limit") == over
    for finding in (f for f in findings if f.code in ("call-limit", "retry-limit")):
        asked = [i for i, name in enumerate(finding.path[:-1]) if name in spec.overlay.questions]
        turn = finding.path[max(asked, default=-1) + 1 :]
        assert sum(len(spec.nodes[name].calls) for name in turn) > limit
