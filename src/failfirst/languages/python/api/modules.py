"""Reading one module for the public API comparison, without running it.

The griffe library gives a `model` of the module's definitions. This file adds facts that griffe
does not keep, such as whether a name is assigned twice or only under an `if`.

Only `griffe.visit` is used, on text that is handed to it. griffe's loader would read other files,
and it imports the modules that it cannot parse.
"""

import ast
import functools
import importlib.util
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import griffe

from failfirst.languages.python import syntax
from failfirst.languages.python.names import dotted, origins

_MUTATING_METHODS = {
    *("add", "append", "clear", "discard", "extend", "insert", "pop", "remove", "reverse"),
    *("setdefault", "sort", "update"),
}
_NOT_A_NEW_DEFINITION = ("overload", ".setter", ".getter", ".deleter")
_BINDS_ANY_NAME = {"exec", "globals", "sys.modules"}


@dataclass(frozen=True)
class Bindings:
    """How the body of a module or class binds its names."""

    counts: Counter[str]
    """How often each name is bound or deleted, in any branch."""
    always: frozenset[str]
    """The names bound outside any `if`, `try` or loop, and never deleted."""

    def is_certain(self, name: str) -> bool:
        """Whether the name has one definition, so that griffe's is the one that Python uses."""
        return name in self.always and self.counts[name] == 1


class ModuleSource:
    """One module: its path, its syntax tree and griffe's model of it."""

    def __init__(self, path: str, tree: ast.Module, model: griffe.Module) -> None:
        self.path = path
        self.tree = tree
        self.model = model
        self.bindings_of = functools.cache(_bindings)
        self.stored_attributes = functools.cache(self._stored_attributes)

    @property
    def bindings(self) -> Bindings:
        """How the module's top level binds its names."""
        return self.bindings_of(self.tree)

    def node_of(self, definition: griffe.Object) -> ast.AST:
        """Return the syntax of one of this module's classes or functions."""
        return self._definitions[definition.name, definition.endlineno]

    @functools.cached_property
    def _definitions(self) -> dict[tuple[str, int | None], ast.AST]:
        """The node of each class and function, by its name and last line."""
        nodes = _outside_functions(self.tree)
        kinds = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
        return {(node.name, node.end_lineno): node for node in nodes if isinstance(node, kinds)}

    @functools.cached_property
    def _nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @functools.cached_property
    def outside_classes(self) -> list[ast.AST]:
        """Every node that is not part of a top-level class."""
        statements = (node for node in self.tree.body if not isinstance(node, ast.ClassDef))
        return [node for statement in statements for node in ast.walk(statement)]

    def sets_attributes_of(self, class_name: str) -> bool:
        """Whether the module calls `setattr` on import, or on what may be this class."""
        if any(dotted(node) == "setattr" for node in _outside_functions(self.tree)):
            return True
        calls = (node for node in self.outside_classes if isinstance(node, ast.Call))
        targets = (call.args[0] for call in calls if call.args and dotted(call.func) == "setattr")
        return any(dotted(target) in (class_name, "cls", "klass") for target in targets)

    def _stored_attributes(self, class_node: ast.AST) -> set[str]:
        """Return each `x` of `something.x = ...` in a class, or in code outside all classes."""
        nodes = [*ast.walk(class_node), *self.outside_classes]
        attributes = (node for node in nodes if isinstance(node, ast.Attribute))
        return {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}

    @functools.cached_property
    def star_imports(self) -> list[str]:
        """The modules of `from module import *`. griffe names such a member `module/*`."""
        members = self.model.members.values()
        aliases = [member for member in members if isinstance(member, griffe.Alias)]
        return [alias.target_path for alias in aliases if alias.name.endswith("*")]

    @functools.cached_property
    def listed_names(self) -> set[str] | None:
        """The names spelled out in `__all__`, or None if there is no `__all__`."""
        if self.model.exports is None:
            return None
        return {name for name in self.model.exports if isinstance(name, str)}

    @functools.cached_property
    def lists_every_name(self) -> bool:
        """Whether `__all__` is one plain list, with nothing computed or added to it later."""
        if not self.bindings.is_certain("__all__") or "__all__" in self.mutated_names:
            return False
        value = expression(getattr(self.model.members.get("__all__"), "value", None))
        if not isinstance(value, ast.List | ast.Tuple):
            return False
        return all(isinstance(item, ast.Constant) for item in value.elts)

    @functools.cached_property
    def used_names(self) -> set[str]:
        """Every variable name that appears in the module."""
        return {node.id for node in self._nodes if isinstance(node, ast.Name)}

    @functools.cached_property
    def global_names(self) -> set[str]:
        """The names that a function declares `global`, and so may bind."""
        statements = (node for node in self._nodes if isinstance(node, ast.Global))
        return {name for statement in statements for name in statement.names}

    @functools.cached_property
    def mutated_names(self) -> set[str]:
        """Each `x` for which the module has something like `x.append(1)` or `a.x[key] = 1`."""
        targets = []
        for node in self._nodes:
            is_method = isinstance(node, ast.Attribute) and node.attr in _MUTATING_METHODS
            is_item = isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load)
            if isinstance(node, ast.Attribute | ast.Subscript) and (is_method or is_item):
                targets.append(node.value)
        return {dotted(target).rpartition(".")[2] for target in targets}

    @functools.cached_property
    def may_have_any_name(self) -> bool:
        """Whether the module makes names as it runs, with `__getattr__` or `globals()`, say."""
        if "__getattr__" in self.bindings.counts:
            return True
        if any(dotted(node) in _BINDS_ANY_NAME for node in self._nodes):
            return True
        on_import = _outside_functions(self.tree)
        return any(dotted(node) in ("locals", "vars") for node in on_import)


