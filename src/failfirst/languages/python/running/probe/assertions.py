"""Shows the values in a failed `assert`, for runners that do not rewrite it as pytest does.

This runs inside the test process. The values help the agent that is writing the test.

In a test file, `assert f(x) == y` is compiled as if it were:

    left, right, operator = f(x), y, "=="
    assert left == right
    del left, right, operator

Each part is evaluated once and in the same order, and the exception is the same. After a failure,
the values are still in the frame.

Only runs of named tests are rewritten, so a rewritten test must end exactly as the plain one does.
An `assert` for which that is in doubt stays as it is.
"""

import ast
import contextlib
import importlib.machinery
import os
import signal
from os import _exit, close, fork, pipe, read, waitpid, write  # bound now, as tests patch `os`
from types import CodeType, TracebackType
from typing import Any, Iterator, List, Optional, Union

from . import channel, selection

# No source code can spell these names, so they cannot clash with a test's own.
_LEFT, _RIGHT, _OPERATOR = "@left", "@right", "@operator"
_OPERATORS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_PLAIN_VALUES = (ast.Attribute, ast.Call, ast.Name, ast.Subscript)
_MAY_CATCH_A_FAILURE = (ast.With, ast.AsyncWith, ast.Try, getattr(ast, "TryStar", ast.Try))
_MAX_VALUE_CHARACTERS = 600
_SECONDS_TO_DESCRIBE = 5
# Runs that watch the code itself must see it as it is written.
_WATCHING_VARIABLES = ("FAILFIRST_TRACE", "FAILFIRST_RECORDING", "FAILFIRST_BEHAVIOUR")


def is_wanted() -> bool:
    """Whether to rewrite in this run. A whole suite would take too long to compile this way."""
    is_watched = any(variable in os.environ for variable in _WATCHING_VARIABLES)
    is_asked_for = "FAILFIRST_ASSERT_VALUES" in os.environ
    return __debug__ and is_asked_for and not is_watched and selection.runs_named_tests()


def compile_test_file(source: Union[str, bytes], file: str) -> CodeType:
    """Compile a module so that each `assert` in its functions keeps its values."""
    try:
        tree = ast.parse(source, file)
        _rewrite_blocks(tree, may_rewrite=False)
        return compile(tree, file, "exec", dont_inherit=True)
    except RecursionError:  # Python compiles deeper expressions from text than from a tree
        return compile(source, file, "exec", dont_inherit=True)


@contextlib.contextmanager
def rewriting_on_import(file: Optional[str]) -> Iterator[None]:
    """If `file` is imported within the block, rewrite it. No cached bytecode is written for it."""
    loader_class: Any = importlib.machinery.SourceFileLoader
    original = loader_class.get_code

    def get_code(loader: Any, name: str) -> Any:
        if channel.absolute(loader.path) == file:
            loader_class.get_code = original
            source = loader.get_data(loader.path)
            if b"assert " in source:
                return compile_test_file(source, loader.path)
        return original(loader, name)

    if file and is_wanted():
        loader_class.get_code = get_code
    try:
        yield
    finally:
        if loader_class.get_code is get_code:
            loader_class.get_code = original


def failed_statement(error: BaseException, traceback: Optional[TracebackType]) -> str:
    """Return the `assert` that raised `error` with its values, such as `assert 1 == 2`. Returns ""
    if the error came from anywhere else."""
    traceback = traceback or error.__traceback__
    if type(error) is not AssertionError or traceback is None:
        return ""
    while traceback.tb_next is not None:
        traceback = traceback.tb_next
    if _OPERATOR not in traceback.tb_frame.f_code.co_varnames:
        return ""
    variables = traceback.tb_frame.f_locals
    if _OPERATOR not in variables:
        return ""  # an `assert` that was not rewritten, in a function with one that was
    operator = variables[_OPERATOR]
    left = [_describe(variables[_LEFT])] if operator not in ("", "not") else []
    words = ["assert", *left, operator, _describe(variables[_RIGHT])]
    return " ".join(word for word in words if word)


