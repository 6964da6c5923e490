"""Lint the branches of one node of a decision tree.

- overlap: two branches with different targets can both be true.
- gap: for some values, no branch is true.
- dead branch: a branch is never taken.

A finding comes with a witness: values of the variables that show the problem. `States` is a set of
such combinations of values; see `spec/solver.py`.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. An edge is a
branch, and its guard is the set of states in which it is taken. The overlay is the section of the
spec that says where each variable in those conditions gets its value, and what the agent answers at
each leaf.
"""

from collections.abc import Iterator

from failfirst.prompt.spec.diagrams import NONE, States
from failfirst.prompt.spec.domains import is_placeholder
from failfirst.prompt.spec.lint.findings import (
    LintFinding,
    format_value,
    format_witness,
    join_names,
)
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Edge


def check_branches(solver: Solver, node: str, arriving: States) -> Iterator[LintFinding]:
    """Yield the node's overlaps, gap and dead branches.

    `arriving` is the set of states in which the node can be reached. Other states are ignored.
    """
    edges = solver.tree.edges[node]
    yield from _overlaps(solver, [e for e in edges if e.condition and not e.parse_error], arriving)
    if edges and not any(edge.parse_error for edge in edges):
        yield from _gap(solver, node, arriving)
    for edge in edges:
        taken = solver.sets.intersect(arriving, solver.guard(edge))
        if not taken and not _catches_tool_failures(solver, edge):
            yield _dead_branch(solver, edge, arriving)


def _overlaps(solver: Solver, edges: list[Edge], arriving: States) -> Iterator[LintFinding]:
    """Yield a finding for each edge that can be true along with an earlier one to another node."""
    sets, earlier = solver.sets, NONE
    for position, edge in enumerate(edges):
        holds = sets.intersect(arriving, solver.condition_states(edge))
        others = edges[:position] if sets.intersect(holds, earlier) else []
        earlier = sets.unite(earlier, holds)
        for other in (other for other in others if other.target != edge.target):
            if both_true := sets.intersect(holds, solver.condition_states(other)):
                yield LintFinding(
                    "overlap",
                    (*solver.tree.location(edge), "when"),
                    f"Two branches of {edge.source} can both hold: `{other.text}` goes to "
                    f"{other.target}, and `{edge.text}` goes to {edge.target}.",
                    "Narrow one of them, so that the spec says which wins.",
                    edge.source,
                    solver.pick_values(edge.source, both_true)[0],
                )
                break


def _gap(solver: Solver, node: str, arriving: States) -> Iterator[LintFinding]:
    """Yield a finding if the node can be reached with values for which no branch is true."""
    if states := solver.sets.intersect(arriving, solver.unhandled_states(node)):
        witness = solver.pick_values(node, states)[0]
        advice = "Add a branch for it, or `when: otherwise`."
        if any(is_placeholder(value) or isinstance(value, float) for value in witness.values()):
            advice += " If it cannot happen, give the variable's `values` or `type` in the overlay."
        case = f" when {format_witness(witness)}" if witness else ""
        at = (*solver.tree.location(node), "branches")
        yield LintFinding("gap", at, f"No branch of {node} holds{case}.", advice, node, witness)


def _catches_tool_failures(solver: Solver, edge: Edge) -> bool:
    """Return True if the edge is an `otherwise` that is probably there for a failed call.

    Such a branch only looks dead: the node's tool can fail, and the overlay does not say what the
    node's variables are when it does.
    """
    tree = solver.tree
    if edge is not next((each for each in tree.edges[edge.source] if not each.condition), None):
        return False
    tools = filter(None, map(tree.spec.tools_by_name.get, tree.allowed_tools(edge.source)))
    lacks_sources = not all(map(tree.has_source, tree.reads[edge.source]))
    return lacks_sources and any(tool.failure_modes for tool in tools)


def _dead_branch(solver: Solver, edge: Edge, arriving: States) -> LintFinding:
    """Build the finding for a branch that is never taken, and say why.

    Either another branch always wins, or the condition is never true, or it is never true on the
    paths that lead to this node.
    """
    node, holds = edge.source, solver.condition_states(edge)
    if shadowed := solver.sets.intersect(arriving, holds):
        witness, states = solver.pick_values(node, shadowed)
        edges = solver.tree.edges[node]
        winner = next(each for each in edges if solver.sets.intersect(states, solver.guard(each)))
        cause = f"wherever it holds, another branch wins, such as `{winner.text}`"
        advice = "Remove it, or narrow the others."
    else:
        witness = solver.pick_values(node, arriving)[0]
        cause, advice = "no values make it true", "Correct the condition, or remove the branch."
        if holds:
            detail = _narrowed_variable_phrase(solver, edge, arriving)
            cause = f"the paths to {node} rule it out{detail}"
            advice = "Remove it, or check the branches that lead here."
    message = f"The branch `{edge.text}` of {node} is never taken: {cause}."
    at = (*solver.tree.location(edge), "when")
    return LintFinding("dead-branch", at, message, advice, node, witness)


def _narrowed_variable_phrase(solver: Solver, edge: Edge, arriving: States) -> str:
    """Return a phrase such as `, since tier is only "gold"`, or "" if no variable explains it."""
    for name in edge.variables:
        values = solver.domains[name].values
        remaining = solver.values(name, arriving)
        if len(remaining) < len(values) and not solver.domains[name].thresholds:
            texts = [format_value(value) for value in remaining]
            return f", since {name} is only {join_names(texts, 4)}"
    return ""
