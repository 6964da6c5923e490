"""What one Go file declares: its package, its imports and its tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_go
from tree_sitter import Language, Node

from failfirst.languages.common.syntax import descendants, parse, text_of

GRAMMAR = Language(tree_sitter_go.language())
STRING_TYPES = ("interpreted_string_literal", "raw_string_literal")

_TEST_NAME = re.compile(r"(Test|Fuzz|Example)(.?).*")
_OUTPUT_COMMENT = re.compile(r"(?i)(//|/\*)\s*(unordered )?output:")


@dataclass(frozen=True)
class GoImport:
    path: str
    name: str
    """What the file calls the package. It may be `_` or `.`."""
    node: Node


def parse_go(data: bytes) -> Node:
    return parse(GRAMMAR, data)


def is_test_file(path: str) -> bool:
    return path.endswith("_test.go")


def package_name(root: Node) -> str:
    clauses = (node for node in root.children if node.type == "package_clause")
    return next((text_of(clause.named_children[-1]) for clause in clauses), "")


def imports(root: Node) -> Iterator[GoImport]:
    declarations = (node for node in root.children if node.type == "import_declaration")
    for declaration in declarations:
        for node in descendants(declaration):
            if node.type == "import_spec":
                yield read_import(node)


def read_import(spec: Node) -> GoImport:
    path = string_value(spec.child_by_field_name("path"))
    return GoImport(path, name_of(spec) or _usual_name(path), spec)


def string_value(literal: Node | None) -> str:
    """Return a string literal without its quotes. Escapes stay as they are written."""
    return text_of(literal)[1:-1]


def name_of(declaration: Node) -> str:
    return text_of(declaration.child_by_field_name("name"))


def find_tests(root: Node) -> dict[str, Node]:
    """Return the tests, fuzz targets and examples that `go test` would run, by name."""
    functions = (node for node in root.children if node.type == "function_declaration")
    return {name_of(function): function for function in functions if _is_test(function)}


def expected_output(example: Node) -> list[Node]:
    """Return the comments that give an example's output. Without them, it is only compiled."""
    last_group: list[Node] = []
    for node in descendants(example):
        if node.type != "comment":
            continue
        if last_group and node.start_point.row > last_group[-1].end_point.row + 1:
            last_group = []
        # A comment at the end of a line of code is a group of its own.
        if last_group and _follows_code(last_group[-1]):
            last_group = []
        last_group.append(node)
    with_text = (comment for comment in last_group if text_of(comment).strip("/ \t\r"))
    return last_group if _OUTPUT_COMMENT.match(text_of(next(with_text, None))) else []


def _follows_code(comment: Node) -> bool:
    before = comment.prev_named_sibling
    if before is None or before.type == "comment":
        return False
    code = text_of(before).rstrip()
    return before.start_point.row + code.count("\n") == comment.start_point.row


def _is_test(function: Node) -> bool:
    name = name_of(function)
    match = _TEST_NAME.fullmatch(name)
    if match is None or match[2].islower():
        return False
    parameters = function.child_by_field_name("parameters")
    if match[1] == "Example":
        has_parameters = parameters is not None and parameters.named_child_count > 0
        return not has_parameters and bool(expected_output(function))
    is_main = name == "TestMain" and re.search(r"\bM\s*,?\s*\)", text_of(parameters))
    return not is_main


def _usual_name(import_path: str) -> str:
    """Guess a package's name, such as `yaml` for "gopkg.in/yaml.v3"."""
    without_version = re.sub(r"[./]v\d+$", "", import_path)
    return without_version.rpartition("/")[2].removeprefix("go-")
