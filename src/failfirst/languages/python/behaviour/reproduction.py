"""Writing a test that passes without a patch and fails with it, to show one change in behaviour.

It is written in the style of the existing test in which the change was found. A `Mismatch` says
what differed, and a `CallScript` is the code that leads up to that call. The *base* is the project
before the patch.
"""

import ast
import copy
import keyword
from collections.abc import Mapping, Sequence

from failfirst.judge.outcomes import function_name, without_case
from failfirst.languages.python.behaviour.mismatches import ComparedTrial, Mismatch
from failfirst.languages.python.behaviour.variations import NotALiteral, value_of
from failfirst.languages.python.behaviour.writing import (
    CallScript,
    applied_to,
    assignments,
    expression,
    needed_set_up,
)
from failfirst.languages.python.running.probe.behaviour.literals import VALUE
from failfirst.languages.python.syntax import Function, called_name, names_in, parse
from failfirst.runs.review_record import DifferenceTest

# `CALL` stands for the call. Each template leaves `result`, which is compared with the old one.
_CALL = "CALL"
_CATCHING = {
    "warnings": """\
import warnings
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    CALL
result = "\\n".join(sorted({f"{each.category.__name__}: {each.message}" for each in caught}))
""",
    "stdout": """\
import contextlib, io
with contextlib.redirect_stdout(io.StringIO()) as output:
    CALL
result = output.getvalue()
""",
    "stderr": """\
import contextlib, io
with contextlib.redirect_stderr(io.StringIO()) as output:
    CALL
result = output.getvalue()
""",
}
_RAISING = """\
result = None
try:
    CALL
except Exception as error:
    result = f"{type(error).__name__}: {error}"
"""


def reproduction(
    script: CallScript, compared: ComparedTrial, mismatch: Mismatch, test: Function | None
) -> DifferenceTest | None:
    """Return a test function that runs `script` and expects the old result.

    `test` is the existing test to copy the style from. Returns None if there is none, or if the old
    result or what the call needs cannot be written as code.
    """
    test_id = without_case(compared.trial.test)
    is_method = test_id.count("::") > 1
    if test is None:
        return None
    is_unittest = is_method and "self.assert" in ast.unparse(test)
    checks = _checks(script.call, compared, mismatch, is_unittest)
    if checks is None:
        return None
    body = checks
    for block in reversed(script.blocks):
        body = [ast.With(block.items, [*_useful(block.body, script), *body], lineno=0)]
    body = [*_useful(script.set_up, script), *body]

    function = copy.deepcopy(test)
    function.name = f"{function_name(test_id)}_as_before"
    if script.is_from_test:
        values = _take_out_parameters(function, compared.after.names, names_in(body))
        if values is None:
            return None
        function.body = [*assignments(values), *body]
    else:
        function.decorator_list, function.body = [], body
        function.args.args = function.args.args[:1] if is_method else []
        function.args.defaults = []
    code = ast.unparse(ast.fix_missing_locations(function))
    return DifferenceTest(beside=test_id, name=function.name, code=code + "\n")


def _useful(statements: Sequence[ast.stmt], script: CallScript) -> list[ast.stmt]:
    """Return the statements without the plain assignments that nothing uses. Any other statement is
    kept, since it may have an effect, as on a database."""
    needed = needed_set_up(script)
    return [each for each in statements if each in needed or not _is_plain_assignment(each)]


def _is_plain_assignment(statement: ast.stmt) -> bool:
    """Return True for an assignment with no call, attribute or subscript in it."""
    nodes = ast.walk(statement)
    may_act = any(isinstance(node, ast.Call | ast.Attribute | ast.Subscript) for node in nodes)
    return isinstance(statement, ast.Assign) and not may_act


