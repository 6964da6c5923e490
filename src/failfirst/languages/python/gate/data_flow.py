"""Deciding whether an expression in a test depends on the project's code.

The gate, which accepts or rejects a newly written test, uses this to reject a test that would fail
whatever the project did. Starting from the expression, it follows names back to every statement of
the file that could set or change them. When unsure, it says that the project is involved.
"""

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
# Libraries whose results depend only on what they are given, and so not on the project.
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
    """Follows the names in one test.

    `site` is the statement at which the test failed, with its function, class (`owner`) and module.
    `packages` are the names of the project's top-level packages.
    """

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
        """Return True if, where the test failed, `nodes` depend only on the test file's own code
        and on libraries that just compute, such as `math`."""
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
        """Return True if the test, its fixtures or its set-up may run any of the project's code."""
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
        """Return True if `nodes` only check the text of the project's code, from `getsource`."""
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
        """Return True for a string that names the project, or a use of `subprocess` or its like."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value.partition(".")[0] in self._packages
        first, dot, rest = names.dotted(node).partition(".")
        return bool(_RUNS_OTHER_CODE.search(self._imports.get(first, first) + dot + rest))

    def _package(self, name: str) -> str:
        """Return the top-level package that a name is imported from.

        That is "." for a relative import, and empty for a name that is not imported.
        """
        origin = name.removeprefix(IMPORTED) if IMPORTED in name else self._imports.get(name, "")
        if not origin:
            return ""
        return origin.partition(".")[0] or "."

    def _dependencies(
        self, nodes: Sequence[ast.AST], pool: Sequence[_CodePiece]
    ) -> list[_CodePiece]:
        """Return `nodes`, and each piece in `pool` that sets or could change a name that they
        depend on, directly or through other pieces."""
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
        """Return a node with the names that it binds and uses. `binds` overrides the first."""
        is_test = isinstance(node, Function) and node.name.startswith("test")
        is_test |= isinstance(node, ast.ClassDef) and bool(test_functions(node))
        binds = names.bound(node) if binds is None else binds
        return _CodePiece(node, binds, names.used(node, self._mocked_calls), is_test)

    def _module_pieces(self) -> Iterator[_CodePiece]:
        """Yield the file's top-level statements, other than imports and the test or its class."""
        for node in self._site.module.body:
            if node not in (self._site.function, self._site.owner):
                if not isinstance(node, Import):
                    yield self._piece(node, names.bound(node) - self._imports.keys())

    def _class_pieces(self) -> Iterator[_CodePiece]:
        """Yield the other members of the test's class. Each binds `.name`, as `self.name` does."""
        for node in self._site.owner.body if self._site.owner else ():
            if node is not self._site.function:
                binds = {"." + name.lstrip(".") for name in names.bound(node)}
                if isinstance(node, Function) and names.is_fixture(node):
                    binds.add(node.name)
                yield self._piece(node, binds)

    def _decorator_pieces(self) -> Iterator[_CodePiece]:
        """Yield the test's decorators. A `parametrize` binds the parameters that it names."""
        for node in self._site.function.decorator_list:
            text = ast.unparse(node)
            cases = re.search(r"\bparametrize\(('[^']*'|\([^)]*\)|\[[^]]*\])", text)
            given = cases[1] if cases and "indirect" not in text else ""
            yield self._piece(node, set(re.findall(r"\w+", given)))

    def _earlier_pieces(self) -> Iterator[_CodePiece]:
        """Yield the test's statements that can have run before the failing one.

        A `with` block around the failure is split into its statements, since not all of them matter
        to it.
        """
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
    """Return the names that the pieces use and that none of them binds."""
    return {n for piece in pieces for n in piece.uses} - {
        n for piece in pieces for n in piece.binds
    }


def _has_unseen_caller(pieces: Sequence[_CodePiece]) -> bool:
    """Return True if one of the pieces is a function that none of them calls.

    Other code may then call it by its name, and change the state that it shares with the test.
    """
    called = {name for piece in pieces for name in piece.uses}
    return any(
        isinstance(piece.node, Function) and not _runs_implicitly(piece.node)
        for piece in pieces
        if not piece.is_other_test and not piece.binds & called
    )


def _live_imports(module: ast.Module) -> dict[str, str]:
    """Return what the module's imports bind, without the names that a later definition replaces."""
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
    """Return True for code that runs although no test names it, such as `setUp` or an autouse
    fixture."""
    if isinstance(node, Function):
        autouse = any("autouse" in ast.unparse(decorator) for decorator in node.decorator_list)
        return autouse or "setup" in node.name.lower()
    return isinstance(node, ast.Expr) or "pytestmark" in names.bound(node)


def _is_standard(package: str) -> bool:
    """Return True for a package of the standard library, and for pytest and mock."""
    return package in _TEST_TOOLS or (package in sys.stdlib_module_names and package != "test")
