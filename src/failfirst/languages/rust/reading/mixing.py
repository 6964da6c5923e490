"""Making one Rust file from the code of one version and the tests of another.

A file's tests are its test-only items (see `items.py`) and the examples in its doc comments. Items
of the two versions are paired by their kind and name. Whatever is the same in both is left alone,
so a file whose tests did not change comes back with exactly its own bytes.

Rust keeps unit tests in the source file. Mixing lets failfirst run a patch's new tests on the old
code, and its old tests on the new code.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from failfirst.languages.common.syntax import descendants, is_comment, text_of, tokens
from failfirst.languages.rust.reading.doc_examples import examples_text, inner_doc_comments
from failfirst.languages.rust.reading.items import (
    Item,
    can_hold_tests,
    compact,
    items_in,
    parse_rust,
)


class _Replacement(NamedTuple):
    start: int
    end: int
    text: bytes


class _Key(NamedTuple):
    """Equal for the two versions of one item."""

    is_test: bool
    label: str
    number: int
    """Tells apart items with the same label, such as two `impl` blocks for one type."""


def mix(code: bytes, tests: bytes) -> bytes:
    """Return the file `code`, with the tests of the file `tests` in place of its own."""
    if code == tests:
        return code
    mixer = _Mixer(code, tests)
    replacements = mixer.replacements(parse_rust(code), parse_rust(tests), holds_tests=True)
    pieces, position = [], 0
    for start, end, text in sorted(replacements, key=lambda each: (each.start, each.end)):
        pieces += [code[position:start], text]
        position = max(position, end)
    return b"".join([*pieces, code[position:]])


class _Mixer:
    """`ours` is always a part of the file with the code, and `theirs` of the one with the tests."""

    def __init__(self, code: bytes, tests: bytes) -> None:
        self._code = code
        self._tests = tests

    def replacements(
        self, ours: Node, theirs: Node | None, *, holds_tests: bool
    ) -> Iterator[_Replacement]:
        """Yield the edits for one file, module or `impl`. `theirs` is None if it has no pair."""
        our_items = _by_key(ours, holds_tests)
        their_items = _by_key(theirs, holds_tests) if theirs else {}
        if theirs:
            our_docs, their_docs = inner_doc_comments(ours), inner_doc_comments(theirs)
            yield from self._swap_docs(our_docs, their_docs, _start_of(ours))

        for key, item in our_items.items():
            other = their_items.get(key)
            if key.is_test and other is None:
                yield _Replacement(_end_of_previous(item, ours), item.end, b"")
            elif key.is_test and other:
                yield _Replacement(item.start, item.end, self._tests[other.start : other.end])
            else:
                if other:
                    yield from self._swap_docs(_docs(item), _docs(other), item.start)
                if other and item.node.type in ("macro_invocation", "macro_definition"):
                    yield from self._swap_inside_macro(item.node, other.node)
                if item.body:
                    inner_holds_tests = holds_tests and can_hold_tests(item)
                    other_body = other.body if other else None
                    yield from self.replacements(
                        item.body, other_body, holds_tests=inner_holds_tests
                    )
        if theirs:
            yield from self._add_tests(ours, our_items, theirs, their_items)

    def _add_tests(
        self, ours: Node, our_items: dict[_Key, Item], theirs: Node, their_items: dict[_Key, Item]
    ) -> Iterator[_Replacement]:
        """Put each test item that only they have after the item that it follows there. The place
        matters, because a macro can be used only below its definition."""
        inner = (item.end for item in items_in(ours) if _is_inner(item))
        position = max(inner, default=_start_of(ours))
        for key, item in their_items.items():
            if key in our_items:
                position = our_items[key].end
            elif key.is_test:
                text = self._tests[_end_of_previous(item, theirs) : item.end]
                yield _Replacement(position, position, text)

    def _swap_inside_macro(self, ours: Node, theirs: Node) -> Iterator[_Replacement]:
        """A macro may hold both code and tests. The grammar gives only its tokens, which is enough
        to swap the tests and examples that both versions have, but not to add or remove any."""
        their_tests, their_docs = _tests_in_macro(theirs), _docs_in_macro(theirs)
        for key, (start, end) in _tests_in_macro(ours).items():
            if key in their_tests:
                yield _Replacement(start, end, self._tests[slice(*their_tests[key])])
        for key, comments in _docs_in_macro(ours).items():
            if key in their_docs:
                yield from self._swap_docs(comments, their_docs[key], comments[0].start_byte)

    def _swap_docs(
        self, ours: Sequence[Node], theirs: Sequence[Node], place_if_none: int
    ) -> Iterator[_Replacement]:
        """Give an item their doc comments, if the examples in those differ from ours."""
        their_text = b"".join(self._tests[each.start_byte : each.end_byte] for each in theirs)
        our_text = b"".join(self._code[each.start_byte : each.end_byte] for each in ours)
        if our_text == their_text or examples_text(ours) == examples_text(theirs):
            return
        place = ours[0].start_byte if ours else place_if_none
        line_start = self._code[self._code.rfind(b"\n", 0, place) + 1 : place]
        indentation = line_start if line_start.isspace() else b""
        lines = (self._tests[each.start_byte : each.end_byte] for each in theirs)
        text = b"".join(line.removesuffix(b"\n") + b"\n" + indentation for line in lines)
        yield _Replacement(place, place, text)
        for comment in ours:
            is_indented = self._code.startswith(indentation, comment.end_byte)
            end = comment.end_byte + (len(indentation) if is_indented else 0)
            yield _Replacement(comment.start_byte, end, b"")


def _by_key(scope: Node, holds_tests: bool) -> dict[_Key, Item]:
    counts: Counter[tuple[bool, str]] = Counter()
    items = {}
    for item in items_in(scope):
        if not _is_inner(item):
            identity = (holds_tests and item.is_test_only, _label(item))
            counts[identity] += 1
            items[_Key(*identity, counts[identity])] = item
    return items


def _tests_in_macro(macro: Node) -> dict[str, tuple[int, int]]:
    """Return the bytes from each `#[test]` to the end of its function, by the function's name."""
    tests: dict[str, tuple[int, int]] = {}
    for node in descendants(macro):
        if node.type == "token_tree" and text_of(node) == "[test]" and node.parent:
            following = [each for each in node.parent.children if each.start_byte > node.start_byte]
            words = [text_of(each) for each in following]
            body = next((each for each in following if text_of(each).startswith("{")), None)
            if body and "fn" in words[:-1]:
                name = words[words.index("fn") + 1]
                tests[_unused_key(name, tests)] = node.start_byte, body.end_byte
    return tests


