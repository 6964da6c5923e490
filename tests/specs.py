"""Specs for tests: small ones written inline, and random ones with their meaning by brute force.

Random conditions are also Python, so `eval` is an oracle that shares nothing with the solver.
"""

import itertools
import random

from failfirst.prompt.spec.lint.linter import lint_spec
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.vetting.validator import SuiteValidator


def node(name, branches, calls=(), **requirements):
    pairs = branches.items() if isinstance(branches, dict) else branches
    return {
        "node_id": name,
        "requirements": {"must_call_tools_in_order": list(calls), **requirements},
        "branches": [{"when": when, "next": target} for when, target in pairs],
    }


def make_spec(*nodes, limit=None, decisions=(), **parts):
    data = {
        "spec_id": "test",
        "defaults": {"limits": {"max_tool_calls_per_turn": limit}},
        "response_contract": {"decision_enum": list(decisions)},
        "decision_tree": list(nodes),
    }
    return Spec.model_validate(data | parts)


def found(spec, code):
    return [finding for finding in lint_spec(spec) if finding.code == code]


def codes(spec):
    return sorted(finding.code for finding in lint_spec(spec))


def validate_tests(spec, tests):
    """Check the tests in order. Returns those accepted, and every reason against the others."""
    validator = SuiteValidator(spec)
    rejections = [rejection for test in tests for rejection in validator.admit(test)]
    return list(validator.accepted.values()), rejections


def chain(forks):
    """Forks that rejoin, each on its own variable."""
    nodes, says = [], {}
    for n in range(forks):
        onward = f"F{n + 1}" if n + 1 < forks else "END_A"
        nodes += [node(f"F{n}", {f"v{n}": f"S{n}", f"not v{n}": onward})]
        nodes += [node(f"S{n}", {"otherwise": onward})]
        says[f"v{n}"] = {"says": {"true": f"Add {n}.", "false": f"Skip {n}."}}
    return make_spec(*nodes, decisions="A", overlay={"variables": says, "leaves": {"END_A": "A"}})


def tangle(pairs):
    """A path that must remember every `x` until it has read them all."""
    names = [f"{letter}{n}" for letter in "xy" for n in range(pairs)]
    same = [f"(x{n} and y{n}) or (not x{n} and not y{n})" for n in range(pairs)]
    conditions = [*names, *same, " or ".join(names)]
    targets = [*(f"N{n}" for n in range(1, len(conditions))), "END_A"]
    nodes = [
        node(f"N{n}", {when: target, "otherwise": "END_A" if when in same else target})
        for n, (when, target) in enumerate(zip(conditions, targets, strict=True))
    ]
    says = {name: {"says": {"true": f"{name}.", "false": f"No {name}."}} for name in names}
    return make_spec(*nodes, decisions="A", overlay={"variables": says, "leaves": {"END_A": "A"}})


def random_condition(chance, atoms, depth=2):
    if not depth or chance.random() < 0.45:
        return chance.choice(atoms)
    left, right = (random_condition(chance, atoms, depth - 1) for _ in range(2))
    return chance.choice([f"({left} and {right})", f"({left} or {right})", f"not ({left})"])


def holds(when, values):
    return when == "otherwise" or bool(eval(when, {}, values))


def taken(branches, values):
    """The index of the branch that is taken, or None. `otherwise` is always written last."""
    return next((i for i, branch in enumerate(branches) if holds(branch.when, values)), None)


def assignments(domains):
    return [dict(zip(domains, row, strict=True)) for row in itertools.product(*domains.values())]


def random_agent(seed):
    """Loops, a counter, a question, a tool that can fail, and a call limit."""
    chance = random.Random(seed)
    names = [f"N{n}" for n in range(chance.randint(2, 5))]
    question, counted = chance.choice([*names, None]), chance.choice(names)
    nodes = []
    for index, name in enumerate(names):
        calls = chance.choice([[], ["look"], ["look"], ["act"], ["look", "act"]])
        atoms = ["tries < 2", "tries >= 3", *(["reply"] * 3 if name == question else ["a", "b"])]
        atoms += ["failed", "(not failed and n > 1)", "(not failed and n == 0)"] * ("look" in calls)
        whens = [random_condition(chance, atoms, 1) for _ in range(chance.randint(1, 2))]
        whens[0] = "reply" if name == question else whens[0]
        whens += ["otherwise"] * (chance.random() < 0.8)
        # A node with no call that leads to itself would be taken for a question.
        targets = [*names[index + 1 :] * 3, *names[: index + bool(calls)], "END_A", "END_B"]
        nodes.append(node(name, [(when, chance.choice(targets)) for when in whens], calls))
    variables = {
        name: {"says": {"true": [f"+{name}", f"yes +{name}"], "false": f"-{name}"}}
        for name in ("a", "b", "reply")
    }
    variables["tries"] = {"counts": counted}
    variables["failed"] = {"tool": "look", "fails": "timeout"}
    variables["n"] = {"tool": "look", "field": "n", "type": "integer", "minimum": 0, "maximum": 3}
    targets = {branch["next"] for each in nodes for branch in each["branches"]}
    overlay = {
        "opening": "Hello.",
        "variables": variables,
        "leaves": {f"END_{leaf}": leaf for leaf in "AB" if f"END_{leaf}" in targets},
        "questions": {question: "ASK"} if question else {},
        "examples": {"look": {"output": {"n": 1}}},
    }
    tools = [{"name": "look", "failure_modes": ["timeout"]}, {"name": "act"}]
    limit = chance.choice([None, 2, 4])
    return make_spec(*nodes, limit=limit, decisions=["A", "B", "ASK"], tools=tools, overlay=overlay)


