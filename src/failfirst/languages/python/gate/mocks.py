"""Finding what a test replaces with mocks, and which of its calls therefore reach only a mock.

A test that mocks the function under test, and then calls it, checks nothing of the project. The
gate, which accepts or rejects a newly written test, uses this to notice that.
"""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from failfirst.languages.python.gate.failure_site import FailureSite
from failfirst.languages.python.names import (
    Import,
    MockedCalls,
    body_nodes,
    dotted,
    origins,
    parameters,
)
from failfirst.languages.python.syntax import Function, called_name

# A target in the test's own module, whose last part is the name that the test calls:
# `f'{__name__}.send'`, `__name__ + '.send'` or `tests.test_mail.send`. The first two are matched as
# source code, with their closing quote. Any module named `test_...` is taken to be the test's own.
_THIS_MODULE = re.compile(r"(?:.*__name__.*|(?:\w+\.)*test_\w+)\.(\w+)'?")


@dataclass(frozen=True)
class _Mock:
    """One replacement, in force after line `after` and up to line `until`.

    `target` is the dotted name of what is replaced. `result_parts` are the expressions that decide
    what the mock returns. `alias` is the `m` of `with patch(...) as m`.
    """

    target: str
    result_parts: Sequence[ast.AST]
    after: int
    until: float = math.inf
    alias: str = ""


class Mocks:
    """The mocks that a test sets up, in its own body or in its fixtures and `setUp`."""

    def __init__(self, site: FailureSite) -> None:
        self._function = site.function
        nodes = [*body_nodes(site.module), *body_nodes(site.function)]
        self._imports = {
            k: v for n in nodes if isinstance(n, Import) for k, v in origins(n).items()
        }
        self._mocks = list(self._made_in(site.function))
        wanted = {"setUp", "setup_method", *parameters(site.function)}
        for node in (*site.module.body, *(site.owner.body if site.owner else ())):
            if isinstance(node, Function) and node.name in wanted:
                yields = [n.lineno for n in body_nodes(node) if isinstance(n, ast.Yield)]
                # The test runs at the fixture's `yield`, or else after its last line.
                test_runs_at = min(yields, default=math.inf)
                for mock in self._made_in(node):
                    if mock.after < test_runs_at <= mock.until:
                        self._mocks.append(replace(mock, after=0, until=math.inf))

    def replace_part_of(self, packages: Sequence[str]) -> bool:
        """Return True if any mock replaces something in one of these packages."""
        return any(mock.target.partition(".")[0] in packages for mock in self._mocks)

    def mocked_calls(self) -> MockedCalls:
        """Return each of the test's calls that goes to a mock, with what decides its result."""
        found: dict[ast.AST, list[ast.AST]] = {}
        for call in body_nodes(self._function):
            if isinstance(call, ast.Call):
                for mock in self._mocks:
                    if mock.after < call.lineno <= mock.until and self._reaches(call, mock):
                        found.setdefault(call, [*call.args, *call.keywords]).extend(
                            mock.result_parts
                        )
        return found

    def _reaches(self, call: ast.Call, mock: _Mock) -> bool:
        """Return True if the function that `call` calls is the one that `mock` replaces."""
        if isinstance(call.func, ast.Attribute):
            owners = {self._resolved(owner) for owner in self._instance_or_class(call.func.value)}
            return mock.target in {f"{owner}.{call.func.attr}" for owner in owners}
        # A name that was imported before the patch is still the real thing.
        imports = (n for n in body_nodes(self._function) if isinstance(n, Import))
        late = {name for n in imports if n.lineno > mock.after for name in origins(n)}
        name = dotted(call.func)
        meaning = self._imports[name] if name in late else name
        return bool(name) and meaning in (mock.target, mock.alias)

    def _instance_or_class(self, receiver: ast.expr) -> list[ast.expr]:
        """Return `x` from `x.method()`, and also `Class` if `x` was made by `Class(...)`."""
        assignments = (n for n in body_nodes(self._function) if isinstance(n, ast.Assign))
        name = dotted(receiver)
        values = [n.value for n in assignments if name and name in map(dotted, n.targets)]
        return [receiver, *(v.func for v in (receiver, *values) if isinstance(v, ast.Call))]

    def _made_in(self, function: Function) -> Iterator[_Mock]:
        """Yield the mocks that a function makes, by decorator, `with`, call or assignment."""
        nodes = list(body_nodes(function))
        assignments = [(dotted(n.targets[0]), n) for n in nodes if isinstance(n, ast.Assign)]
        results = [n.value for to, n in assignments if to.endswith(("return_value", "side_effect"))]
        for decorator in function.decorator_list:
            if mock := self._patch(decorator, results):
                yield mock
        # Which mock such a call ends is not worked out, so none that a plain statement made counts.
        undoes_a_mock = any(called_name(node) in ("undo", "stop", "reload") for node in nodes)
        for node in nodes:
            if isinstance(node, ast.With):
                for item in node.items:
                    if mock := self._patch(item.context_expr, results):
                        alias = dotted(item.optional_vars) if item.optional_vars else ""
                        yield replace(mock, until=node.end_lineno or 0, alias=alias)
            elif isinstance(node, ast.Expr) and not undoes_a_mock:
                if mock := self._patch(node.value, results):
                    yield mock
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Attribute):
                yield _Mock(self._resolved(node.targets[0]), [node.value, *results], node.lineno)

    def _patch(self, call: ast.expr, results: Sequence[ast.AST]) -> _Mock | None:
        """Return the mock that a call of `patch`, `patch.object` or `setattr` makes, or None.

        `results` are the values that the function assigns to any `return_value` or `side_effect`.
        """
        if not isinstance(call, ast.Call) or not call.args:
            return None
        if not re.search(r"\b(patch|patch\.object|setattr)$", dotted(call.func)):
            return None
        first, *rest = call.args
        text = first.value if isinstance(first, ast.Constant) else ast.unparse(first)
        if own := _THIS_MODULE.fullmatch(str(text)):
            target = own[1]
        elif isinstance(first, ast.Constant):
            target = str(text)
        elif rest and isinstance(rest[0], ast.Constant):
            target = f"{self._resolved(first)}.{rest[0].value!s}"
        else:
            return None
        return _Mock(target, [*rest, *call.keywords, *results], call.lineno)

    def _resolved(self, node: ast.expr) -> str:
        """Return an expression's dotted name, with its first part replaced by what was imported."""
        first, dot, rest = (dotted(node) or ast.unparse(node)).partition(".")
        return self._imports.get(first, first) + dot + rest
