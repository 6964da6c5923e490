"""Cutting the report's code down to what one statement needs.

A statement is never dropped just because the test still fails without it: `put(k, 1)` before a
broken `get(k)` changes nothing today, and is what lets a right fix pass.
"""

import ast
import re
from collections.abc import Collection, Mapping, Sequence

from failfirst.languages.python.syntax import called_name, is_assertion
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.transcribe.scopes import Definition, bound, needed
from failfirst.repro.transcribe.trial import Observation

# For effects on state that a replay cannot see, such as a registry inside the project.
_ACTS = re.compile(
    r"(?i)_?(add|append|apply|bind|clear|close|commit|configure|connect|create|delete|disable"
    r"|dump|enable|extend|init|insert|install|load|mk|open|patch|pop|push|put|register|remove"
    r"|reset|save|seed|set|start|store|subscribe|touch|update|use|write)(_|$|dir|attr|env|item)"
)


class Incomplete(Exception):
    """A statement that the target may rely on did not run."""


def cut(
    steps: Sequence[Statement],
    seen: Mapping[Statement, Observation],
    target: Statement,
    reported: Collection[Statement],
) -> list[Statement]:
    """The earlier statements that the target relies on, in order. `reported` are those that
    failed for the reporter too."""
    own = {name for step in steps for name in bound(step.node)}
    wanted, related = needed(target.node), needed(target.node) & own
    kept: list[Statement] = []
    for step in reversed(steps[: steps.index(target)]):
        gives = bound(step.node) & wanted
        touches = needed(step.node) & own
        ran = step in seen and (seen[step].failure is None or seen[step].value is not None)
        if not ran:
            is_near = step.block == target.block or touches & related
            if gives or (is_near and _is_an_action(step) and step not in reported):
                raise Incomplete
        elif gives or (not step.inline and _has_effects(step, seen[step], touches, related)):
            kept.append(step)
            if isinstance(step.node, ast.Assign | Definition):
                wanted -= gives  # an earlier value of that name is of no use
            wanted |= needed(step.node)
            related |= touches | bound(step.node)
    return kept[::-1]


def everything_before(
    steps: Sequence[Statement], seen: Mapping[Statement, Observation], target: Statement
) -> list[Statement]:
    earlier = steps[: steps.index(target)]
    ran = (step for step in earlier if step in seen and seen[step].failure is None)
    return [step for step in ran if not _asserts(step) and not step.inline]


def _has_effects(step: Statement, seen: Observation, touches: set[str], related: set[str]) -> bool:
    node = step.node
    if isinstance(node, Definition):
        # A decorator or a base class may register it.
        return bool(node.decorator_list or (getattr(node, "bases", None) and touches & related))
    if _asserts(step):
        # One that passes may pin the bug itself.
        return False
    if seen.changes or seen.consumes:
        return True
    if any(_ACTS.match(called_name(inner)) for inner in ast.walk(node)):
        return True
    if isinstance(node, ast.Expr):
        gives_nothing = seen.value is None or seen.prints or seen.value.type == "NoneType"
        return gives_nothing and isinstance(node.value, ast.Call) and not _displays(node.value)
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return any(
            isinstance(n, ast.Attribute | ast.Subscript) for t in targets for n in ast.walk(t)
        )
    calls = (inner for inner in ast.walk(node) if isinstance(inner, ast.Expr))
    return not all(_displays(call.value) for call in calls) or isinstance(node, ast.Delete)


def _is_an_action(step: Statement) -> bool:
    """As opposed to a display, or to output that happens to parse."""
    node = step.node
    if step.inline or step.shown is not None or _asserts(step):
        return False
    if isinstance(node, ast.Expr):
        is_method = isinstance(getattr(node.value, "func", None), ast.Attribute)
        return is_method or bool(_ACTS.match(called_name(node.value)))
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name | ast.Tuple):
        return any(_ACTS.match(called_name(inner)) for inner in ast.walk(node))
    return not isinstance(node, Definition)


def _asserts(step: Statement) -> bool:
    node = step.node
    return is_assertion(node.value if isinstance(node, ast.Expr) else node)


def _displays(node: ast.expr) -> bool:
    return called_name(node) in ("print", "pprint", "display", "show_versions", "init_printing")
