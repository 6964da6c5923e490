"""Go's answers to the questions that `languages/common/` asks about files.

`common/rules.py` documents the methods. The base is the project's code without the patch.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence

from tree_sitter import Language, Node

from failfirst.judge.bundle import Rejection
from failfirst.judge.edits import Edit
from failfirst.languages.common.rules import LanguageRules, NodeTypes
from failfirst.languages.common.syntax import descendants, is_comment, text_of, tokens
from failfirst.languages.go import modules
from failfirst.languages.go.reading import syntax
from failfirst.languages.go.reading.canary import write_canary
from failfirst.languages.go.reading.kinds import FileKinds
from failfirst.languages.go.reading.tampering import find_tampering
from failfirst.protocols import Canary, Kind
from failfirst.runs.check_record import Tampering
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File

_FAILING_METHODS = ("Error", "Errorf", "Fail", "FailNow", "Fatal", "Fatalf")
_OTHER_METHODS = (
    *("Cleanup", "Helper", "Log", "Logf", "Name", "Parallel", "Run", "Setenv"),
    *("Skip", "Skipf", "SkipNow", "TempDir"),
)
_BUILT_INS = (
    *("append", "cap", "copy", "delete", "len", "make", "max", "min", "new", "panic", "recover"),
    *("string", "int", "int64", "float64", "Print", "Printf", "Println", "Sprint", "Sprintf"),
    *("DeepEqual", "Equal", "NotEqual", "NoError", "Nil", "NotNil", "True", "False"),
)
_MISSING_NAME = re.compile(
    r"undefined: (?:\w+\.)?(\w+)|has no field or method (\w+)|unknown field (\w+)"
    r"|package \S+/(\w+) is not in std"
)
_MISSING_PACKAGE = re.compile(
    r"(?:no required module provides|cannot find module providing"
    r"|missing go\.sum entry for module providing) package ([^\s;:]+)"
    r"|(\S+)@v\S+: module lookup disabled"
)


class GoRules(LanguageRules):
    name = "Go"
    node_types = NodeTypes(
        definitions=("function_declaration", "method_declaration", "type_spec", "const_spec"),
        functions=("function_declaration", "method_declaration", "func_literal"),
        calls=("call_expression",),
        conditionals=("if_statement",),
        removable=(
            *("expression_statement", "assignment_statement", "inc_statement", "dec_statement"),
            *("defer_statement", "break_statement", "continue_statement"),
        ),
        not_mutated=("import_declaration", "type_declaration", "parameter_list"),
    )
    built_in_calls = (*_FAILING_METHODS, *_OTHER_METHODS, *_BUILT_INS)

    def __init__(self, base: Base) -> None:
        self._base = base
        self._kinds = FileKinds(base)

    def grammar(self, path: str) -> Language | None:
        return syntax.GRAMMAR if path.endswith(".go") else None

    def kind(self, path: str, text: str) -> Kind:
        return self._kinds.kind(path, text)

    def kinds_in_patch(self, patch: Changes) -> dict[str, Kind]:
        return self._kinds.kinds_in_patch(patch)

    def find_tests(self, path: str, data: bytes) -> dict[str, list[Node]]:
        if not syntax.is_test_file(path):
            return {}
        return {name: [node] for name, node in syntax.find_tests(syntax.parse_go(data)).items()}

    def has_assertions(self, test: Node) -> bool:
        """A test may check something if it can fail, panic, or hand its `t` to other code."""
        if syntax.expected_output(test):
            return True
        parameters = (node for node in descendants(test) if node.type == "parameter_declaration")
        handles = {syntax.name_of(node) for node in parameters if "testing." in text_of(node)}
        for node in descendants(test):
            if node.type != "identifier" or node.parent is None:
                continue
            if text_of(node) == "panic":
                return True
            if text_of(node) in handles and node.parent.type != "parameter_declaration":
                if text_of(node.parent.child_by_field_name("field")) not in _OTHER_METHODS:
                    return True
        return False

    def mix(self, path: str, code_from: File | None, tests_from: File | None) -> File | None:
        """Return the `code_from` version of a file. For a go.mod or go.sum, add the modules that
        only the `tests_from` version lists.

        Without a library that it needs, a new test would fail on the unfixed code, and so seem to
        show a fix.
        """
        name = posixpath.basename(path)
        vendor_list = modules.joined(modules.folder_of(path), "vendor/modules.txt")
        if tests_from is None or vendor_list in self._base.paths:
            return code_from
        if name == "go.sum":
            return modules.with_requirements_of(name, code_from or File(b""), tests_from)
        if name == "go.mod" and code_from is not None:
            return modules.with_requirements_of(name, code_from, tests_from)
        return code_from

    def tampering(self, edits: Sequence[Edit], patch: Changes) -> Iterable[Tampering]:
        return find_tampering(edits, patch, self._kinds)

    def can_skip_tests(self, edit: Edit) -> bool:
        return not edit.added_words.isdisjoint(("Skip", "Skipf", "SkipNow"))

    def check_new_tests(self, edit: Edit) -> None:
        if not syntax.is_test_file(edit.path):
            return
        for name in ("TestMain", "init"):
            if self._count_functions(edit.new, name) > self._count_functions(edit.old, name):
                raise Rejection(
                    "harms_tests",
                    f"{edit.path} adds `func {name}`, which runs before every test of its package. "
                    "Do the set-up inside the new test.",
                )

    def _count_functions(self, file: File | None, name: str) -> int:
        declarations = syntax.parse_go(file.data).children if file else []
        functions = (node for node in declarations if node.type == "function_declaration")
        return sum(syntax.name_of(function) == name for function in functions)

    def canary(self, beside: str, file: File | None) -> Canary | None:
        return write_canary(beside, file) if file else None

    def missing_name(self, message: str) -> str | None:
        if match := _MISSING_NAME.search(message):
            return next(filter(None, match.groups()))
        package = _missing_package(message)
        return posixpath.basename(package) if package and self._is_own(package) else None

    def missing_library(self, message: str) -> str | None:
        package = _missing_package(message)
        return package if package and not self._is_own(package) else None

    def _is_own(self, package: str) -> bool:
        """Return True if an import path lies in one of the checkout's own modules."""
        folders = modules.folders_with("go.mod", self._base.paths)
        manifests = (self._base.text(modules.joined(folder, "go.mod")) for folder in folders)
        return any(modules.is_below(package, modules.module_path(text)) for text in manifests)

    def is_directive(self, comment: str) -> bool:
        return comment.startswith(("//go:", "// +build", "//export ", "//line "))

    def code_of(self, node: Node) -> list[str]:
        """Two more kinds of comment are code: an example's output, and the C above `import "C"`."""
        if node.type == "source_file":
            functions = [child for child in node.children if child.type == "function_declaration"]
        else:
            functions = [node] if node.type == "function_declaration" else []
        examples = (each for each in functions if syntax.name_of(each).startswith("Example"))
        outputs = {line.start_byte for each in examples for line in syntax.expected_output(each)}
        imports_of_c = (each.node for each in syntax.imports(node) if each.path == "C")
        end_of_c = max((each.start_byte for each in imports_of_c), default=0)
        return [
            text_of(token)
            for token in tokens(node)
            if not is_comment(token)
            or self.is_directive(text_of(token))
            or token.start_byte in outputs
            or token.start_byte < end_of_c
        ]


def _missing_package(message: str) -> str | None:
    match = _MISSING_PACKAGE.search(message)
    return (match[1] or match[2]) if match else None
