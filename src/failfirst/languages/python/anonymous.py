"""Removing the names, comments and messages from a test, so that only what it does is left.

The challenger is the agent that has seen a patch and writes a test to show a fault in it. The agent
that reviews that test must not learn about the patch, or be argued with. A name such as
`test_patch_forgets_tuples`, a comment or an assertion's message could do either. Whatever can
affect the result stays: strings, fixtures and helper classes.
"""

import ast
import builtins
import re
from collections.abc import Iterator

from failfirst.judge.bundle import Rejection
from failfirst.judge.quotes import ReportText
from failfirst.languages.python.names import Import, body_nodes, bound, dotted, origins
from failfirst.languages.python.syntax import (
    Function,
    called_name,
    is_docstring,
    names_in,
    parse_test_file,
    test_functions,
    unused_name,
)

# A name as short as `x` or `df` tells nothing, so it is kept.
_LONGEST_MEANINGLESS_NAME = 2
# unittest's checks, by how many arguments come before the message.
_CHECKS_OF_ONE = re.compile(r"assert(True|False|IsNone|IsNotNone)")
_CHECKS_OF_TWO = re.compile(
    r"assert((Not|Count|Dict|List|Set|Tuple|Sequence|MultiLine|Greater|Less)?Equal"
    r"|Is|IsNot|(Not)?(In|IsInstance|Regex)|Greater|Less)"
)
# Calls whose arguments only describe a failure, so all of the arguments can be removed.
_ONLY_TAKES_A_MESSAGE = ("AssertionError", "fail", "pytest.fail", "self.fail", "self.subTest")
# A mock's checks, whose arguments are all those that the mock should have been given.
_CHECKS_OF_A_MOCK = re.compile(r"assert_(called|awaited|any)_\w+")


def anonymous_test(code: str, name: str, report: ReportText) -> tuple[str, str]:
    """Return code that holds only the test `name` (or `Class::name`), and that test's new name.

    Raises Rejection if the code does not parse, or has no such test.
    """
    module = parse_test_file("The file", code.encode(errors="replace"))
    tests = test_functions(module)
    if name not in tests:
        known = ", ".join(tests) or "none"
        raise Rejection("unknown_test", f"The file defines no test {name}. Its tests: {known}.")
    _remove_other_tests(module, tests[name], used=_names_in_use(module))
    for node in list(ast.walk(module)):
        _remove_prose(node)

    taken = set(re.findall(r"\w+", code))
    *classes, function = name.split("::")
    renamed = {each: _reserve_name("TestBehaviour", taken) for each in classes}
    renamed[function] = _reserve_name("test_behaviour", taken)
    for each in _names_that_do_not_matter(module):
        if each not in renamed and not report.has_word(each):
            renamed[each] = _reserve_name("value", taken)
    for node in ast.walk(module):
        if isinstance(node, ast.Name):
            node.id = renamed.get(node.id, node.id)
        elif isinstance(node, Function | ast.ClassDef):
            node.name = renamed.get(node.name, node.name)
    return ast.unparse(module) + "\n", "::".join(renamed[part] for part in name.split("::"))


def _names_in_use(module: ast.Module) -> set[str]:
    """Return the module's variable names, and its parameters, which may ask for fixtures."""
    parameters = {node.arg for node in ast.walk(module) if isinstance(node, ast.arg)}
    return names_in([module]) | parameters


def _remove_other_tests(scope: ast.Module | ast.ClassDef, kept: Function, used: set[str]) -> None:
    """Remove in place every test but `kept`, except those whose names are in `used`."""
    body: list[ast.stmt] = []
    for node in scope.body:
        is_unwanted = False
        if isinstance(node, ast.ClassDef) and test_functions(node):
            _remove_other_tests(node, kept, used)
            is_unwanted = not test_functions(node) and node.name not in used
        elif isinstance(node, Function) and node.name.startswith("test"):
            is_unwanted = node is not kept and node.name not in used
        if not is_unwanted:
            body.append(node)
    scope.body = body or [ast.Pass()]


def _remove_prose(node: ast.AST) -> None:
    """Remove the node's docstrings, or its message. Parsing has already lost the comments."""
    for field in ("body", "orelse", "finalbody"):
        block = getattr(node, field, None)
        if isinstance(block, list) and block:
            setattr(node, field, [each for each in block if not is_docstring(each)] or [ast.Pass()])
    if isinstance(node, ast.Assert):
        node.msg = None
    elif isinstance(node, ast.Call):
        _remove_message(node)


def _remove_message(call: ast.Call) -> None:
    """Remove the arguments of a check that only word its failure, and the ids of cases."""
    name = called_name(call)
    only_takes_a_message = dotted(call.func) in _ONLY_TAKES_A_MESSAGE
    if only_takes_a_message:
        call.args = []
    elif _CHECKS_OF_ONE.fullmatch(name):
        call.args = call.args[:1]
    elif _CHECKS_OF_TWO.fullmatch(name):
        call.args = call.args[:2]
    is_a_check = name.startswith("assert") and not _CHECKS_OF_A_MOCK.fullmatch(name)
    labels: tuple[str, ...] = ()
    if is_a_check or only_takes_a_message:
        labels = ("msg", "msg_prefix", "err_msg", "reason")
    elif name in ("param", "parametrize"):
        labels = ("id", "ids")
    call.keywords = [keyword for keyword in call.keywords if keyword.arg not in labels]


def _names_that_do_not_matter(module: ast.Module) -> list[str]:
    """Return the variables and helper functions that only this file's own code refers to."""
    nodes = list(ast.walk(module))
    variables = [node for node in nodes if isinstance(node, ast.Name)]
    read = {node.id for node in variables if isinstance(node.ctx, ast.Load)}
    defined = [node.id for node in variables if isinstance(node.ctx, ast.Store)]
    defined += [node.name for node in nodes if isinstance(node, Function)]
    # If the file never reads one of its top-level names, the runner may: `pytestmark`, for one.
    for_the_runner = {name for statement in module.body for name in bound(statement)} - read
    fixed = {*for_the_runner, *dir(builtins)}
    for node in nodes:
        fixed.update(_names_seen_from_outside(node))
    return [
        name
        for name in dict.fromkeys(defined)
        if name not in fixed and len(name) > _LONGEST_MEANINGLESS_NAME
    ]


def _names_seen_from_outside(node: ast.AST) -> Iterator[str]:
    """Yield the names that must not be renamed because of this node: those in strings, imports,
    attributes, parameters and so on, which renaming a variable would not update."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from re.findall(r"\w+", node.value)
    elif isinstance(node, Import):
        yield from origins(node)
    elif isinstance(node, ast.ClassDef):
        yield node.name
        for member in body_nodes(node):
            yield from bound(member)
    elif isinstance(node, ast.Attribute):
        yield node.attr
    elif isinstance(node, ast.arg | ast.keyword) and node.arg:
        yield node.arg
    elif isinstance(node, ast.Global | ast.Nonlocal):
        yield from node.names
    elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
        yield node.name


def _reserve_name(stem: str, taken: set[str]) -> str:
    """Return `stem`, or else `stem_2` and so on, and add it to `taken`."""
    name = unused_name(stem, taken)
    taken.add(name)
    return name
