"""How much a failing test checks: a result, or only that a crash is gone."""

import ast
import re
from collections.abc import Iterator, Sequence

from failfirst.languages.python.gate.assertions import always_fails, condition, is_hollow, truth
from failfirst.languages.python.gate.place import Place
from failfirst.languages.python.names import body_nodes, dotted
from failfirst.languages.python.syntax import (
    Function,
    called_name,
    is_assertion,
    is_checking_call,
    names_in,
)

_INHERITED_CHECK = re.compile(r"self\._?(assert|check|compare|expect|verify)\w*")


def only_shows_no_crash(trail: Sequence[Place]) -> bool:
    """Whether the test would pass as soon as the exception was gone, whatever came instead."""
    if not trail:
        return False
    functions = [node for node in ast.walk(trail[0].module) if isinstance(node, Function)]
    entered = {place.function.name for place in trail}
    for place in trail:
        # A loop comes round again, and a `try` goes on from where the exception was raised.
        repeats = (n for n in place.around if isinstance(n, ast.For | ast.While | ast.Try))
        start = min(node.lineno for node in (place.statement, *repeats))
        withs = (n for n in place.around if isinstance(n, ast.With | ast.AsyncWith))
        if any(is_checking_call(item.context_expr) for node in withs for item in node.items):
            return False
        if any(node.lineno >= start for node in _real_checks(place.function)):
            return False
        calls = (node for node in ast.walk(place.function) if isinstance(node, ast.Call))
        later = {called_name(call) for call in calls if call.lineno >= start} - entered
        if any(any(_real_checks(helper)) for helper in functions if helper.name in later):
            return False
    return True


def restates_a_crash(place: Place) -> bool:
    """Whether the failing statement only says that an exception was caught."""
    return not _complaints(place.function).isdisjoint(ast.walk(place.statement))


def expects_an_exception(trail: Sequence[Place]) -> bool:
    """Then another exception than the report's is the very thing that the test is about."""
    for place in trail:
        withs = (n for n in place.around if isinstance(n, ast.With | ast.AsyncWith))
        nodes = [*ast.walk(place.statement), *(i.context_expr for n in withs for i in n.items)]
        if any(is_checking_call(n) and "raises" in called_name(n).lower() for n in nodes):
            return True
    return False


def _real_checks(function: Function) -> Iterator[ast.stmt | ast.Call]:
    complaints = _complaints(function)
    for node in ast.walk(function):
        if isinstance(node, ast.stmt | ast.Call) and node not in complaints:
            inherited = isinstance(node, ast.Call) and _INHERITED_CHECK.match(dotted(node.func))
            if (inherited or is_assertion(node)) and not is_hollow(node):
                yield node


def _complaints(function: Function) -> set[ast.AST]:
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
