"""How much a failing test checks: a result, or only that a crash is gone."""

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
    """Whether the failing statement only says that an exception was caught."""
    return not _crash_reports(site.function).isdisjoint(ast.walk(site.statement))


def expects_an_exception(sites: Sequence[FailureSite]) -> bool:
    """Then another exception than the report's is the very thing that the test is about."""
    for site in sites:
        withs = (n for n in site.around if isinstance(n, ast.With | ast.AsyncWith))
        nodes = [*ast.walk(site.statement), *(i.context_expr for n in withs for i in n.items)]
        if any(is_checking_call(n) and "raises" in called_name(n).lower() for n in nodes):
            return True
    return False


def _real_checks(function: Function) -> Iterator[ast.stmt | ast.Call]:
    crash_reports = _crash_reports(function)
    for node in ast.walk(function):
        if isinstance(node, ast.stmt | ast.Call) and node not in crash_reports:
            inherited = isinstance(node, ast.Call) and _INHERITED_CHECK.match(dotted(node.func))
            if (inherited or is_assertion(node)) and not is_trivial(node):
                yield node


def _crash_reports(function: Function) -> set[ast.AST]:
    """`except: fail()`, and `assert ok` where nothing but an exception clears `ok`."""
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
    """Names that a handler sets, with the constant that each holds when nothing is raised."""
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
