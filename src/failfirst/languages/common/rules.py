"""What the shared code has to know about one language's files.

Go, JavaScript and Rust each subclass `LanguageRules`. An `Edit` is one file before and after a
patch. Tampering is source that cheats the tests. A canary is a test that always fails, which
failfirst adds to a run to see whether results are being faked.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from tree_sitter import Language, Node

from failfirst.judge.edits import Edit
from failfirst.languages.common.syntax import descendants, is_comment, parse, text_of, tokens
from failfirst.protocols import Canary, Kind
from failfirst.runs.check_record import Tampering
from failfirst.workspace.files import LINK, Changes, File


@dataclass(frozen=True)
class NodeTypes:
    """What a tree-sitter grammar calls each kind of code. Any may be left empty."""

    definitions: Collection[str] = ()
    """Functions, classes, types and constants. Each has a field called `name`."""
    functions: Collection[str] = ()
    """Code that runs only when it is called, named or not."""
    calls: Collection[str] = ()
    """The first child of each is what it calls."""
    conditionals: Collection[str] = ()
    """Each has a field called `condition`."""
    removable: Collection[str] = ()
    """Statements that a mutant may leave out."""
    not_mutated: Collection[str] = ()
    """Code that decides nothing at run time, such as types and imports."""


class LanguageRules(ABC):
    """Subclass this for each language. No method runs any of the project's code."""

    name: str
    node_types: NodeTypes
    built_in_calls: Collection[str] = ()
    """Functions of the language and its test runners, which say nothing about what is tested."""

    @abstractmethod
    def grammar(self, path: str) -> Language | None:
        """Return the grammar for a file, or None if it is not code in this language."""

    @abstractmethod
    def kind(self, path: str, text: str) -> Kind:
        """Guess what a file is for. `text` is its content, or empty if that is not known."""

    def name_for(self, source: Sequence[str]) -> str:
        """Return what to call the language of a project that has these source files."""
        return self.name

    def kind_of_edit(self, edit: Edit) -> Kind | None:
        """Say what an edit changes where the file does not tell, as with a package.json that holds
        both dependencies and the runner's settings. None leaves it to `kind`."""
        return None

    def kinds_in_patch(self, patch: Changes) -> Mapping[str, Kind]:
        """Return the kind of each file for which the rest of the patch decides that, as Rust's
        `#[cfg(test)] mod name;` does for name.rs."""
        return {}

    def holds_tests(self, edit: Edit, collected: Collection[str]) -> bool:
        """Return True if a file that looks like source is really tests, going by the ids that the
        runner has `collected`. This is for languages in which `mix` cannot part the two."""
        return False

    def is_definition(self, node: Node) -> bool:
        """Override this where a node's type alone does not say, as with a local variable."""
        return node.type in self.node_types.definitions

    @abstractmethod
    def find_tests(self, path: str, data: bytes) -> Mapping[str, Sequence[Node]]:
        """Return the nodes that make up each test of a file, by its id without the path."""

    def find_test(self, name: str, tests: Mapping[str, Sequence[Node]]) -> Sequence[Node] | None:
        """Return which of `find_tests` the runner means by `name`. Override this where a name can
        be computed, as in a table of cases."""
        return tests.get(name)

    @abstractmethod
    def has_assertions(self, test: Node) -> bool:
        """Return True if a test may check something. Returns True when unsure."""

    def mix(self, path: str, code_from: File | None, tests_from: File | None) -> File | None:
        """Return a source file with the code of one version and the tests of another. Override
        this if tests can sit inside source files."""
        return code_from

    @abstractmethod
    def tampering(self, edits: Sequence[Edit], patch: Changes) -> Iterable[Tampering]:
        """Find added source that looks for the test runner, alters it, or loads test code."""

    @abstractmethod
    def can_skip_tests(self, edit: Edit) -> bool:
        """Return True if an added line of source may ask the runner to skip a test."""

    def check_new_tests(self, edit: Edit) -> None:  # noqa: B027
        """Raise Rejection if a test writer's edit could change how other tests end."""

    @abstractmethod
    def canary(self, beside: str, file: File | None) -> Canary | None:
        """Write tests that must fail, to run with those of the test file `beside`."""

    @abstractmethod
    def missing_name(self, message: str) -> str | None:
        """Return the function, type or field that an error says does not exist."""

    @abstractmethod
    def missing_library(self, message: str) -> str | None:
        """Return the third-party library that an error says is not installed."""

    def set_up_advice(self, message: str) -> str | None:
        """Return what to try for an error that is particular to this language."""
        return None

    def is_directive(self, comment: str) -> bool:
        """Return True for a comment that a tool obeys, such as Go's `//go:build`."""
        return False

    def parse(self, path: str, file: File | None) -> Node | None:
        """Return a file's syntax tree, or None if it is absent, a link, or not code."""
        grammar = self.grammar(path)
        if file is None or file.mode == LINK or grammar is None:
            return None
        return parse(grammar, file.data)

    def code_of(self, node: Node) -> list[str]:
        """Return a node's tokens. They are equal for code that differs only in comments and
        spacing."""
        return [
            text_of(token)
            for token in tokens(node)
            if not is_comment(token) or self.is_directive(text_of(token))
        ]

    def called_names(self, node: Node) -> set[str]:
        """Return the names of the functions that some code calls, less the built-in ones."""
        names: set[str] = set()
        for call in descendants(node):
            if call.type in self.node_types.calls:
                words = [t for t in tokens(call.named_children[0]) if t.type.endswith("identifier")]
                names.update(map(text_of, words[-1:]))
        return names.difference(self.built_in_calls)
