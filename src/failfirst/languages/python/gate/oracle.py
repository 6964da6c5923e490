"""Deciding how much a failing test checks: a result, or only that a crash is gone.

What a test checks is called its *oracle*. A test that only shows a crash is weaker evidence, since
hiding the exception would make it pass. `sites` are the statements that were running when the test
failed: the test's own, and then those in its helpers.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from failfirst.languages.python.gate.assertions import always_fails, condition, is_trivial, truth
from failfirst.languages.python.gate.failure_site import FailureSite
from failfirst.languages.python.names import body_nodes, dotted
from failfirst.languages.python.syntax import (
    Function,
    called_name,
    is_assertion,
    is_checking_call,
    names_in,
)

_INHERITED_CHECK = re.compile(r"self\._?(assert|check|compare|expect|verify)\w*")


def only_shows_no_crash(sites: Sequence[FailureSite]) -> bool:
    """Whether the test would pass as soon as the exception was gone, whatever came instead."""
    if not sites:
        return False
    functions = [node for node in ast.walk(sites[0].module) if isinstance(node, Function)]
    entered = {site.function.name for site in sites}
    for site in sites:
        # A loop comes round again, and a `try` goes on from where the exception was raised.
        repeats = (n for n in site.around if isinstance(n, ast.For | ast.While | ast.Try))
        start = min(node.lineno for node in (site.statement, *repeats))
        withs = (n for n in site.around if isinstance(n, ast.With | ast.AsyncWith))
        if any(is_checking_call(item.context_expr) for node in withs for item in node.items):
            return False
        if any(node.lineno >= start for node in _real_checks(site.function)):
            return False
        calls = (node for node in ast.walk(site.function) if isinstance(node, ast.Call))
        later = {called_name(call) for call in calls if call.lineno >= start} - entered
        if any(any(_real_checks(helper)) for helper in functions if helper.name in later):
            return False
    return True


def restates_a_crash(site: FailureSite) -> bool:
    """Return True if the test failed only by reporting an exception, as in `except: fail()`."""
    return not _crash_reports(site.function).isdisjoint(ast.walk(site.statement))


def expects_an_exception(sites: Sequence[FailureSite]) -> bool:
    """Return True if the test failed in `pytest.raises` or `assertRaises`.

    The bug may then be that the wrong exception is raised, so the report need not name that one.
    """
    for site in sites:
        withs = (n for n in site.around if isinstance(n, ast.With | ast.AsyncWith))
        nodes = [*ast.walk(site.statement), *(i.context_expr for n in withs for i in n.items)]
        if any(is_checking_call(n) and "raises" in called_name(n).lower() for n in nodes):
            return True
    return False


def _real_checks(function: Function) -> Iterator[ast.stmt | ast.Call]:
    """Yield a function's assertions, except trivial ones and those that only report a crash."""
    crash_reports = _crash_reports(function)
    for node in ast.walk(function):
        if isinstance(node, ast.stmt | ast.Call) and node not in crash_reports:
            inherited = isinstance(node, ast.Call) and _INHERITED_CHECK.match(dotted(node.func))
            if (inherited or is_assertion(node)) and not is_trivial(node):
                yield node


def _crash_reports(function: Function) -> set[ast.AST]:
    """Return the nodes that only report a caught exception: the `fail()` in `except: fail()`, and
    an `assert ok` where nothing but an `except` block makes `ok` false."""
    handlers = [node for node in ast.walk(function) if isinstance(node, ast.ExceptHandler)]
    handling = {node for handler in handlers for node in ast.walk(handler)}
    found = set(filter(always_fails, handling))
    flags = _flags(function, handling)
    for node in ast.walk(function) if flags else ():
        test = condition(node)
        if test is not None and names_in([test]) & flags.keys() and truth(test, flags):
            found.add(node)
    return found


def _flags(function: Function, handling: set[ast.AST]) -> dict[str, object]:
    """Return the variables that an `except` block sets, each with the constant that it holds if
    nothing is raised. `handling` has the nodes inside `except` blocks."""
    assigned = {n.targets[0]: n.value for n in body_nodes(function) if isinstance(n, ast.Assign)}
    stores = [
        node
        for node in body_nodes(function)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    flags: dict[str, object] = {}
    for name in {node.id for node in stores if node in handling}:
        values = [assigned.get(node) for node in stores if node.id == name and node not in handling]
        constants = [value.value for value in values if isinstance(value, ast.Constant)]
        if values and len(constants) == len(values):
            flags[name] = constants[-1]
    return flags
