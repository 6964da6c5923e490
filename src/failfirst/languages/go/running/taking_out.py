"""Taking out of a package's test files whatever does not compile, so that the rest can run.

Go compiles all the tests of a package together, so one new test that calls a new function would
otherwise make every test beside it fail on the code without the patch. The test files themselves
are never changed: building.py gives Go the edited copies through `go test -overlay`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from failfirst.languages.common.syntax import descendants, text_of
from failfirst.languages.go.reading import syntax

_ERROR = re.compile(r"^(?:vet: )?(\S.*?\.\w+):(\d+)(?::(\d+))?: (.*(?:\n\t.*)*)", re.MULTILINE)
_UNUSED_IMPORT = re.compile(r"imported (as \S+ )?and not used")
_UNDEFINED = re.compile(r"undefined: (\w+)|has no field or method (\w+)")
_SPECS = ("import_spec", "var_spec", "type_spec", "type_alias")
# With `iota`, one constant cannot leave its group without changing the others.
_DECLARATIONS = ("function_declaration", "method_declaration", "const_declaration")


@dataclass(frozen=True)
class GoCompileError:
    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


def compile_errors(output: str) -> Iterator[GoCompileError]:
    """Yield the errors in the output of Go's compiler or vet, with their paths as written there."""
    for file, line, column, message in _ERROR.findall(output):
        yield GoCompileError(file, int(line), int(column or 0), message)


class TestFiles:
    """The test files of one package, from which more and more is taken out."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._original = files
        self.edited: dict[str, bytes | None] = {}
        """The files that differ from the workspace's. None means left out whole."""
        self.errors: list[GoCompileError] = []
        """Why something was taken out, in order."""
        self.tests: dict[str, GoCompileError] = {}
        """The tests that were taken out, each with the error that is to blame."""
        self.set_up_error: GoCompileError | None = None
        """Set if something is gone that a test can rely on without naming it, such as `init`."""
        self._errors_by_name: dict[str, GoCompileError] = {}

    def take_out(self, errors: Sequence[GoCompileError]) -> bool:
        """Take out the code at each error in these files. Returns False if that changed nothing."""
        before = dict(self.edited)
        for path in self._original:
            data = self.edited.get(path, self._original[path])
            own = [error for error in errors if error.file == path]
            if data is not None and own:
                self.edited[path] = self._without(path, data, own)
        return self.edited != before

    def _without(self, path: str, data: bytes, errors: Sequence[GoCompileError]) -> bytes | None:
        root = syntax.parse_go(data)
        # Spaces take the place of the code, so that all else stays on its line and column.
        replacements: dict[Node, bytes] = {}
        for error in errors:
            node = _declaration_at(root, data, error)
            if node is None:
                self._note_gone(path, root.named_children, error)
                return None
            if node.type == "import_spec" and _UNUSED_IMPORT.search(error.message):
                # The package's `init` must still run.
                self.errors.append(error)
                replacements[node] = b"_ " + text_of(node.child_by_field_name("path")).encode()
            elif node not in replacements:
                self._note_gone(path, [node], error)
                whole = _with_its_keyword(node)
                replacements[whole] = re.sub(rb"[^\n]", b" ", whole.text or b"")
        for node in sorted(replacements, key=lambda node: node.start_byte, reverse=True):
            data = data[: node.start_byte] + replacements[node] + data[node.end_byte :]
        return data

    def _note_gone(self, path: str, nodes: Sequence[Node], error: GoCompileError) -> None:
        """Record the tests and the names that go with some declarations."""
        undefined = _UNDEFINED.search(error.message)
        if undefined:  # it may only have lost a helper, whose error is then the one to show
            error = self._errors_by_name.get(undefined[1] or undefined[2], error)
        self.errors.append(error)
        tests = syntax.find_tests(syntax.parse_go(self._original[path]))
        for node in nodes:
            for name in _declared_names(node):
                self._errors_by_name[name] = error
                if name in tests and node.type != "method_declaration":
                    self.tests[f"{path}::{name}"] = error
                elif name in ("init", "TestMain", "_", ".") or node.type == "method_declaration":
                    self.set_up_error = self.set_up_error or error


def _declaration_at(root: Node, data: bytes, error: GoCompileError) -> Node | None:
    """Return the smallest top-level piece of the file that holds an error."""
    lines = data.split(b"\n")
    if not 0 < error.line <= len(lines):
        return None
    start_of_line = sum(len(line) + 1 for line in lines[: error.line - 1])
    line = lines[error.line - 1]
    indentation = len(line) - len(line.lstrip())
    offset = start_of_line + (error.column - 1 if error.column else indentation)
    for top in root.named_children:
        if top.start_byte <= offset < top.end_byte:
            if top.type in _DECLARATIONS:
                return top
            specs = (node for node in descendants(top) if node.type in _SPECS)
            return next((spec for spec in specs if spec.start_byte <= offset < spec.end_byte), None)
    return None


def _with_its_keyword(node: Node) -> Node:
    """Return `var x = 1` for the `x = 1` in it. A member of a group in brackets stands alone."""
    parent = node.parent
    if node.type not in _SPECS or parent is None:
        return node
    return node if any(child.type == "(" for child in parent.children) else parent


def _declared_names(declaration: Node) -> Iterator[str]:
    if declaration.type == "import_spec":
        yield syntax.read_import(declaration).name
    yield from map(text_of, declaration.children_by_field_name("name"))
    if declaration.type not in (*_SPECS, "function_declaration", "method_declaration"):
        for child in declaration.named_children:
            yield from _declared_names(child)
