"""What a report's code would print, as far as its text tells."""

import ast
from collections.abc import Sequence
from enum import Enum, auto

from failfirst.languages.python.syntax import Function, called_name, names_in
from failfirst.repro.reading.pieces import Statement


class Prints(Enum):
    NOTHING = auto()
    ONE_VALUE = auto()
    """Once, and with no label."""
    MORE = auto()


def of_a_procedure(statement: Statement, steps: Sequence[Statement]) -> Prints | None:
    """None unless the statement runs a function of the report's own that has no result."""
    own = [step.node for step in steps if isinstance(step.node, Function)]
    called = {called_name(node) for node in ast.walk(statement.node)}
    functions = [function for function in own if function.name in called]
    nodes = [node for function in functions for node in ast.walk(function)]
    results = (n for n in nodes if isinstance(n, ast.Return | ast.Yield | ast.YieldFrom))
    if statement.printed or not functions or any(node.value for node in results):
        return None
    helpers = (step.node for step in steps if isinstance(step.node, Function | ast.ClassDef))
    if "print" in names_in(helper for helper in helpers if helper not in functions):
        return Prints.MORE
    prints = [n for n in nodes if isinstance(n, ast.Call) and called_name(n) == "print"]
    if not prints:
        return Prints.NOTHING
    loops = any(isinstance(node, ast.For | ast.AsyncFor | ast.While) for node in nodes)
    return (
        Prints.ONE_VALUE if len(prints) == 1 and not loops and _is_bare(prints[0]) else Prints.MORE
    )


def is_an_input(word: str, shows: Statement, steps: Sequence[Statement]) -> bool:
    """Whether a wish that `shows` print this word means a string that the example put in."""
    return (
        shows.printed is not None
        and word not in _strings(shows)
        and any(
            word in _strings(step) for step in steps if step.start < shows.start and not step.inline
        )
    )


def _is_bare(call: ast.Call) -> bool:
    if len(call.args) != 1 or call.keywords:
        return False
    is_text = isinstance(call.args[0], ast.JoinedStr | ast.BinOp | ast.Constant | ast.Starred)
    return not is_text and called_name(call.args[0]) not in ("format", "join")


def _strings(statement: Statement) -> set[object]:
    return {node.value for node in ast.walk(statement.node) if isinstance(node, ast.Constant)}
