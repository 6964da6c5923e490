"""Choosing which of a bug report's statements a test needs as set-up for one target statement.

A statement is kept if it defines a name that is needed, or may have a side effect. It is never
dropped just because the test still fails without it: `put(k, 1)` before a broken `get(k)` changes
nothing today, but a correct fix needs it to pass.

`steps` are the report's statements in running order, and `observed` has what each did when they
were all run once. A statement is *inline* if it stands inside a sentence, and not in an example.
"""

import ast
import re
from collections.abc import Collection, Mapping, Sequence

from failfirst.languages.python.syntax import called_name, is_assertion
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.transcribe.scopes import Definition, names_defined, names_read
from failfirst.repro.transcribe.trial import StatementResult

# For effects on state that a replay cannot see, such as a registry inside the project.
_CHANGES_STATE = re.compile(
    r"(?i)_?(add|append|apply|bind|clear|close|commit|configure|connect|create|delete|disable"
    r"|dump|enable|extend|init|insert|install|load|mk|open|patch|pop|push|put|register|remove"
    r"|reset|save|seed|set|start|store|subscribe|touch|update|use|write)(_|$|dir|attr|env|item)"
)


class Incomplete(Exception):
    """A statement that the target may rely on did not run."""


def cut(
    steps: Sequence[ReportStatement],
    observed: Mapping[ReportStatement, StatementResult],
    target: ReportStatement,
    reported: Collection[ReportStatement],
) -> list[ReportStatement]:
    """Return the earlier statements that the target relies on, in order.

    Raises Incomplete if one of them failed or did not run. `reported` are the statements that
    failed for the reporter too, whose side effects the target therefore cannot rely on.
    """
    report_names = {name for step in steps for name in names_defined(step.node)}
    wanted, related = names_read(target.node), names_read(target.node) & report_names
    kept: list[ReportStatement] = []
    for step in reversed(steps[: steps.index(target)]):
        provides = names_defined(step.node) & wanted
        uses = names_read(step.node) & report_names
        ran = step in observed and (
            observed[step].failure is None or observed[step].value is not None
        )
        if not ran:
            is_near = step.block == target.block or uses & related
            if provides or (is_near and _is_an_action(step) and step not in reported):
                raise Incomplete
        elif provides or (not step.inline and _has_effects(step, observed[step], uses, related)):
            kept.append(step)
            if isinstance(step.node, ast.Assign | Definition):
                wanted -= provides  # an earlier value of that name is of no use
            wanted |= names_read(step.node)
            related |= uses | names_defined(step.node)
    return kept[::-1]


def everything_before(
    steps: Sequence[ReportStatement],
    observed: Mapping[ReportStatement, StatementResult],
    target: ReportStatement,
) -> list[ReportStatement]:
    """Return all example statements before the target that ran cleanly, except assertions."""
    earlier = steps[: steps.index(target)]
    ran = (step for step in earlier if step in observed and observed[step].failure is None)
    return [step for step in ran if not _asserts(step) and not step.inline]


def _has_effects(
    step: ReportStatement, observed: StatementResult, uses: set[str], related: set[str]
) -> bool:
    """Return True if the statement may change state. `uses` are the report's names that it reads,
    and `related` are those that the target or its set-up involve."""
    node = step.node
    if isinstance(node, Definition):
        # A decorator or a base class may register it.
        return bool(node.decorator_list or (getattr(node, "bases", None) and uses & related))
    if _asserts(step):
        # An assertion that passes today may assert the buggy behaviour.
        return False
    if observed.changes or observed.consumes:
        return True
    if any(_CHANGES_STATE.match(called_name(inner)) for inner in ast.walk(node)):
        return True
    if isinstance(node, ast.Expr):
        gives_nothing = (
            observed.value is None or observed.prints or observed.value.type == "NoneType"
        )
        return gives_nothing and isinstance(node.value, ast.Call) and not _only_prints(node.value)
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return any(
            isinstance(n, ast.Attribute | ast.Subscript) for t in targets for n in ast.walk(t)
        )
    calls = (inner for inner in ast.walk(node) if isinstance(inner, ast.Expr))
    return not all(_only_prints(call.value) for call in calls) or isinstance(node, ast.Delete)


def _is_an_action(step: ReportStatement) -> bool:
    """Return True if the statement looks meant to change something, and not to show a value."""
    node = step.node
    if step.inline or step.shown is not None or _asserts(step):
        return False
    if isinstance(node, ast.Expr):
        is_method = isinstance(getattr(node.value, "func", None), ast.Attribute)
        return is_method or bool(_CHANGES_STATE.match(called_name(node.value)))
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name | ast.Tuple):
        return any(_CHANGES_STATE.match(called_name(inner)) for inner in ast.walk(node))
    return not isinstance(node, Definition)


def _asserts(step: ReportStatement) -> bool:
    """Return True for an `assert`, or a call such as `self.assertEqual`."""
    node = step.node
    return is_assertion(node.value if isinstance(node, ast.Expr) else node)


def _only_prints(node: ast.expr) -> bool:
    """Return True for a call to `print` or the like."""
    return called_name(node) in ("print", "pprint", "display", "show_versions", "init_printing")