def _checks(
    call: ast.expr | ast.stmt, compared: ComparedTrial, mismatch: Mismatch, is_unittest: bool
) -> list[ast.stmt] | None:
    """Return statements that make the call and assert what it gave on the base."""
    statement = call if isinstance(call, ast.stmt) else ast.Expr(call)
    error = compared.pairs[mismatch.step][0].error
    if mismatch.kind == "hangs" or (mismatch.kind == "argument" and not _is_construction(mismatch)):
        return None
    if error:
        expected = f"{error.type}: {error.message}"
        return [*_filled(_RAISING, statement), _equal("result", repr(expected), is_unittest)]
    if mismatch.label in _CATCHING:
        catching = _filled(_CATCHING[mismatch.label], statement)
        return [*catching, _equal("result", mismatch.before, is_unittest)]
    if mismatch.label == "check" or not isinstance(call, ast.expr):
        return [statement] if mismatch.kind == "raises" or mismatch.before == "passes" else None

    aspect, before = mismatch.aspect or VALUE, mismatch.before
    if not _is_literal(before):
        if not mismatch.aspect:  # it gave an object, and now raises
            return [statement]
        aspect, before = f"type({aspect}).__name__", repr(before.strip("<>"))
    elif _are_equal(before, mismatch.after):  # as 1 and 1.0 are
        aspect, before = f"repr({aspect})", repr(before)
    imports: list[ast.stmt] = [ast.Import([ast.alias("copy")])] if "copy.copy(" in aspect else []
    if aspect.count(VALUE) == 1:
        return [*imports, _equal(ast.unparse(applied_to(aspect, call)), before, is_unittest)]
    seen = ast.unparse(applied_to(aspect, ast.Name("result", ast.Load())))
    naming = ast.Assign([ast.Name("result", ast.Store())], call, lineno=0)
    return [*imports, naming, _equal(seen, before, is_unittest)]


def _is_construction(mismatch: Mismatch) -> bool:
    """Return True if what differs is `self` after the call, as it is for `__init__`."""
    return mismatch.label == "argument self"


def _is_literal(text: str) -> bool:
    try:
        value_of(text)
    except NotALiteral:
        return False
    return True


def _are_equal(before: str, after: str) -> bool:
    """Return True if two literals that are written differently compare equal."""
    return _is_literal(after) and bool(value_of(before) == value_of(after))


def _equal(actual: str, expected: str, is_unittest: bool) -> ast.stmt:
    """Return an assertion that two expressions are equal, in unittest's style or pytest's."""
    left, right = expression(actual), expression(expected)
    if is_unittest:
        return ast.Expr(ast.Call(expression("self.assertEqual"), [left, right], []))
    return ast.Assert(ast.Compare(left, [ast.Eq()], [right]))


def _filled(template: str, statement: ast.stmt) -> list[ast.stmt]:
    """Return a template's statements, with `statement` in place of `CALL`."""
    tree = parse(template)
    assert tree is not None
    for node in ast.walk(tree):
        body = getattr(node, "body", [])
        for index, each in enumerate(body):
            if isinstance(each, ast.Expr) and getattr(each.value, "id", "") == _CALL:
                body[index] = statement
    return tree.body


def _take_out_parameters(
    function: Function, literals: Mapping[str, str], used: set[str]
) -> dict[str, str] | None:
    """Turn a parametrised test into one case. Returns the values that its body now needs, or None
    if one of them has no literal."""
    names: list[str] = []
    for decorator in list(function.decorator_list):
        if called_name(decorator) == "parametrize" and isinstance(decorator, ast.Call):
            function.decorator_list.remove(decorator)
            listed = [*decorator.args, *(each.value for each in decorator.keywords)][:1]
            strings = (n for each in listed for n in ast.walk(each) if isinstance(n, ast.Constant))
            names += [name.strip() for each in strings for name in str(each.value).split(",")]
    function.args.args = [each for each in function.args.args if each.arg not in names]
    needed = [name for name in names if name in used and not keyword.iskeyword(name)]
    if not literals.keys() >= set(needed):
        return None
    return {name: literals[name] for name in needed}
