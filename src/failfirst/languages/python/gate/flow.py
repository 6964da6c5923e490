"""Whether the project can have a say in what a piece of a test does. In doubt, it can."""

import ast
import builtins
import re
import sys
import unittest
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from failfirst.languages.python import names
from failfirst.languages.python.gate.doubles import Doubles
from failfirst.languages.python.gate.place import Place
from failfirst.languages.python.names import IMPORTED, WORLD, Import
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
_READS_THE_WORLD = {"open", "eval", "exec", "__import__", "globals", "locals", "input", "super"}
_PYTEST_FIXTURES = {"tmp_path", "tmpdir", "monkeypatch", "mocker", "capsys", "capfd", "caplog"}


@dataclass(frozen=True, eq=False)
class _Unit:
    """A statement, a definition or a decorator that may give a name its value, or change it."""

    node: ast.AST
    binds: set[str]
    uses: set[str]
    is_other_test: bool = False


class Flow:
    def __init__(self, place: Place, packages: Sequence[str]) -> None:
        self._place, self._packages = place, packages
        self._stand_ins = Doubles(place).stand_ins()
        self._imports = _live_imports(place.module)
        local = {name for node in place.function.body for name in names.bound(node)}
        for name in local | names.parameters(place.function):
            self._imports.pop(name, None)
        self._builtins = set(dir(builtins)) - names.parameters(place.function)
        if "*" in self._imports:  # which may hide any of them
            self._builtins.clear()
        self._outer = [*self._module_units(), *self._class_units(), *self._decorator_units()]

    def is_constant(self, nodes: Sequence[ast.AST]) -> bool:
        """Whether nothing but the test's own text decides what these do, where the test failed."""
        reached = self._reach(nodes, [*self._earlier_units(), *self._outer])
        if _has_unseen_caller(reached):
            return False
        inert = {f".{n}" for n in dir(unittest.TestCase) if n.startswith(("assert", "fail", "sub"))}
        inert |= self._builtins - _READS_THE_WORLD
        return all(
            package in _COMPUTE_ONLY and package not in self._packages
            if (package := self._package(name))
            else name in inert
            for name in _free(reached)
        )

    def uses_project(self) -> bool:
        function, owner = self._place.function, self._place.owner
        implicit = [unit.node for unit in self._outer if _runs_unasked(unit.node)]
        header = [*owner.bases, *owner.decorator_list] if owner else []
        fixtures = [
            ast.Name(name, ast.Load()) for name in names.parameters(function) - {"self", "cls"}
        ]
        start = [*function.body, *function.decorator_list, *fixtures, *implicit, *header]
        reached = self._reach(start, self._outer)
        if any(self._runs_it_by_name(node) for unit in reached for node in ast.walk(unit.node)):
            return True
        is_mixin = owner is not None and not owner.bases
        tools = set() if "pytest" in self._packages else _PYTEST_FIXTURES
        for name in _free(reached) - tools - {WORLD, "self", "cls", "__file__"}:
            if package := self._package(name):
                if package in self._packages or not _is_standard(package):
                    return True
            elif is_mixin if name[0] == "." else name not in self._builtins:
                return True
        return False

    def reads_source(self, nodes: Sequence[ast.AST]) -> bool:
        """Whether these look at the text of the project's code, and so not at what it does."""
        reached = self._reach(nodes, list(self._earlier_units()))
        others = _free(reached) - self._builtins - {".assertIn", ".assertNotIn"}
        return any(
            names.dotted(call.func) in ("inspect.getsource", "getsource")
            and self._package(names.dotted(call.args[0]).partition(".")[0]) in self._packages
            and others <= names.used(call, {})
            for unit in reached
            for call in ast.walk(unit.node)
            if isinstance(call, ast.Call) and call.args
        )

    def _runs_it_by_name(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value.partition(".")[0] in self._packages
        first, dot, rest = names.dotted(node).partition(".")
        return bool(_RUNS_OTHER_CODE.search(self._imports.get(first, first) + dot + rest))

    def _package(self, name: str) -> str:
        origin = name.removeprefix(IMPORTED) if IMPORTED in name else self._imports.get(name, "")
        return origin and (origin.partition(".")[0] or ".")

    def _reach(self, nodes: Sequence[ast.AST], pool: Sequence[_Unit]) -> list[_Unit]:
        """The nodes, with every unit that binds their names or could change what those hold."""
        reached = [self._unit(node) for node in nodes]
        defined = {name for unit in (*reached, *pool) for name in unit.binds}
        functions = {n for unit in pool if isinstance(unit.node, Function) for n in unit.binds}
        while True:
            known = {name for unit in reached for name in unit.uses | unit.binds} & defined
            more = [
                unit
                for unit in pool
                if unit.binds & known
                or unit.uses & (known - functions if unit.is_other_test else known)
            ]
            if not more:
                return reached
            reached += more
            pool = list(set(pool).difference(more))

    def _unit(self, node: ast.AST, binds: set[str] | None = None) -> _Unit:
        is_test = isinstance(node, Function) and node.name.startswith("test")
        is_test |= isinstance(node, ast.ClassDef) and bool(test_functions(node))
        binds = names.bound(node) if binds is None else binds
        return _Unit(node, binds, names.used(node, self._stand_ins), is_test)

    def _module_units(self) -> Iterator[_Unit]:
        for node in self._place.module.body:
            if node not in (self._place.function, self._place.owner):
                if not isinstance(node, Import):
                    yield self._unit(node, names.bound(node) - self._imports.keys())

    def _class_units(self) -> Iterator[_Unit]:
        for node in self._place.owner.body if self._place.owner else ():
            if node is not self._place.function:
                binds = {"." + name.lstrip(".") for name in names.bound(node)}
                if isinstance(node, Function) and names.is_fixture(node):
                    binds.add(node.name)
                yield self._unit(node, binds)

    def _decorator_units(self) -> Iterator[_Unit]:
        for node in self._place.function.decorator_list:
            text = ast.unparse(node)
            cases = re.search(r"\bparametrize\(('[^']*'|\([^)]*\)|\[[^]]*\])", text)
            given = cases[1] if cases and "indirect" not in text else ""
            yield self._unit(node, set(re.findall(r"\w+", given)))

    def _earlier_units(self) -> Iterator[_Unit]:
        """A `with` around the failure is taken apart: not all that is in it bears on it."""
        body = self._place.function.body
        for step in (*self._place.around, self._place.statement):
            yield from map(self._unit, body[: body.index(step)])
            if step is self._place.statement:
                return
            if not isinstance(step, ast.With | ast.AsyncWith):
                yield self._unit(step)
                return
            for item in step.items:  # what a manager yields may record all that happens in it
                yield _Unit(item, names.bound(item), names.used(item, {}) | {WORLD})
            body = step.body


def _free(units: Sequence[_Unit]) -> set[str]:
    return {n for unit in units for n in unit.uses} - {n for unit in units for n in unit.binds}


def _has_unseen_caller(units: Sequence[_Unit]) -> bool:
    """A function that shares the test's state, and that nothing here calls, is called by name."""
    called = {name for unit in units for name in unit.uses}
    return any(
        isinstance(unit.node, Function) and not _runs_unasked(unit.node)
        for unit in units
        if not unit.is_other_test and not unit.binds & called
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


def _runs_unasked(node: ast.AST) -> bool:
    if isinstance(node, Function):
        autouse = any("autouse" in ast.unparse(decorator) for decorator in node.decorator_list)
        return autouse or "setup" in node.name.lower()
    return isinstance(node, ast.Expr) or "pytestmark" in names.bound(node)


def _is_standard(package: str) -> bool:
    return package in _TEST_TOOLS or (package in sys.stdlib_module_names and package != "test")