def _describe(value: object) -> str:
    """Return `repr(value)`, taken in a copy of the process. It is the project's code, and could
    hang, crash, or change what later tests see."""
    unprintable = f"<{type(value).__name__} that cannot be printed>"
    reading_end, writing_end = pipe()
    try:
        child = fork()
        if child == 0:
            try:
                channel.mute()
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(_SECONDS_TO_DESCRIBE)
                text = repr(value)
                if len(text) > _MAX_VALUE_CHARACTERS:
                    text = text[:_MAX_VALUE_CHARACTERS] + "..."
                write(writing_end, text.encode("utf-8", "replace"))
            finally:
                _exit(0)
        waitpid(child, 0)  # the text is far smaller than a pipe, so the child never waits for us
        os.set_blocking(reading_end, False)
        return read(reading_end, 65536).decode("utf-8", "replace")
    except OSError:  # which includes finding nothing to read
        return unprintable
    finally:
        close(reading_end)
        close(writing_end)


def _rewrite_blocks(node: ast.AST, may_rewrite: bool) -> None:
    """Rewrite in place the `assert` statements below `node`, where that is safe."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        may_rewrite = True
    elif isinstance(node, ast.ClassDef):
        may_rewrite = False  # the variables would become attributes, as they would in a module
    elif isinstance(node, _MAY_CATCH_A_FAILURE):
        may_rewrite = False  # the test would go on, and the variables would keep the values alive
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = getattr(node, field, None)
        if not block:
            continue
        rewritten: List[ast.AST] = []
        for child in block:
            if may_rewrite and isinstance(child, ast.Assert) and child.msg is None:
                rewritten += _keeping_values(child, child.test)
            else:
                _rewrite_blocks(child, may_rewrite)
                rewritten.append(child)
        setattr(node, field, rewritten)


def _keeping_values(place: ast.Assert, test: ast.expr) -> List[ast.stmt]:
    """Return statements that assert `test`, at the line of `place`."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return [statement for part in test.values for statement in _keeping_values(place, part)]
    left, right = ast.Name(_LEFT, ast.Load()), ast.Name(_RIGHT, ast.Load())
    check: ast.expr
    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        values = [(_LEFT, test.left), (_RIGHT, test.comparators[0])]
        operator, check = _OPERATORS[type(test.ops[0])], ast.Compare(left, test.ops, [right])
    elif isinstance(test, _PLAIN_VALUES):
        values, operator, check = [(_RIGHT, test)], "", right
    elif (
        isinstance(test, ast.UnaryOp)
        and isinstance(test.op, ast.Not)
        and isinstance(test.operand, _PLAIN_VALUES)
    ):
        values, operator, check = [(_RIGHT, test.operand)], "not", ast.UnaryOp(ast.Not(), right)
    else:
        # Keeping the value of `a or b`, or of `a < b < c`, would ask twice whether a part is true.
        return [ast.copy_location(ast.Assert(test, None), place)]

    # Parsed, since the node for a constant differs between versions of Python.
    operator_text = ast.parse(repr(operator), mode="eval").body
    values.append((_OPERATOR, operator_text))
    # One assignment, so that no part of the test runs while any of the variables is set.
    targets = ast.Tuple([ast.Name(name, ast.Store()) for name, _ in values], ast.Store())
    parts = ast.Tuple([value for _, value in values], ast.Load())
    assign = ast.Assign([targets], parts)
    assertion = ast.Assert(check, None)
    delete = ast.Delete([ast.Name(name, ast.Del()) for name, _ in values])
    # The test's own expressions keep their lines.
    for new in (assign, parts, operator_text):
        ast.copy_location(new, place)
    for wholly_new in (targets, assertion, delete):
        for node in ast.walk(wholly_new):
            ast.copy_location(node, place)
    return [assign, assertion, delete]