def _docs_in_macro(macro: Node) -> dict[str, list[Node]]:
    """Return each run of doc comments, by the first few tokens after it."""
    docs: dict[str, list[Node]] = {}
    all_tokens, run = list(tokens(macro)), []
    for position, token in enumerate(all_tokens):
        if token.child_by_field_name("outer"):
            run.append(token)
        elif run:
            words = " ".join(map(text_of, all_tokens[position : position + 3]))
            docs[_unused_key(words, docs)], run = run, []
    return docs


def _unused_key(key: str, taken: Container[str]) -> str:
    while key in taken:
        key += " again"
    return key


def _label(item: Item) -> str:
    if not item.name:
        return compact(item.node)
    return f"{item.node.type} {compact(item.node.child_by_field_name('trait'))} {item.name}"


def _is_inner(item: Item) -> bool:
    """Return True for `//!` and `#![...]`, which have to come before all other items."""
    return is_comment(item.node) or item.node.type == "inner_attribute_item"


def _docs(item: Item) -> list[Node]:
    return [node for node in item.heading if is_comment(node)]


def _start_of(scope: Node) -> int:
    """Return where the content of a file or of braces begins."""
    return 0 if scope.parent is None else scope.start_byte + 1


def _end_of_previous(item: Item, scope: Node) -> int:
    """Return where the blank lines and plain comments above an item begin."""
    ends = (other.end for other in items_in(scope) if other.end <= item.start)
    return max(ends, default=_start_of(scope))
