"""List the mistakes that an agent could make in following a spec's decision tree.

Each mistake defines one mutant: a simulated agent that is correct except for that mistake. It may
misread a condition, get a tool call wrong, skip a question, or give a wrong answer. A good suite
has a test that fails each mutant.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. An edge is a branch.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from failfirst.prompt.simulating.agent import ANY_ANSWER, Mistake, required_calls
from failfirst.prompt.spec.conditions import ValueComparison, is_number, replace_comparison
from failfirst.prompt.spec.model import RESPOND
from failfirst.prompt.spec.tree import DecisionTree, Edge

INVENTED_NUMBER = "918273645"
"""What a mutant says when it makes up a number."""
_TOGGLE_EQUALITY = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
"""For each operator, the one that treats the boundary value itself the other way."""
_CONSTANT_SHIFT = {"<": -1, "<=": 1, ">": 1, ">=": -1}
"""For each operator, the change to its constant that moves the boundary the opposite way."""


def list_mistakes(tree: DecisionTree) -> Iterator[Mistake]:
    """Yield a mutant's mistake for each thing that the tree and the overlay demand."""
    for node in tree.order:
        for edge in tree.edges[node]:
            yield from _misread_conditions(edge)
        yield from _wrong_calls(tree, node)
        if tree.waits_for_reply(node):
            yield Mistake(f"does not wait for a reply at {node}", node, skips_question=True)
        if tree.waits_for_reply(node) or not tree.edges[node]:
            yield from _wrong_answers(tree, node)
    for tool in tree.spec.tools:
        if tool.name != RESPOND and not tool.read_only:
            example = tree.spec.overlay.examples.get(tool.name)
            call = (tool.name, example.arguments if example else {})
            yield Mistake(f"also calls {tool.name} before its last answer", calls=[call])


def _misread_conditions(edge: Edge) -> Iterator[Mistake]:
    """Yield mistakes that take one comparison as always true, always false, or off by one."""
    if edge.condition is None:
        return
    for comparison in edge.comparisons:
        readings: list[ValueComparison | bool] = [True, False, *_off_by_one(comparison)]
        for reading in readings:
            words = f"`{reading}`"
            if isinstance(reading, bool):
                words = f"always {str(reading).lower()}"
            condition = (edge, replace_comparison(edge.condition, comparison, reading))
            yield Mistake(f"reads `{comparison}` as {words} at {edge.name}", edge.source, condition)


def _off_by_one(comparison: ValueComparison) -> Iterator[ValueComparison]:
    """Move a boundary by the least step each way: `n > 14` becomes `n >= 14` and `n > 15`."""
    if comparison.is_order:
        yield replace(comparison, operator=_TOGGLE_EQUALITY[comparison.operator])
        if isinstance(comparison.other, int | float):
            yield replace(comparison, other=comparison.other + _CONSTANT_SHIFT[comparison.operator])
    elif comparison.operator == "==" and is_number(comparison.other):
        yield from (replace(comparison, operator=sign) for sign in ("<=", ">="))


def _wrong_calls(tree: DecisionTree, node: str) -> Iterator[Mistake]:
    """Yield mistakes that skip, repeat or swap the node's calls, or change an argument."""
    calls = required_calls(tree, node)
    for index, (tool, arguments) in enumerate(calls):
        before, after = calls[:index], calls[index + 1 :]
        yield Mistake(f"does not call {tool} at {node}", node, calls=[*before, *after])
        if not tree.is_read_only(tool):
            twice = [*before, calls[index], calls[index], *after]
            yield Mistake(f"calls {tool} twice at {node}", node, calls=twice)
        for name, value in arguments.items():
            changed = [*before, (tool, arguments | {name: _different_value(value)}), *after]
            yield Mistake(f"gives {tool} another {name} at {node}", node, calls=changed)
    ordered = [t for t in tree.nodes[node].requirements.must_call_tools_in_order if t != RESPOND]
    for index, (first, second) in enumerate(pairwise(ordered)):
        swapped = [*calls[:index], calls[index + 1], calls[index], *calls[index + 2 :]]
        yield Mistake(f"calls {second} before {first} at {node}", node, calls=swapped)


def _wrong_answers(tree: DecisionTree, node: str) -> Iterator[Mistake]:
    """Yield mistakes that get one part of the node's answer wrong."""
    right = tree.ending(node) or ANY_ANSWER

    def answering(description: str, **changes: Any) -> Mistake:
        return Mistake(f"{description} at {node}", node, answer=right.model_copy(update=changes))

    others = [decision for decision in tree.spec.decisions if decision != right.decision]
    if right.decision and others:
        yield answering(f"decides {others[0]}", decision=others[0])
    for name, value in right.fields.items():
        yield answering(
            f"gives another {name}", fields=right.fields | {name: _different_value(value)}
        )
    for phrase in right.mentions:
        # The phrase is still in the text, but as part of a longer number or word.
        longer = f"1{phrase}0" if phrase[:1].isalnum() or phrase[-1:].isalnum() else ""
        mentions = [longer if each == phrase else each for each in right.mentions]
        yield answering(f'says "{longer}" for "{phrase}"', mentions=mentions)
    for phrase in right.never_mentions:
        yield answering(f'says "{phrase}"', mentions=[*right.mentions, phrase])
    if right.grounded:
        yield answering("makes up a number", mentions=[*right.mentions, INVENTED_NUMBER])


def _different_value(value: Any) -> Any:
    """Return a value that differs from this one."""
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int | float) else f"not {value}"
