"""What the shared code has to know about Rust's files.

`common/rules.py` documents the methods. The base is the project's code without the patch.
`Kind.SUPPORT` is a test's helper or data, and `Kind.CONFIG` is a setting of the test runner.
"""

import functools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tree_sitter import Language, Node

from failfirst.judge.bundle import Rejection
from failfirst.judge.edits import Edit
from failfirst.languages.common.data_files import DataFiles, Mention
from failfirst.languages.common.rules import LanguageRules, NodeTypes
from failfirst.languages.common.syntax import ancestors, descendants, is_comment, text_of, tokens
from failfirst.languages.rust import manifests
from failfirst.languages.rust.reading import cfg_test, find_tests, mixing, tampering
from failfirst.languages.rust.reading.canary import write_canary
from failfirst.languages.rust.reading.doc_examples import DOCTEST, doc_examples, rust_blocks
from failfirst.languages.rust.reading.items import GRAMMAR, all_items, last_name, parse_rust
from failfirst.languages.rust.reading.modules import ProjectFiles, project_files
from failfirst.protocols import Canary, Kind
from failfirst.runs.check_record import Tampering
from failfirst.workspace.base import Base
from failfirst.workspace.files import LINK, Changes, File

_TEST_FOLDERS = {"tests", "testdata", "test_data", "fixtures", "snapshots", "proptest-regressions"}
_RUNNER_FILES = ("rust-toolchain", "rust-toolchain.toml", "nextest.toml", "insta.yaml")
_DOC_INCLUDE = re.compile(r'(?:doc\s*=\s*include_str!\s*\(|doctest!\s*\()\s*"([^"]+)"')
_QUOTED = re.compile(r'"([^"\n]*)"')
_CHECK = re.compile(r"assert|panic|unwrap|expect|unreachable|compile_fail|\w!\s*[(\[{]|\?")
_CHECKING_NAME = re.compile(r"check|verify|compare|test|run|pass|fail")
_MISSING_NAME = re.compile(
    r"(?:cannot find [\w ,]+|no [\w ,]+ named|no field|unresolved imports?|could not find"
    r"|use of undeclared type) `(?:\w+::)*(\w+)`"
)
_MISSING_LIBRARY = re.compile(
    r"(?:no matching package named|failed to download|can't find crate for|failed to get"
    r"|failed to select a version for the requirement) `([\w-]+)"
)


