"""Listing the functions of the patched source, and deciding which of them can be watched.

To *watch* a function is to record its arguments and result at each call, so that they can be
compared without and with the patch. Only public functions are watched, since a patch is free to
change private ones.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.parser import Parser
from failfirst.languages.python.running.probe.behaviour.source_hooks import (
    function_name,
    gives_its_result_at_once,
)
from failfirst.languages.python.syntax import Function
from failfirst.protocols import Kind
from failfirst.workspace.files import Changes

# These methods return details that no caller relies on, or run too often or at odd moments.
_NEVER_WATCHED = {
    *("__hash__", "__sizeof__", "__del__", "__getattribute__", "__getattr__", "__setattr__"),
    *("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__"),
    *("__deepcopy__", "__init_subclass__", "__set_name__", "__exit__"),
}


@dataclass(frozen=True)
class SourceFunction:
    """A function or method that is defined in the project's source."""

    file: str
    name: str
    """With the classes and functions around it, as in `Shape.area`."""
    node: Function
    is_nested: bool
    """Whether it is inside another function."""

    @property
    def is_method(self) -> bool:
        """Whether its first parameter is `self` or `cls`. Ask this only if it is not nested."""
        decorators = {ast.unparse(each) for each in self.node.decorator_list}
        return "." in self.name and "staticmethod" not in decorators

    @property
    def parameters(self) -> list[ast.arg]:
        """All of its parameters, with `*args` and `**kwargs` last."""
        arguments = self.node.args
        starred = filter(None, (arguments.vararg, arguments.kwarg))
        return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]

    @property
    def is_annotated(self) -> bool:
        """Whether it has any type annotation."""
        return bool(self.node.returns) or any(each.annotation for each in self.parameters)

    def annotation(self, parameter: str) -> str:
        """Return the source of a parameter's annotation, or an empty string."""
        for each in self.parameters:
            if each.arg == parameter.lstrip("*") and each.annotation:
                return ast.unparse(each.annotation)
        return ""

    def default(self, parameter: str) -> str | None:
        """Return the source of a parameter's default, or None. That of `*args` is `()`."""
        arguments = self.node.args
        positional = reversed([*arguments.posonlyargs, *arguments.args])
        pairs = [
            *zip(positional, reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        for each, default in pairs:
            if each.arg == parameter and default:
                return ast.unparse(default)
        stars = parameter.removesuffix(parameter.lstrip("*"))
        return {"*": "()", "**": "{}"}.get(stars)


def functions_in(
    file: str, node: ast.AST, scopes: tuple[str, ...] = (), *, is_nested: bool = False
) -> Iterator[SourceFunction]:
    """Yield every function under `node`, each before those that are inside it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield SourceFunction(file, function_name(list(scopes), child), child, is_nested)
            yield from functions_in(file, child, (*scopes, child.name), is_nested=True)
        elif isinstance(child, ast.ClassDef):
            yield from functions_in(file, child, (*scopes, child.name), is_nested=is_nested)
        elif not isinstance(child, ast.expr):
            yield from functions_in(file, child, scopes, is_nested=is_nested)


def is_private(name: str) -> bool:
    """Return True for `_name` and `__name`, but not for `__name__`."""
    return name.startswith("_") and not (name.startswith("__") and name.endswith("__"))


class PatchedSource:
    """Reads the source as the patch leaves it."""

    def __init__(self, files: PythonFiles, parser: Parser, changes: Changes) -> None:
        self._files = files
        self._parser = parser
        self._changes = changes
        self._functions: dict[str, list[SourceFunction]] = {}

    def tree(self, path: str) -> ast.Module | None:
        """Return a file's syntax tree, or None if it is missing or does not parse."""
        file = self._files.read_with(self._changes, path)
        return self._parser.parse(file.data) if file else None

    def text(self, path: str) -> str:
        """Return a file's text, or an empty string if it is missing."""
        file = self._files.read_with(self._changes, path)
        return file.data.decode(errors="replace") if file else ""

    def is_module(self, path: str) -> bool:
        """Return True for a file of the project's packages that is not a test."""
        is_in_checkout = not path.startswith(("/", "<")) and ".." not in PurePosixPath(path).parts
        return bool(is_in_checkout and self.module(path) and self._files.layout.is_source(path))

    def is_test_code(self, path: str) -> bool:
        """Return True for one of the project's test files or test helpers."""
        is_in_checkout = path in self._files.base.paths or path in self._changes
        return is_in_checkout and self._files.layout.kind(path) in (Kind.TEST, Kind.SUPPORT)

    def module(self, path: str) -> str | None:
        """Return the dotted name that imports a file, or None if it is in no package."""
        return self._files.packages.module(path)

    def functions(self, path: str) -> list[SourceFunction]:
        """Return every function in a file, each before those that are nested in it."""
        if path not in self._functions:
            tree = self.tree(path)
            self._functions[path] = list(functions_in(path, tree)) if tree else []
        return self._functions[path]

    def function_at(self, path: str, line: int) -> SourceFunction | None:
        """Return the innermost function that holds a line."""
        for function in reversed(self.functions(path)):
            if function.node.lineno <= line <= (function.node.end_lineno or 0):
                return function
        return None

    def can_be_watched(self, function: SourceFunction) -> bool:
        """Return True for a public function that is not nested, a generator or a coroutine."""
        node = function.node
        if function.is_nested or node.name in _NEVER_WATCHED:
            return False
        return gives_its_result_at_once(node) and self._is_public(function)

    def _is_public(self, function: SourceFunction) -> bool:
        """Return True if a public module offers the function, or a public package imports it."""
        names = function.name.split(".")
        if any(map(is_private, names)):
            return False
        module, tree = self.module(function.file) or "", self.tree(function.file)
        listed = _listed_names(tree) if tree else None
        is_listed = listed is None or names[0] in listed
        if is_listed and not any(map(is_private, module.split("."))):
            return True
        return names[0] in self._exported_names(module)

    def _exported_names(self, module: str) -> set[str]:
        """Return what the public packages around a module, and the top-level ones, import."""
        parts = module.split(".")
        packages = [parts[:length] for length in range(1, len(parts))]
        packages += [[name] for name in self._files.packages.names]
        names: set[str] = set()
        for package in packages:
            root = self._files.packages.names[package[0]]
            tree = self.tree(str(PurePosixPath(root, *package, "__init__.py")))
            if tree is None or any(map(is_private, package)):
                continue
            for node in ast.walk(tree):
                if isinstance(node, ast.ImportFrom):
                    names.update(alias.name for alias in node.names)
        return names


def _listed_names(tree: ast.Module) -> set[str] | None:
    """Return the strings in a module's `__all__`, or None if it has none."""
    found: set[str] | None = None
    for statement in tree.body:
        is_assignment = isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign)
        if is_assignment and ast.unparse(statement).startswith("__all__"):
            strings = (each for each in ast.walk(statement) if isinstance(each, ast.Constant))
            found = (found or set()) | {str(each.value) for each in strings}
    return found