def moves(spec, *, most_calls=None):
    """Every state of a random agent, with its branch and the states that can follow it.

    A state is a node, `a`, `b`, the count of tries and the calls in this turn. With `most_calls`,
    calls are counted, and a state over that number has no moves.
    """
    counted = spec.overlay.variables["tries"].counts

    def enter(name, a, b, tries, calls):
        more = len(spec.nodes[name].calls) if name in spec.nodes and most_calls else 0
        return name, a, b, min(tries + (name == counted), 4), calls + more

    states = [enter("N0", a, b, 0, 0) for a in (False, True) for b in (False, True)]
    fresh = assignments({"reply": (False, True), "failed": (False, True), "n": range(4)})
    graph = {}
    for state in (state for state in states if state not in graph):
        name, a, b, tries, calls = state
        graph[state] = set()
        if name not in spec.nodes or (most_calls and calls > most_calls):
            continue
        branches = spec.nodes[name].branches
        calls = 0 if name in spec.overlay.questions else calls
        for index in {taken(branches, {"a": a, "b": b, "tries": tries} | f) for f in fresh}:
            after = None if index is None else enter(branches[index].next, a, b, tries, calls)
            graph[state].add((f"branch:{name}#{index + 1}" if after else None, after))
            states += [after] * bool(after)
    return graph


def leading_to(graph, goals):
    reached = set(goals)
    while more := {s for s in graph if any(to in reached for _, to in graph[s])} - reached:
        reached |= more
    return reached


def random_desk(seed):
    """A tree with no loops, whose ways part on compound conditions and often rejoin.

    It has a read-only tool, two that change things, and perhaps a question. For odd seeds the agent
    answers in prose.
    """
    chance = random.Random(seed)
    names = [f"N{n}" for n in range(chance.randint(2, 5))]
    question = chance.choice([*names[1:], None])
    atoms = ["insured", "sick", "rush", "days > 14", "days <= 30", "days == 7", "amount > cap"]
    atoms += ["tier == 'gold'", "tier in ['gold', 'silver']"]
    nodes = []
    for index, name in enumerate(names):
        calls = chance.choice([[], [], [], ["refund"], ["notify"], ["notify", "refund"]])
        whens = [random_condition(chance, atoms) for _ in range(chance.randint(1, 2))]
        targets = [*names[index + 1 :] * 2, "END_A", "END_B", "PAY"]
        branches = [(when, chance.choice(targets)) for when in (*whens, "otherwise")]
        if name == question:
            branches = [("agrees", branches[0][1]), branches[-1]]
        nodes.append(node(name, branches, calls if index else ["look"]))
    nodes.append(node("PAY", [], ["pay"]))
    variables = {
        name: {"says": {"true": f"I say yes to {name}.", "false": f"I say no to {name}."}}
        for name in ("sick", "agrees")
    }
    variables["rush"] = {"says": {"true": "Hurry.", "false": ""}}
    variables["amount"] = {"says": "It cost {value}.", "type": "integer", "minimum": 0}
    output = {"insured": False, "days": 3, "cap": 100, "tier": "tin"}
    variables |= {name: {"tool": "look", "field": name} for name in output}
    variables["tier"]["values"] = ["tin", "silver", "gold"]
    overlay = {
        "opening": "Hello.",
        "variables": variables,
        "examples": {
            "look": {"output": output},
            "pay": {"arguments": {"to": "me"}, "output": {"paid": True}},
        },
        "questions": {question: None if seed % 2 else "ASK"} if question else {},
    }
    targets = {branch["next"] for each in nodes for branch in each["branches"]}
    if not seed % 2:
        overlay["leaves"] = {leaf: leaf[-1] for leaf in {"END_A", "END_B", "PAY"} & targets}
    tools = [{"name": name} for name in ("refund", "notify", "pay", "erase")]
    tools.append({"name": "look", "read_only": True})
    decisions = [] if seed % 2 else ["A", "B", "Y", "ASK"]
    return make_spec(*nodes, decisions=decisions, tools=tools, overlay=overlay)
