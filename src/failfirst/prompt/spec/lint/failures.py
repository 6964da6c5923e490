"""Lint for nodes that call a tool that can fail, and have no branch for that failure.

A failure mode is one way in which a tool can fail, such as `timeout`. The spec's overlay can say
under `fails` which variable stands for it. Where it does not, this module guesses from names such
as `lookup_failed`.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. An edge is a
branch, and its guard is the set of states (combinations of values) in which it is taken. A variable
has a source if the overlay says where its value comes from.
"""

import re
from collections.abc import Iterator

from failfirst.prompt.spec.diagrams import States
from failfirst.prompt.spec.lint.findings import LintFinding
from failfirst.prompt.spec.model import Tool
from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.solver import Solver

_FAILURE_WORDS = {"error", "errors", "errored", "fail", "fails", "failed", "failure", "unavailable"}
_SUCCESS_WORDS = {"ok", "success", "successful", "done", "available", "found", "sent", "complete"}


def unhandled_failures(solver: Solver, node: str) -> Iterator[LintFinding]:
    """Yield a finding for each of the node's tools that has a failure mode with no branch."""
    tree = solver.tree
    for name in dict.fromkeys(tree.nodes[node].calls):
        if not (tool := tree.spec.tools_by_name.get(name)) or not tool.failure_modes:
            continue
        handled = _handled_modes(solver, node, tool)
        if missing := [mode for mode in tool.failure_modes if mode not in handled]:
            yield LintFinding(
                "unhandled-failure",
                (*tree.location(node), "requirements"),
                f"{node} calls `{name}`, and has no branch for its failure ({', '.join(missing)}).",
                f"Add a branch such as `when: {name.replace('-', '_')}_failed == true`.",
                node,
                {name: missing[0]},
            )


def _handled_modes(solver: Solver, node: str, tool: Tool) -> set[str]:
    """Return the tool's failure modes that a branch deals with, at this node or a later one."""
    tree = solver.tree
    handled: set[str] = set()
    edges = tree.edges[node]
    for name in tree.live[node]:
        known = tree.declaration(name)
        if known.tool == tool.name and known.fails:
            if name not in tree.reads[node] or _has_branch(solver, node, solver.equal(name, True)):
                handled.update(known.fails)
    # The overlay does not explain the remaining variables, so guess: `otherwise` catches any
    # failure, and other branches catch those that their variables' names suggest.
    without_source = [name for name in tree.reads[node] if not tree.has_source(name)]
    if without_source and any(edge.condition is None for edge in edges):
        return set(tool.failure_modes)
    for name in without_source:
        for value in solver.domains[name].values:
            modes = _guess_modes(name, value, tool)
            if modes and _has_branch(solver, node, solver.equal(name, value)):
                handled.update(modes)
    return handled


def _has_branch(solver: Solver, node: str, states: States) -> bool:
    """Return True if one of the node's branches is taken in any of the states."""
    return any(
        solver.sets.intersect(solver.guard(edge), states) for edge in solver.tree.edges[node]
    )


def _guess_modes(name: str, value: Value, tool: Tool) -> list[str]:
    """Guess from its words which of the tool's failure modes `name == value` stands for."""
    words = _words(value if isinstance(value, str) else name)
    modes = {mode: set(_words(mode)) for mode in tool.failure_modes}
    named_modes = [mode for mode, mode_words in modes.items() if mode_words <= set(words)]
    has_failure_word = bool(_FAILURE_WORDS.intersection(words))

    # `timeout == true` names one mode. `status == "error"` stands for all of them.
    if value is True or isinstance(value, str):
        return named_modes or (list(modes) if has_failure_word else [])
    # `failed == false` and `timeout == false` describe a call that worked.
    if value is not False or not words or has_failure_word or named_modes:
        return []
    # `found == false` stands for the mode `not_found`.
    if negated := [mode for mode, mode_words in modes.items() if mode_words == {"not", words[-1]}]:
        return negated
    # `sent == false` stands for any failure. But if the tool returns a field called `approved`,
    # then `approved == false` is an ordinary result.
    is_result_field = name not in _SUCCESS_WORDS and any(
        tool.output_field("_".join(words[start:])) is not None for start in range(len(words))
    )
    means_success = words[-1] in _SUCCESS_WORDS or words[-1].endswith("ed")
    return list(modes) if means_success and not is_result_field else []


def _words(text: str) -> list[str]:
    """Split a snake_case or camelCase name into lower-case words. "timed out" becomes "timeout"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower()
    return re.findall(r"[^\W_]+", re.sub(r"timed?[_ ]out", "timeout", spaced))