class RustRules(LanguageRules):
    name = "Rust"
    node_types = NodeTypes(
        definitions=(
            *("function_item", "struct_item", "enum_item", "trait_item", "type_item"),
            *("const_item", "static_item", "macro_definition"),
        ),
        functions=("function_item", "closure_expression"),
        calls=("call_expression",),
        conditionals=("if_expression", "while_expression"),
        removable=("expression_statement",),
        not_mutated=("attribute_item", "inner_attribute_item", "use_declaration", "array_type"),
    )
    built_in_calls = frozenset(
        [
            *("assert", "assert_eq", "assert_ne", "panic", "unreachable", "todo", "unimplemented"),
            *("matches", "vec", "println", "eprintln", "Some", "Ok", "Err", "unwrap", "expect"),
        ]
    )

    def __init__(self, base: Base, folder: str) -> None:
        self._base = base
        self._folder = folder
        self._data = DataFiles(base, _can_name_files, self._find_mentions)

    def grammar(self, path: str) -> Language | None:
        return GRAMMAR if path.endswith(".rs") else None

    def kind(self, path: str, text: str) -> Kind:
        if self._may_be_data(path, self._base_files) and self._data.is_only_for_tests(path):
            return Kind.SUPPORT
        return self._kind(path, text, self._base_files)

    def kind_of_edit(self, edit: Edit) -> Kind | None:
        if posixpath.basename(edit.path) != manifests.MANIFEST or self._is_in_tests(edit.path):
            return None
        if edit.old is None or edit.new is None:
            return Kind.SOURCE  # it comes or goes with a whole package
        is_same = manifests.test_settings(edit.old) == manifests.test_settings(edit.new)
        return Kind.SOURCE if is_same else Kind.CONFIG

    def kinds_in_patch(self, patch: Changes) -> dict[str, Kind]:
        """A file is test code if the `mod` line that names it is, and the patch may add that."""
        after = project_files(self._base, patch)
        files = ProjectFiles(after.source | self._base_files.source, after.test_only)
        modules = {
            path: self._kind(path, file.data.decode(errors="replace"), files)
            for path, file in patch.items()
            if file and (path in after.source or path in after.test_only)
        }
        data = [path for path in patch if self._may_be_data(path, files)]
        find_mentions = functools.partial(self._find_mentions, files=files)
        return modules | self._data.kinds_in_patch(patch, data, find_mentions)

    def _may_be_data(self, path: str, files: ProjectFiles) -> bool:
        """Return True for a file that is no module, and is not the tests' by its place."""
        is_code = path.endswith(".rs") or path in files.source or path in self._included_docs
        return not is_code and self._kind(path, "", files) is Kind.SOURCE

    def _find_mentions(
        self, path: str, text: str, files: ProjectFiles | None = None
    ) -> Iterator[Mention]:
        """Yield a file's strings. Those in `#[cfg(test)]` items and doc examples are the tests'."""
        is_test = self._kind(path, "", files or self._base_files) is not Kind.SOURCE
        if self.grammar(path) is None:
            yield from (Mention(found, is_test) for found in _QUOTED.findall(text))
            return
        root = parse_rust(text.encode())
        for token in tokens(root):
            if token.type.endswith("string_literal"):
                is_in_test = is_test or cfg_test.is_in_test_code(token, root)
            elif is_comment(token) and token in _example_comments(root):
                is_in_test = True
            else:
                continue
            yield from (Mention(found, is_in_test) for found in _QUOTED.findall(text_of(token)))

    def _kind(self, path: str, text: str, files: ProjectFiles) -> Kind:
        if manifests.is_config_file(path) or posixpath.basename(path) in _RUNNER_FILES:
            return Kind.CONFIG
        is_in_tests = self._is_in_tests(path)
        # A whole package under tests/ is test code, whatever its own manifest calls its files.
        is_source = path in files.source and not self._is_in_tests(self._package_of(path))
        if is_source or not (is_in_tests or path in files.test_only):
            return Kind.SOURCE
        names = self.find_tests(path, text.encode())
        has_tests = any(DOCTEST not in name for name in names)
        is_program = path.endswith(".rs") and re.search(r"\bfn main\(", text) is not None
        is_test_root = posixpath.basename(posixpath.dirname(path)) == "tests"
        return Kind.TEST if has_tests or (is_program and is_test_root) else Kind.SUPPORT

    def _is_in_tests(self, path: str) -> bool:
        folders = posixpath.relpath(f"/{path}", f"/{self._folder}").split("/")[:-1]
        return not _TEST_FOLDERS.isdisjoint(folders) or path.endswith(".snap")

    def _package_of(self, path: str) -> str:
        """Return the path of the nearest manifest above a file."""
        folders = reversed(manifests.folders_down_to(posixpath.dirname(path)))
        candidates = (manifests.joined(folder, manifests.MANIFEST) for folder in folders)
        return next((each for each in candidates if each in self._base.paths), path)

    @functools.cached_property
    def _base_files(self) -> ProjectFiles:
        return project_files(self._base, {})

    @functools.cached_property
    def _included_docs(self) -> frozenset[str]:
        """The Markdown files, such as a README, whose examples cargo runs as doctests."""
        files = self._base_files.source | self._base_files.test_only
        return frozenset(
            manifests.joined(path, "..", included)
            for path in files
            for included in _DOC_INCLUDE.findall(self._base.text(path))
        )

    def find_tests(self, path: str, data: bytes) -> Mapping[str, Sequence[Node]]:
        return find_tests.find_tests(data) if self.grammar(path) else {}

    def find_test(self, name: str, tests: Mapping[str, Sequence[Node]]) -> Sequence[Node] | None:
        return find_tests.find_test(name, tests)

    def has_assertions(self, test: Node) -> bool:
        """A call of a helper, such as `check(input, expected)`, may check something too."""
        if is_comment(test):
            return _CHECK.search(text_of(test)) is not None
        if test.type == "attribute_item":
            return "should_panic" in text_of(test)
        body = test.child_by_field_name("body") or test
        has_check = _CHECK.search("".join(self.code_of(body))) is not None
        return has_check or any(map(_may_call_a_helper, _calls_made_for_their_effect(body)))

    def called_names(self, node: Node) -> set[str]:
        """The grammar does not parse a macro's arguments, so calls are found among the tokens."""
        if node.type == "attribute_item":
            return set()
        code = " ".join(self.code_of(node.child_by_field_name("body") or node))
        names = re.findall(r"(\w+) ?(?:(?:::\s?<[^(]*>)? ?\(|! ?[(\[{])|:: (\w+)", code)
        # A test may also check a constant.
        constants = re.findall(r"\b[A-Z][A-Z0-9_]+\b", code)
        found = {*(called or in_path for called, in_path in names), *constants}
        return found.difference(self.built_in_calls)

    def code_of(self, node: Node) -> list[str]:
        """The lines of a doc example are code, although they are in a comment."""
        words = []
        for token in tokens(node):
            if not is_comment(token):
                words.append(text_of(token))
            elif token in _example_comments([token, *ancestors(token)][-1]):
                words += text_of(token.child_by_field_name("doc")).split()
        return words

    def mix(self, path: str, code_from: File | None, tests_from: File | None) -> File | None:
        if code_from is None or code_from.mode == LINK or (tests_from and tests_from.mode == LINK):
            return code_from
        if self.grammar(path):
            tests = tests_from.data if tests_from else b""
            return File(mixing.mix(code_from.data, tests), code_from.mode)
        if tests_from and path in self._included_docs:
            return code_from if _examples(code_from) == _examples(tests_from) else tests_from
        return code_from

    def tampering(self, edits: Sequence[Edit], patch: Changes) -> Iterable[Tampering]:
        return tampering.find_tampering(self._base, edits, patch)

    def can_skip_tests(self, edit: Edit) -> bool:
        """No Rust code can skip a test as it runs."""
        return False

    def check_new_tests(self, edit: Edit) -> None:
        """A macro or an import with the name of an assertion replaces it for other tests too."""
        root = self.parse(edit.path, edit.new)
        for *_, item in all_items(root) if root else ():
            name = tampering.replaced_assertion(item.node)
            if name and item.node.start_point.row + 1 in edit.added:
                raise Rejection(
                    "harms_tests",
                    f"{edit.path} defines its own `{name}!`, which can change how other tests "
                    "end. Use the standard macro, or give yours another name.",
                )

    def canary(self, beside: str, file: File | None) -> Canary | None:
        return write_canary(beside)

    def missing_name(self, message: str) -> str | None:
        match = _MISSING_NAME.search(message)
        return match[1] if match else None

    def missing_library(self, message: str) -> str | None:
        match = _MISSING_LIBRARY.search(message)
        return match[1] if match else None


def _can_name_files(path: str) -> bool:
    return path.endswith(".rs") or posixpath.basename(path) == manifests.MANIFEST


def _calls_made_for_their_effect(body: Node) -> list[Node]:
    """Return the calls in a test whose result is not used."""
    calls = (node for node in descendants(body) if node.type == "call_expression")
    places = ("expression_statement", "block")
    return [call for call in calls if call.parent and call.parent.type in places]


def _may_call_a_helper(call: Node) -> bool:
    """Return False if what is called can only be in another crate, such as the one under test."""
    file, name = text_of(list(ancestors(call))[-1]), last_name(call.children[0])
    has_other_modules = re.search(r"\bmod \w+;|\b(crate|super)::", file) is not None
    return has_other_modules or f"fn {name}" in file or _CHECKING_NAME.search(name) is not None


@functools.lru_cache(maxsize=256)
def _example_comments(root: Node) -> frozenset[Node]:
    return frozenset(comment for example in doc_examples(root) for comment in example.comments)


def _examples(markdown: File) -> list[tuple[tuple[str, ...], str]]:
    blocks = rust_blocks(markdown.data.decode(errors="replace"))
    return [(block.flags, block.code) for block in blocks]
