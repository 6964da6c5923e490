"""Adds calls to `__failfirst__` to some source files as they are imported.

These calls, the *hooks*, let failfirst compare what the code does without and with a patch.

A statement can get a mark, which says that it has been reached:

    __failfirst__.mark(7)
    return total / count

The body of a function can be watched. Its arguments and result then pass through the hooks:

    def mean(values):
        with __failfirst__.call(3, ("values",), (values,)) as (values,):
            return __failfirst__.returns(sum(values) / len(values))

Unlike a wrapper, this leaves the signature, the stack and the line numbers as they were.
"""

import ast
import importlib.machinery
import os
from collections import Counter
from typing import Any, Dict, List

HOOKS = "__failfirst__"


def install(files: Dict[str, Dict[str, Any]]) -> None:
    """Patch Python's loader to add the hooks to these files when they are imported.

    `files` has three tables for each absolute path. `marks` gives the number of each marked
    statement by its place ("12:0" is the first statement of line 12). `entries` gives the marks at
    the start of functions, and `watched` the numbers of the watched functions, both by name.
    """
    loader: Any = importlib.machinery.SourceFileLoader
    get_plain_code = loader.get_code

    def get_code(self: Any, name: str) -> Any:
        path = self.get_filename(name)
        hooks = files.get(os.path.abspath(path))
        if hooks is None:
            return get_plain_code(self, name)
        tree = instrumented(ast.parse(self.get_data(path), path), hooks)
        return compile(tree, path, "exec", dont_inherit=True)

    loader.get_code = get_code


def instrumented(tree: ast.Module, hooks: Dict[str, Any]) -> Any:
    """Return the tree with the hooks added. `hooks` is one file's entry, as for `install`."""
    return ast.fix_missing_locations(_Instrumenter(hooks).visit(tree))


def function_name(scopes: List[str], node: Any) -> str:
    """Return a name such as `Shape.area`, or `Shape.area.setter` for a property's setter."""
    accessors = [
        decorator.attr
        for decorator in node.decorator_list
        if isinstance(decorator, ast.Attribute) and decorator.attr in ("setter", "deleter")
    ]
    return ".".join([*scopes, node.name, *accessors])


def gives_its_result_at_once(function: Any) -> bool:
    """Return False for a generator or a coroutine, which cannot be watched."""
    yields = any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(function))
    return isinstance(function, ast.FunctionDef) and not yields


def parameter_names(node: Any) -> List[str]:
    """Return a function's parameters in order, with their stars."""
    arguments = node.args
    names = [each.arg for each in getattr(arguments, "posonlyargs", []) + arguments.args]
    if arguments.vararg:
        names.append("*" + arguments.vararg.arg)
    names += [each.arg for each in arguments.kwonlyargs]
    if arguments.kwarg:
        names.append("**" + arguments.kwarg.arg)
    return names


class _Instrumenter(ast.NodeTransformer):
    """Adds the hooks to one module's syntax tree."""

    def __init__(self, hooks: Dict[str, Any]) -> None:
        self._marks: Dict[str, int] = hooks["marks"]
        self._statements_in_line: Dict[int, int] = Counter()
        self._entries: Dict[str, int] = hooks["entries"]
        self._watched: Dict[str, int] = hooks["watched"]
        self._scopes: List[str] = []
        self._is_in_watched_function = False

    def visit(self, node: Any) -> Any:
        """Return a statement, with a mark before it if it has one, and its `return` value
        hooked."""
        if isinstance(node, ast.expr):
            return node
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            return self._function(node)
        if isinstance(node, ast.ClassDef):
            return self._scope(node, is_watched=False)
        mark = None
        if isinstance(node, ast.stmt):
            mark = self._marks.get(f"{node.lineno}:{self._statements_in_line[node.lineno]}")
            self._statements_in_line[node.lineno] += 1
        self.generic_visit(node)
        if isinstance(node, ast.Return) and node.value and self._is_in_watched_function:
            call = _statement(f"{HOOKS}.returns()", node).value
            call.args.append(node.value)
            node.value = call
        return node if mark is None else [_statement(f"{HOOKS}.mark({mark})", node), node]

    def _scope(self, node: Any, is_watched: bool) -> Any:
        """Visit the body of a class or function."""
        outer, self._is_in_watched_function = self._is_in_watched_function, is_watched
        self._scopes.append(node.name)
        self.generic_visit(node)
        self._scopes.pop()
        self._is_in_watched_function = outer
        return node

    def _function(self, node: Any) -> Any:
        """Add a function's entry mark and, if it is watched, the block around its body."""
        name = function_name(self._scopes, node)
        number = self._watched.get(name) if gives_its_result_at_once(node) else None
        start = 0 if ast.get_docstring(node, clean=False) is None else 1
        self._scope(node, is_watched=number is not None)
        docstring, body = node.body[:start], node.body[start:]
        if name in self._entries:
            body.insert(0, _statement(f"{HOOKS}.mark({self._entries[name]})", node))
        if number is not None and body:
            block = _watching_block(number, node)
            block.body = body
            body = [block]
        node.body = docstring + body
        return node


def _watching_block(number: int, function: Any) -> Any:
    """Return an empty `with __failfirst__.call(...)` block for a function's parameters."""
    names = tuple(parameter_names(function))
    variables = "".join(name.lstrip("*") + "," for name in names)
    target = f" as ({variables})" if names else ""
    source = f"with {HOOKS}.call({number}, {names!r}, ({variables})){target}: pass"
    return _statement(source, function)


def _statement(source: str, at: Any) -> Any:
    """Parse one statement, and give all of it the position of the node `at`."""
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        for attribute in node._attributes:
            setattr(node, attribute, at.lineno if attribute.endswith("lineno") else 0)
    return statement