def read_module(name: str, path: str, data: bytes) -> ModuleSource | None:
    """Return the module with this dotted name and content, or None if it does not parse."""
    tree = syntax.parse(data)
    if tree is None:
        return None
    # griffe resolves relative imports by walking up the parents, which can be empty.
    *package_names, own_name = name.split(".")
    parent = None
    for package in package_names:
        parent = griffe.Module(package, filepath=Path("__init__.py"), parent=parent)
    try:
        with warnings.catch_warnings(action="ignore"), griffe.logger.disable():
            code = importlib.util.decode_source(data)
            no_extensions = griffe.Extensions()
            model = griffe.visit(
                own_name, Path(path), code, extensions=no_extensions, parent=parent
            )
    except Exception:  # griffe raises all sorts on unusual code, such as a class in an `__init__`
        return None
    return ModuleSource(path, tree, model)


def expression(value: str | griffe.Expr | None) -> ast.expr | None:
    """Turn one of griffe's expressions back into syntax."""
    tree = None if value is None else syntax.parse(f"({value})")
    if tree and isinstance(tree.body[0], ast.Expr):
        return tree.body[0].value
    return None


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes that run on import. A function is yielded, but nothing in it."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, syntax.Function | ast.Lambda):
            yield from _outside_functions(child)


def _bindings(scope: ast.AST) -> Bindings:
    """Count how a module's or class's body binds each name.

    griffe's model is not enough: it misses `a, b = ...`, `+=` and `del`, and keeps just one branch
    of an `if`.
    """
    counts: Counter[str] = Counter()
    always: set[str] = set()
    for statement in getattr(scope, "body", []):
        names = list(_bound_names(statement))
        counts.update(names)
        has_branches = hasattr(statement, "orelse") or isinstance(statement, ast.With | ast.Match)
        if isinstance(statement, ast.Delete):
            always.difference_update(names)
        elif not has_branches:
            always.update(names)
    return Bindings(counts, frozenset(always))


def _bound_names(node: ast.AST) -> Iterator[str]:
    """Yield the names that a statement binds or deletes. An overload or a setter binds none."""
    if isinstance(node, syntax.Function | ast.ClassDef):
        decorators = map(dotted, node.decorator_list)
        if not any(decorator.endswith(_NOT_A_NEW_DEFINITION) for decorator in decorators):
            yield node.name
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from origins(node)
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.AnnAssign) and node.value is None:
        return
    elif not isinstance(node, ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound_names(child)
