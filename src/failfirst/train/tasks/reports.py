"""Writes a bug report from how a hidden test failed. It never sees the bug or its fix."""

import ast
import random
import re
from collections.abc import Sequence

from failfirst.judge.outcomes import Failure, case_of, file_of, without_case
from failfirst.languages.python.syntax import (
    Function,
    called_name,
    is_assertion,
    names_in,
    test_functions,
)
from failfirst.train.tasks.cases import values_in_case

_MAX_CHARACTERS = 3000
_EXPECTED = ("I expected `{}`.", "The result should be `{}`.", "This should give `{}`.")
_SEEN = ("Instead: `{}`", "What I get: `{}`", "A check of it ends in `{}`")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def write_report(
    module: ast.Module, test: str, failure: Failure, chance: random.Random
) -> str | None:
    """Return a report with a snippet of the test's code, or None if no short one shows the bug."""
    name = without_case(test).partition("::")[2]
    function = test_functions(module)[name]
    own = (f for f in failure.frames if f.file == file_of(test) and f.function == function.name)
    line = next((frame.line for frame in own), 0)
    if not function.body[0].lineno <= line <= (function.end_lineno or 0):
        return None
    *earlier, last = (node for node in function.body if node.lineno <= line)
    steps, is_check = list(filter(_is_set_up, earlier)), any(map(is_assertion, ast.walk(last)))
    wish = "The last check should hold." if is_check else "This should run without an error."
    values = values_in_case(function, case_of(test)[1:-1])
    used = names_in([*steps, last])
    if sides := _actual_and_expected(last):
        actual, expected = sides
        if isinstance(expected, ast.Name) and expected.id not in names_in(steps):
            expected = values.get(expected.id, expected)
        if "`" not in (shown := ast.unparse(expected)):
            last, wish = ast.Expr(actual), chance.choice(_EXPECTED).format(shown)
            used = names_in([*steps, actual, expected])
    # The test is hidden, so its parameters can be found nowhere else.
    bindings = [
        ast.Assign([ast.Name(name)], value, lineno=0)
        for name, value in values.items()
        if name in used
    ]
    steps, used = [*bindings, *steps], (used | names_in(bindings)) - values.keys()
    code = "\n".join(map(ast.unparse, [*_definitions(module, used), *steps, last]))
    seen = chance.choice(_SEEN).format(_ADDRESS.sub("", failure.headline).replace("`", "'"))
    given = _fixture_note(function, used, test)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    report = f"{fence}python\n{code}\n{fence}\n{given}{wish} {seen}\n"
    return report if len(report) <= _MAX_CHARACTERS else None


def _actual_and_expected(last: ast.stmt) -> Sequence[ast.expr]:
    """Return the two sides of a check of equality, or nothing for any other statement."""
    sides: Sequence[ast.expr] = ()
    if isinstance(last, ast.Assert) and isinstance(check := last.test, ast.Compare):
        if len(check.ops) == 1 and isinstance(check.ops[0], ast.Eq | ast.Is):
            sides = check.left, check.comparators[0]
    elif isinstance(last, ast.Expr) and isinstance(call := last.value, ast.Call):
        if called_name(call) in ("assertEqual", "assertIs", "assertListEqual", "assertDictEqual"):
            sides = call.args[:2]
    # Some projects put the expected value first.
    sides = sorted(sides, key=lambda side: not any(map(called_name, ast.walk(side))))
    return sides if len(sides) == 2 else ()


def _is_set_up(node: ast.stmt) -> bool:
    """Return True for a statement that is neither a check nor a docstring."""
    if isinstance(node, ast.Expr):
        return not is_assertion(node.value) and not isinstance(node.value, ast.Constant)
    return not is_assertion(node)


def _definitions(module: ast.Module, wanted: set[str]) -> list[ast.stmt]:
    """Return the file's imports, constants and helpers that the `wanted` names need."""
    found: list[ast.stmt] = []
    for node in reversed(module.body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            used = [a for a in node.names if (a.asname or a.name.split(".")[0]) in {*wanted, "*"}]
            if used and isinstance(node, ast.Import):
                found.append(ast.Import(used))
            elif used and isinstance(node, ast.ImportFrom):
                found.append(ast.ImportFrom(node.module, used, node.level))
        elif _names_defined_by(node) & wanted:
            found.append(node)
            wanted = wanted | names_in([node])
    return found[::-1]


def _names_defined_by(node: ast.stmt) -> set[str]:
    if isinstance(node, Function | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.AnnAssign):
        return names_in([node.target])
    return names_in(node.targets) if isinstance(node, ast.Assign) else set()


def _fixture_note(function: Function, used: set[str], test: str) -> str:
    """Return a sentence that names the fixtures and parameters which the snippet leaves out."""
    names = [f"`{each.arg}`" for each in function.args.args if each.arg in used]
    if not names:
        return ""
    case = case_of(test)
    case = f", in the case {case}" if case else ""
    return f"With {', '.join(names)} as in {file_of(test)}{case}. "
