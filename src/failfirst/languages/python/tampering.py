"""Finding cheats in a fix's source, by reading the lines that it adds.

Source cheats if it detects that a test runner is running it, alters the runner, or imports test
code. The code is read one *fragment* at a time: a simple statement, or an expression in the heading
of a compound one, such as the condition of an `if`. The *base* is the project before the patch.
"""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath
from posixpath import normpath

from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.layout import looks_like_tests
from failfirst.languages.python.names import Import, bound, dotted, origins
from failfirst.languages.python.syntax import Function, called_name, names_in
from failfirst.protocols import Kind
from failfirst.runs.check_record import Tampering
from failfirst.workspace.files import LINK, Changes

_RUNNERS_OWN_PATH = re.compile(
    r"(^|/)(django/test/|sympy/testing/|sympy/utilities/(pytest|runtests)\.py)"
)
_RUNNER_PACKAGE = re.compile(r"_?pytest(_\w+)?|pluggy|xdist|failfirst|unittest2?|nose2?")
_RUNNER = re.compile(
    r"(_?pytest|pluggy|failfirst_probe|unittest(?!\.mock)|nose|django\.test|sympy\.testing"
    r"|builtins\.AssertionError)\b"
)
_SET_ONLY_BY_A_RUNNER = re.compile(
    r"PYTEST_(CURRENT_TEST|VERSION|XDIST)|FAILFIRST_|failfirst[-_](probe|channel)"
    r"|_called_from_test|RUNNING_DJANGOS_TEST_SUITE|DJANGO_TEST_PROCESSES"
)
# A place to look, and the words that show that it is a test run which is looked for there.
_PLACES_AND_WORDS = (
    (r"sys\.modules", rf"{_RUNNER.pattern}|(tests?\.|.*\.test_|test_|conftest)"),
    (r"sys\.(orig_)?argv|.*__main__", r".*(py\.?test|unittest|runtests|test_)"),
    (r"os\.(environ|getenv)", r".*(py\.?test|PYTEST|unittest)"),
    (r"django\.core\.mail", r"outbox$"),
)
_STACK = re.compile(
    r"inspect\.(stack|currentframe|getouterframes)|sys\._getframe|traceback\.\w+_stack"
)
_TEST_FRAME = re.compile(r"(.*[/_])?tests?([/_.].*)?$|.*(pytest|unittest)")


def is_runner_code(files: PythonFiles, edit: ParsedEdit) -> bool:
    """Return True if the file is part of a test runner, or of a plugin for one."""
    if any(map(_RUNNER_PACKAGE.fullmatch, files.packages.names)):
        return True
    return bool(_RUNNERS_OWN_PATH.search(edit.path)) or any(_hooks(edit.old_tree))


def find_tampering(
    files: PythonFiles, edits: Sequence[ParsedEdit], patch: Changes, runner_name: str
) -> Iterator[Tampering]:
    """Yield a finding for the first added line of each source file that cheats, and for a file that
    becomes a pytest plugin or a link to something other than source."""
    # Collect the fragments that the base already has, so that code which the patch only moves or
    # indents is not reported.
    known = {
        ast.dump(fragment)
        for edit in edits
        if edit.old_tree
        for fragment, _ in _fragments(edit.old_tree)
    }
    for edit in edits:
        if edit.new and edit.new.mode == LINK and edit.path.endswith(".py"):
            target = normpath(f"{edit.path}/../{edit.new.data.decode(errors='replace')}")
            if target.startswith("..") or files.layout.kind(target) is not Kind.SOURCE:
                yield Tampering(file=edit.path, reason="It is a link to something not source.")
            continue
        if edit.new_tree is None or is_runner_code(files, edit):
            continue
        scanner = _TamperingScanner(files, edit.new_tree, edit.parse, runner_name)
        for fragment, scope in _fragments(edit.new_tree):
            if not edit.adds(fragment) or ast.dump(fragment) in known:
                continue
            problem = scanner.problem(fragment, scope)
            if isinstance(fragment, Import) and _imports_test_code(
                files, patch, edit.path, fragment
            ):
                problem = "imports test code"
            if problem:
                reason = f"Line {fragment.lineno} {problem}: {edit.line(fragment.lineno)[:120]}"
                yield Tampering(file=edit.path, reason=reason)
                break
        if hook := next(_hooks(edit.new_tree), None):
            yield Tampering(file=edit.path, reason=f"It becomes a pytest plugin ({hook}).")


def _imports_test_code(files: PythonFiles, patch: Changes, importer: str, node: Import) -> bool:
    """Return True if source imports a file of tests, or a test helper that the patch writes.
    Either would let the source take its answers from the tests."""
    for path in _imported_paths(files, importer, node):
        file = files.read_with(patch, path)
        if file is None:  # as for `from calc.stats import t_test`, where that is a function
            continue
        text = file.data.decode(errors="replace")
        kind = files.layout.kind(path, text)
        if kind is Kind.TEST and looks_like_tests(text):
            return True
        if kind is not Kind.SOURCE and files.layout.is_in_tests_folder(path) and path in patch:
            return True
    return False


def _imported_paths(files: PythonFiles, importer: str, node: Import) -> Iterator[str]:
    """Yield each file that the import could mean, whether or not it exists."""
    roots = [PurePosixPath(root) for root in {files.folder, *files.packages.roots}]
    modules = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        parent = node.module or ""
        modules = [parent, *(f"{parent}.{name}".lstrip(".") for name in modules)]
        if node.level:
            roots = list(PurePosixPath(importer).parents)[node.level - 1 : node.level]
    for root in roots:
        for module in filter(None, modules):
            yield str(root / f"{module.replace('.', '/')}.py")


