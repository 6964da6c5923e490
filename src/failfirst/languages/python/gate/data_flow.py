"""Whether the project can have a say in what a piece of a test does. In doubt, it can."""

import ast
import builtins
import re
import sys
import unittest
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from failfirst.languages.python import names
from failfirst.languages.python.gate.failure_site import FailureSite
from failfirst.languages.python.gate.mocks import Mocks
from failfirst.languages.python.names import IMPORTED, OUTSIDE_STATE, Import
from failfirst.languages.python.syntax import Function, test_functions

_TEST_TOOLS = {"pytest", "mock", "unittest"}
_COMPUTE_ONLY = {
    *("collections", "dataclasses", "fractions", "functools", "itertools", "math", "operator"),
    *("re", "statistics", "string", "textwrap", "typing", *_TEST_TOOLS),
}
_RUNS_OTHER_CODE = re.compile(
    r"\b(subprocess|importlib|runpy|doctest|pkgutil|__import__|exec|eval|importorskip"
    r"|system|popen|sys\.modules|create_subprocess_\w+|pytest\.main)\b"
)
_READS_OUTSIDE_STATE = {"open", "eval", "exec", "__import__", "globals", "locals", "input", "super"}
_PYTEST_FIXTURES = {"tmp_path", "tmpdir", "monkeypatch", "mocker", "capsys", "capfd", "caplog"}


@dataclass(frozen=True, eq=False)
class _CodePiece:
    """A statement, a definition or a decorator that may give a name its value, or change it."""

    node: ast.AST
    binds: set[str]
    uses: set[str]
    is_other_test: bool = False


