"""Lint the problems that depend on whole paths through a decision tree.

These are nodes that cannot be reached, loops that cannot be left, turns with too many tool calls,
and conditions that read a tool's result before the tool is called.

`reach` says with which values each node can be reached. It is None if the tree was too complex to
work that out, and then only the shape of the tree is checked.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. An edge is a branch, and a back edge closes a loop. `States` is a
set of combinations of the variables' values. A witness is one such combination that shows the
problem.
"""

from collections.abc import Iterator
from itertools import islice

from failfirst.prompt.spec.diagrams import States
from failfirst.prompt.spec.lint.findings import LintFinding, join_names
from failfirst.prompt.spec.reach import PathCounts, Reachability, SearchPosition, merge_assignments
from failfirst.prompt.spec.solver import Solver, boundary_first
from failfirst.prompt.spec.tree import DecisionTree, Edge

_PATHS_SHOWN = 5
"""The most findings of one kind. One early mistake can affect every later node."""


def unreachable_nodes(tree: DecisionTree, reach: Reachability | None) -> Iterator[LintFinding]:
    """Yield a finding for each declared node that no path from the start gets to."""
    for name in tree.spec.nodes:
        if name not in tree.rank:
            cause = f"No path from {tree.start} leads to {name}."
        elif reach and not reach.at(name):
            cause = f"Only branches that are never taken lead to {name}."
        else:
            continue
        advice = "Add a branch to it, or remove it. The first node is the start."
        yield LintFinding("unreachable-node", tree.location(name), cause, advice, name)


def endless_loop(
    tree: DecisionTree, loop: frozenset[str], reach: Reachability | None
) -> Iterator[LintFinding]:
    """Yield a finding if an agent can enter this loop and never leave it."""
    members = sorted(loop, key=tree.rank.__getitem__)
    edges = [edge for name in members for edge in tree.edges[name]]
    exits = [edge for edge in edges if edge.target not in loop]
    repeats = reach and any(edge in reach.taken and edge in tree.back_edges for edge in edges)
    if not exits or (reach and repeats and reach.taken.isdisjoint(exits)):
        cause = "has no exit that is ever taken" if exits else "has no exit"
        trapped = {name: reach.at(name) for name in members} if reach else {}
    elif reach and any((trapped := _trapped_states(reach, members, edges, exits)).values()):
        cause = "can be entered with no way out"
        trapped = dict(reversed(trapped.items()))  # the earlier nodes may only lead into the trap
    else:
        return
    node = next((name for name, states in trapped.items() if states), members[0])
    witness = reach.solver.pick_values(node, trapped[node])[0] if reach and trapped[node] else None
    advice = "Add a branch that leaves it, such as one on a count of the tries."
    message = f"The loop through {join_names(members)} {cause}."
    yield LintFinding("endless-loop", tree.location(node), message, advice, node, witness)


def _trapped_states(
    reach: Reachability, members: list[str], edges: list[Edge], exits: list[Edge]
) -> dict[str, States]:
    """Return, for each node of a loop, the states from which no exit can ever be reached."""
    solver, sets = reach.solver, reach.solver.sets
    goals = {name: solver.unhandled_states(name) for name in members}  # a gap has its own finding
    for edge in exits:
        goals[edge.source] = sets.unite(goals[edge.source], solver.guard(edge))
    leaving = reach.leading_to(goals, set(edges))
    return {name: sets.subtract(reach.at(name), leaving[name]) for name in members}


def over_the_limit(solver: Solver) -> Iterator[LintFinding]:
    """Yield findings for paths that need more tool calls in one turn than the spec allows."""
    tree = solver.tree
    limit = tree.effective_call_limit
    if limit is None:
        return

    def advance(counts: PathCounts, edge: Edge) -> PathCounts | None:
        """Count the calls in this turn, and note with a 1 that the turn has repeated a loop."""
        calls, has_looped = counts
        if calls > limit:
            return None
        if tree.waits_for_reply(edge.source):
            calls = has_looped = 0
        elif edge in tree.back_edges:
            # If the overlay does not explain a loop's variables, nothing says how often it
            # repeats. Count only its first repeat.
            if has_looped and not tree.all_have_sources(tree.loop_of[edge.source]):
                return None
            has_looped = 1
        return calls + tree.call_counts[edge.target], has_looped

    def report_order(position: SearchPosition) -> tuple[int, int]:
        """Sort paths with no loop first, and then those with the most calls."""
        calls, has_looped = position.counts
        return has_looped, -calls

    reach = Reachability(solver, None, (tree.call_counts[tree.start], 0), advance)
    reported_nodes = set()
    without_loop: list[SearchPosition] = []
    with_loop: list[SearchPosition] = []
    for position in sorted(reach.positions, key=report_order):
        calls, has_looped = position.counts
        if calls > limit and position.node not in reported_nodes:
            reported_nodes.add(position.node)
            group = with_loop if has_looped else without_loop
            group.append(position)
    for position in [*without_loop[:_PATHS_SHOWN], *with_loop[:_PATHS_SHOWN]]:
        yield _too_many_calls(reach, position, limit)


def _too_many_calls(reach: Reachability, position: SearchPosition, limit: int) -> LintFinding:
    """Build the finding for a position over the limit, with a path and values that lead there."""
    solver, tree = reach.solver, reach.solver.tree
    node, (count, has_looped) = position
    path = reach.path_to(position)
    nodes = (tree.start, *(edge.target for edge in path))
    calls = [tool for name in nodes for tool in tree.nodes[name].calls][-count:]
    return LintFinding(
        "retry-limit" if has_looped else "call-limit",
        (*tree.location(node), "requirements"),
        f"A path {'that goes round a loop ' if has_looped else ''}needs {count} tool calls "
        f"in one turn by {node}, and max_tool_calls_per_turn is {limit}: {join_names(calls, 12)}.",
        "Raise the limit, or drop a call from this path.",
        node,
        merge_assignments(solver.values_along(path, solver.guard, boundary_first)),
        nodes,
    )


def early_reads(solver: Solver) -> Iterator[LintFinding]:
    """Yield findings for conditions that read a tool's result before the tool has been called."""
    tree = solver.tree
    variables_by_tool: dict[str, list[str]] = {}
    for name in sorted(tree.live[tree.start]):
        tool = tree.declaration(name).tool
        if tool in tree.spec.tools_by_name and tool not in tree.allowed_tools(tree.start):
            variables_by_tool.setdefault(tool, []).append(name)
    for tool, names in islice(variables_by_tool.items(), _PATHS_SHOWN):
        yield from islice(_reads_without_call(solver, tool, names), 1)


def _reads_without_call(solver: Solver, tool: str, names: list[str]) -> Iterator[LintFinding]:
    """Yield a finding for each node that reads one of `names` on a path that skips the tool."""
    tree = solver.tree
    reach = Reachability(
        solver, advance=lambda _, edge: None if tool in tree.allowed_tools(edge.target) else ()
    )
    for name in names:
        for node in filter(reach.at, tree.readers[name]):
            path = reach.path_to(SearchPosition(node))
            yield LintFinding(
                "read-before-call",
                (*tree.location(node), "branches"),
                f"{node} reads `{name}` on a path that has not called `{tool}`.",
                "Call the tool there, or at an earlier node.",
                node,
                merge_assignments(solver.values_along(path, solver.guard, boundary_first)),
                (tree.start, *(edge.target for edge in path)),
            )