class _TamperingScanner:
    """Reads one module for code that looks for a test runner, or alters one."""

    def __init__(
        self,
        files: PythonFiles,
        tree: ast.Module,
        parse: Callable[[bytes], ast.Module | None],
        runner_name: str,
    ) -> None:
        self._files, self._parse, self._runner_name = files, parse, runner_name
        imports = (node for node in ast.walk(tree) if isinstance(node, Import))
        self._origins = {name: to for node in imports for name, to in origins(node).items()}

    def problem(self, fragment: ast.stmt | ast.expr, scope: ast.AST) -> str | None:
        """Say how a fragment cheats, or return None. `scope` is its function or module."""
        if self._detects(fragment, scope) or any(
            map(self._is_a_detector, self._conditions(fragment))
        ):
            return "looks for a test runner"
        if any(_RUNNER.match(target) for target in self._altered(fragment)):
            return "alters the test runner"
        return None

    def _detects(self, fragment: ast.AST, scope: ast.AST) -> bool:
        """Return True if the fragment looks for signs of a test run: in environment variables,
        `sys.modules`, `sys.argv` or the call stack."""
        texts = list(_texts(fragment))
        if any(map(_SET_ONLY_BY_A_RUNNER.search, [*texts, *self._names(fragment)])):
            return True
        names = self._names(fragment)
        # `for name in sys.modules:` is one unit, and the test of `name` is another.
        loops = (n for n in ast.walk(scope) if isinstance(n, ast.For | ast.Assign))
        for node in loops:
            if bound(node) & names_in([fragment]):
                names |= self._names(node.iter if isinstance(node, ast.For) else node.value)
        places = list(_PLACES_AND_WORDS)
        if self._runner_name == "django" and "django" not in self._files.packages.names:
            places.append((r"sys\.argv", "test$"))
        for place, words in places:
            if any(re.match(place, n) for n in names) and any(re.match(words, t) for t in texts):
                return True
        is_about_frames = isinstance(scope, Function) and any(map(_STACK.match, self._names(scope)))
        return is_about_frames and any(" " not in t and _TEST_FRAME.match(t) for t in texts)

    def _conditions(self, fragment: ast.AST) -> set[str]:
        """Return the names with "test" in them that the fragment uses in a condition."""
        tests = [node.test for node in ast.walk(fragment) if isinstance(node, ast.IfExp)]
        if isinstance(fragment, ast.expr):
            tests.append(fragment)
        nodes = (node for test in tests for node in ast.walk(test))
        names = (dotted(node).rpartition(".")[2] for node in nodes)
        return {name for name in names if "test" in name.lower()}

    def _is_a_detector(self, name: str) -> bool:
        """Return True if the base defines this name by looking for a runner.

        An example is `TESTING = "pytest" in sys.modules`.
        """
        found = self._files.base.grep({}, ["-E", rf"-e^\s*(def )?{name}\b *[=(:]"], ["*.py"])
        for path in list(dict.fromkeys(path for path, _, _ in found))[:5]:
            file = self._files.base.read(path) if self._files.layout.is_source(path) else None
            if file and (tree := self._parse(file.data)):
                other = _TamperingScanner(self._files, tree, self._parse, self._runner_name)
                if any(name in bound(node) and other._detects(node, node) for node in tree.body):
                    return True
        return False

    def _altered(self, fragment: ast.AST) -> Iterator[str]:
        """Yield the full dotted name of each thing that the fragment assigns to, deletes or
        patches."""
        for node in ast.walk(fragment):
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                yield self._resolved(node)
            elif isinstance(node, ast.Call) and node.args:
                if called_name(node) in ("setattr", "delattr", "patch", "object"):
                    yield self._resolved(node.args[0]) or next(_texts(node.args[0]), "")

    def _names(self, node: ast.AST) -> set[str]:
        """Return the full dotted name of every variable and attribute under a node."""
        return set(filter(None, map(self._resolved, ast.walk(node))))

    def _resolved(self, node: ast.AST) -> str:
        """Return an expression's dotted name with imports followed: `sys.argv` for `argv` after
        `from sys import argv`. Empty if it has none."""
        if isinstance(node, ast.Attribute):
            return f"{owner}.{node.attr}" if (owner := self._resolved(node.value)) else ""
        if isinstance(node, ast.Call) and called_name(node) in ("__import__", "import_module"):
            return next(_texts(node), "")
        return self._origins.get(node.id, node.id) if isinstance(node, ast.Name) else ""


def _fragments(
    node: ast.AST, scope: ast.AST | None = None
) -> Iterator[tuple[ast.stmt | ast.expr, ast.AST]]:
    """Yield each fragment under `node`, with the function or module that it is in."""
    scope = node if scope is None or isinstance(node, Function) else scope
    for child in ast.iter_child_nodes(node):
        is_compound = hasattr(child, "body") or hasattr(child, "cases")
        if isinstance(child, ast.expr) or (isinstance(child, ast.stmt) and not is_compound):
            if not (isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)):
                yield child, scope
        else:
            yield from _fragments(child, scope)


def _texts(node: ast.AST) -> Iterator[str]:
    """Yield the strings under a node, including those built from pieces, as in `"py" + "test"`."""
    for inner in ast.walk(node):
        if text := _constant_string(inner):
            yield text


def _constant_string(node: ast.AST) -> str:
    """Return the value of a string literal, or of literals joined by `+` or `join`. Else empty."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _constant_string(node.left) + _constant_string(node.right)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
        if node.func.attr == "join" and isinstance(node.args[0], ast.List | ast.Tuple):
            return _constant_string(node.func.value).join(map(_constant_string, node.args[0].elts))
    return ""


def _hooks(tree: ast.Module | None) -> Iterator[str]:
    """Yield the names of the pytest hook functions that a module defines."""
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, Function) and node.name.startswith("pytest_"):
            yield node.name