class DataFlow:
    def __init__(self, site: FailureSite, packages: Sequence[str]) -> None:
        self._site, self._packages = site, packages
        self._mocked_calls = Mocks(site).mocked_calls()
        self._imports = _live_imports(site.module)
        local = {name for node in site.function.body for name in names.bound(node)}
        for name in local | names.parameters(site.function):
            self._imports.pop(name, None)
        self._builtins = set(dir(builtins)) - names.parameters(site.function)
        if "*" in self._imports:  # which may hide any of them
            self._builtins.clear()
        self._outer = [*self._module_pieces(), *self._class_pieces(), *self._decorator_pieces()]

    def is_constant(self, nodes: Sequence[ast.AST]) -> bool:
        """Whether nothing but the test's own text decides what these do, where the test failed."""
        reached = self._dependencies(nodes, [*self._earlier_pieces(), *self._outer])
        if _has_unseen_caller(reached):
            return False
        harmless = {
            f".{n}" for n in dir(unittest.TestCase) if n.startswith(("assert", "fail", "sub"))
        }
        harmless |= self._builtins - _READS_OUTSIDE_STATE
        for name in _unbound_names(reached):
            if package := self._package(name):
                if package not in _COMPUTE_ONLY or package in self._packages:
                    return False
            elif name not in harmless:
                return False
        return True

    def uses_project(self) -> bool:
        function, owner = self._site.function, self._site.owner
        implicit = [piece.node for piece in self._outer if _runs_implicitly(piece.node)]
        header = [*owner.bases, *owner.decorator_list] if owner else []
        fixtures = [
            ast.Name(name, ast.Load()) for name in names.parameters(function) - {"self", "cls"}
        ]
        start = [*function.body, *function.decorator_list, *fixtures, *implicit, *header]
        reached = self._dependencies(start, self._outer)
        if any(self._runs_it_by_name(node) for piece in reached for node in ast.walk(piece.node)):
            return True
        is_mixin = owner is not None and not owner.bases
        tools = set() if "pytest" in self._packages else _PYTEST_FIXTURES
        for name in _unbound_names(reached) - tools - {OUTSIDE_STATE, "self", "cls", "__file__"}:
            if package := self._package(name):
                if package in self._packages or not _is_standard(package):
                    return True
            elif name[0] == ".":
                if is_mixin:  # the class that it is mixed into may supply this attribute
                    return True
            elif name not in self._builtins:
                return True
        return False

    def reads_source(self, nodes: Sequence[ast.AST]) -> bool:
        """Whether these look at the text of the project's code, and so not at what it does."""
        reached = self._dependencies(nodes, list(self._earlier_pieces()))
        others = _unbound_names(reached) - self._builtins - {".assertIn", ".assertNotIn"}
        return any(
            names.dotted(call.func) in ("inspect.getsource", "getsource")
            and self._package(names.dotted(call.args[0]).partition(".")[0]) in self._packages
            and others <= names.used(call, {})
            for piece in reached
            for call in ast.walk(piece.node)
            if isinstance(call, ast.Call) and call.args
        )

    def _runs_it_by_name(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value.partition(".")[0] in self._packages
        first, dot, rest = names.dotted(node).partition(".")
        return bool(_RUNS_OTHER_CODE.search(self._imports.get(first, first) + dot + rest))

    def _package(self, name: str) -> str:
        origin = name.removeprefix(IMPORTED) if IMPORTED in name else self._imports.get(name, "")
        if not origin:
            return ""
        return origin.partition(".")[0] or "."

    def _dependencies(
        self, nodes: Sequence[ast.AST], pool: Sequence[_CodePiece]
    ) -> list[_CodePiece]:
        """The nodes, with every unit that binds their names or could change what those hold."""
        reached = [self._piece(node) for node in nodes]
        defined = {name for piece in (*reached, *pool) for name in piece.binds}
        functions = {n for piece in pool if isinstance(piece.node, Function) for n in piece.binds}
        while True:
            known = {name for piece in reached for name in piece.uses | piece.binds} & defined
            more = [
                piece
                for piece in pool
                if piece.binds & known
                or piece.uses & (known - functions if piece.is_other_test else known)
            ]
            if not more:
                return reached
            reached += more
            pool = list(set(pool).difference(more))

    def _piece(self, node: ast.AST, binds: set[str] | None = None) -> _CodePiece:
        is_test = isinstance(node, Function) and node.name.startswith("test")
        is_test |= isinstance(node, ast.ClassDef) and bool(test_functions(node))
        binds = names.bound(node) if binds is None else binds
        return _CodePiece(node, binds, names.used(node, self._mocked_calls), is_test)

    def _module_pieces(self) -> Iterator[_CodePiece]:
        for node in self._site.module.body:
            if node not in (self._site.function, self._site.owner):
                if not isinstance(node, Import):
                    yield self._piece(node, names.bound(node) - self._imports.keys())

    def _class_pieces(self) -> Iterator[_CodePiece]:
        for node in self._site.owner.body if self._site.owner else ():
            if node is not self._site.function:
                binds = {"." + name.lstrip(".") for name in names.bound(node)}
                if isinstance(node, Function) and names.is_fixture(node):
                    binds.add(node.name)
                yield self._piece(node, binds)

    def _decorator_pieces(self) -> Iterator[_CodePiece]:
        for node in self._site.function.decorator_list:
            text = ast.unparse(node)
            cases = re.search(r"\bparametrize\(('[^']*'|\([^)]*\)|\[[^]]*\])", text)
            given = cases[1] if cases and "indirect" not in text else ""
            yield self._piece(node, set(re.findall(r"\w+", given)))

    def _earlier_pieces(self) -> Iterator[_CodePiece]:
        """A `with` around the failure is taken apart: not all that is in it bears on it."""
        body = self._site.function.body
        for step in (*self._site.around, self._site.statement):
            yield from map(self._piece, body[: body.index(step)])
            if step is self._site.statement:
                return
            if not isinstance(step, ast.With | ast.AsyncWith):
                yield self._piece(step)
                return
            for item in step.items:  # what a manager yields may record all that happens in it
                yield _CodePiece(item, names.bound(item), names.used(item, {}) | {OUTSIDE_STATE})
            body = step.body


def _unbound_names(pieces: Sequence[_CodePiece]) -> set[str]:
    return {n for piece in pieces for n in piece.uses} - {
        n for piece in pieces for n in piece.binds
    }


def _has_unseen_caller(pieces: Sequence[_CodePiece]) -> bool:
    """A function that shares the test's state, and that nothing here calls, is called by name."""
    called = {name for piece in pieces for name in piece.uses}
    return any(
        isinstance(piece.node, Function) and not _runs_implicitly(piece.node)
        for piece in pieces
        if not piece.is_other_test and not piece.binds & called
    )


def _live_imports(module: ast.Module) -> dict[str, str]:
    """Less those that a later definition hides."""
    imports: dict[str, str] = {}
    for statement in module.body:
        if isinstance(statement, Function | ast.ClassDef) and not statement.decorator_list:
            if statement.name not in names.used(statement, {}):
                imports.pop(statement.name, None)
        for node in names.own_nodes(statement):
            if isinstance(node, Import):
                imports |= names.origins(node)
    return imports


def _runs_implicitly(node: ast.AST) -> bool:
    if isinstance(node, Function):
        autouse = any("autouse" in ast.unparse(decorator) for decorator in node.decorator_list)
        return autouse or "setup" in node.name.lower()
    return isinstance(node, ast.Expr) or "pytestmark" in names.bound(node)


def _is_standard(package: str) -> bool:
    return package in _TEST_TOOLS or (package in sys.stdlib_module_names and package != "test")
