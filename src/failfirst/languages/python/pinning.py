"""Adding a test to the project that keeps an old behaviour, for `failfirst pin`.

`failfirst review` finds *differences*: calls whose result a patch changes. Each may have a
*reproduction*: a test function that expects the old result. This file inserts that function after
the test that it came from, with the same indentation, encoding and line endings, or else puts it in
a new file.
"""

import ast
import contextlib
import io
import re
import tokenize
from dataclasses import dataclass
from pathlib import PurePosixPath

from failfirst.judge.bundle import Rejection
from failfirst.judge.outcomes import file_of
from failfirst.languages.python.definitions import find_function
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.layout import defines_tests
from failfirst.languages.python.related import RelatedTests
from failfirst.languages.python.syntax import Function, parse, parse_test_file, unused_name
from failfirst.runs.review_record import Difference, DifferenceTest
from failfirst.workspace.files import LINK, File

_INDENT = "    "
# The runners that collect a test function which is not in a TestCase class.
_RUN_PLAIN_FUNCTIONS = ("pytest", "sympy")


@dataclass(frozen=True)
class PlacedTest:
    """A test file with one more test in it."""

    path: str
    file: File
    node: str
    """The id of the new test."""


def place_test(files: PythonFiles, runner: str, difference: Difference) -> PlacedTest:
    """Return a test file with the difference's reproduction added, or raise Rejection.

    `files.base` is the project without the patch, and `runner` is the test runner's name.
    """
    reproduction = difference.reproduction
    assert reproduction is not None
    if reproduction.beside:
        # `read` gives only the base's own files, whatever path a stored run names.
        return place_beside(files.base.read(file_of(reproduction.beside)), reproduction)
    return _in_new_file(files, runner, reproduction, difference.file)


def place_beside(file: File | None, reproduction: DifferenceTest) -> PlacedTest:
    """Return `file` with the reproduction inserted after the test that `reproduction.beside` names.
    Raises Rejection if that test is not there."""
    path, _, inner = reproduction.beside.partition("::")
    if file is None or file.mode == LINK or not path.endswith(".py"):
        raise Rejection("unknown_test", f"The checkout has no Python test file {path}.")
    module = parse_test_file(path, file.data)
    *classes, neighbour = inner.partition("[")[0].split("::")
    lines = file.data.splitlines(keepends=True)
    previous = _statement_to_follow(module, classes, neighbour, lines)
    if previous is None:
        raise Rejection("unknown_test", f"{path} does not define {inner}.")

    taken = {node.name for node in ast.walk(module) if isinstance(node, Function)}
    name = unused_name(reproduction.name, taken)
    margin = _margin(lines, previous)
    code = _indented(_function_code(reproduction, name), margin, _indent_unit(module, lines))
    blank_lines = "\n" if margin else "\n\n"
    ending = b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
    encoding = tokenize.detect_encoding(io.BytesIO(file.data).readline)[0].removesuffix("-sig")
    addition = (blank_lines + code).encode(encoding, "backslashreplace").replace(b"\n", ending)

    end = previous.end_lineno or previous.lineno
    inner_comment = re.compile(re.escape(margin.encode()) + rb"[ \t]+#")
    while end < len(lines) and inner_comment.match(lines[end]):
        end += 1
    if not lines[end - 1].endswith((b"\n", b"\r")):
        lines[end - 1] += ending
    data = b"".join([*lines[:end], addition, *lines[end:]])
    return PlacedTest(path, File(data, file.mode), "::".join([path, *classes, name]))


def _in_new_file(
    files: PythonFiles, runner: str, reproduction: DifferenceTest, source_path: str
) -> PlacedTest:
    """Put a test that needs no other in a file of its own, beside the most closely related one."""
    ranked = RelatedTests(files).ranked(reproduction.code, [source_path])
    related = next((path for path in ranked if defines_tests(files.base.text(path))), None)
    folder = PurePosixPath(related).parent if related else PurePosixPath(files.folder, "tests")
    # pytest refuses two test files of one name in folders that are not packages.
    stem = unused_name("test_public_api", {PurePosixPath(path).stem for path in files.base.paths})
    path, name = str(folder / f"{stem}.py"), reproduction.name
    code, node = _function_code(reproduction, name), f"{path}::{name}"
    if runner not in _RUN_PLAIN_FUNCTIONS:
        method = _indented(code.replace(f"{name}()", f"{name}(self)", 1), _INDENT, _INDENT)
        code = f"import unittest\n\n\nclass PublicApiTests(unittest.TestCase):\n{method}"
        node = f"{path}::PublicApiTests::{name}"
    if related and "\r\n" in files.base.text(related):
        code = code.replace("\n", "\r\n")
    return PlacedTest(path, File(code.encode()), node)


def _function_code(reproduction: DifferenceTest, name: str) -> str:
    """Return the reproduction's code with its function renamed to `name`.

    The code comes from a stored run and is not trusted, so this raises Rejection unless it is
    exactly one function.
    """
    module = parse(reproduction.code)
    body = module.body if module else []
    if len(body) != 1 or not isinstance(body[0], Function) or body[0].name != reproduction.name:
        raise Rejection("syntax_error", "The run's code for the test is not one function.")
    code = re.sub(r"\r\n?", "\n", reproduction.code).strip("\n") + "\n"
    header = rf"(?m)^((?:async )?def ){re.escape(reproduction.name)}\b"
    return re.sub(header, rf"\g<1>{name}", code, count=1)


def _statement_to_follow(
    module: ast.Module, classes: list[str], test: str, lines: list[bytes]
) -> ast.stmt | None:
    """Return the test, or the last statement of a class that only inherits it."""
    scope: ast.Module | ast.ClassDef = module
    for name in classes:
        found = [n for n in scope.body if isinstance(n, ast.ClassDef) and n.name == name]
        if not found:
            return None
        scope = found[-1]
    own = [node for node in scope.body if isinstance(node, Function) and node.name == test]
    if own:
        return own[-1]
    if not classes:
        return None
    last = scope.body[-1]
    if len(_margin(lines, last)) != last.col_offset:  # `class Child(Base): pass` has no room
        return find_function("::".join([*classes, test]), module)
    return last


def _margin(lines: list[bytes], statement: ast.stmt) -> str:
    """Return the spaces and tabs at the start of a statement's first line."""
    line = lines[statement.lineno - 1]
    return line.removesuffix(line.lstrip(b" \t")).decode()


def _indent_unit(module: ast.Module, lines: list[bytes]) -> str:
    """Return what the file indents by, such as a tab or two spaces."""
    for node in module.body:
        if isinstance(node, Function | ast.ClassDef) and (unit := _margin(lines, node.body[0])):
            return unit
    return _INDENT


def _indented(code: str, margin: str, unit: str) -> str:
    """Indent code that uses four spaces a level. The inside of a string stays as it is."""
    inside_strings: set[int] = set()
    with contextlib.suppress(tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            inside_strings.update(range(token.start[0] + 1, token.end[0] + 1))
    lines = []
    for number, line in enumerate(code.split("\n"), 1):
        text = line.lstrip(" ")
        if number in inside_strings or not text:
            lines.append(line)
        else:
            levels, spaces = divmod(len(line) - len(text), len(_INDENT))
            lines.append(margin + unit * levels + " " * spaces + text)
    return "\n".join(lines)
