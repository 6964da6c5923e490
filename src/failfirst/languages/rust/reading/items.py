"""The items of a Rust file (functions, modules, imports and so on), and which exist only for tests.

tree-sitter makes an attribute a neighbour of its item. An `Item` holds the two together.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import tree_sitter_rust
from tree_sitter import Language, Node

from failfirst.languages.common.syntax import ancestors, is_comment, parse, text_of, tokens

GRAMMAR = Language(tree_sitter_rust.language())

# Such as #[test], #[tokio::test] and #[test_case(1)].
_TEST_ATTRIBUTE = re.compile(
    r"#\[(\w+::)*(test|bench|rstest|test_case|test_matrix|quickcheck|proptest|\w+_test)[(\]]"
)
_BODIES = ("declaration_list", "field_declaration_list", "enum_variant_list")
_ONLY_TESTS = re.compile(r"[{(\[](\$\()*#\[test\]")
_MACROS_THAT_HOLD_TESTS = ("proptest", "quickcheck")


@dataclass(frozen=True)
class Item:
    node: Node
    heading: tuple[Node, ...]
    """The attributes and doc comments above it."""
    end: int
    """The byte after it, or after the `;` that follows a macro call."""

    @property
    def start(self) -> int:
        return (self.heading[0] if self.heading else self.node).start_byte

    @property
    def attributes(self) -> list[Node]:
        return [node for node in self.heading if node.type == "attribute_item"]

    @property
    def name(self) -> str:
        """An `impl` is named after its type, and a macro call after the macro. May be empty."""
        if self.node.type == "impl_item":
            return last_name(self.node.child_by_field_name("type"))
        if self.node.type == "macro_invocation":
            return last_name(self.node.child_by_field_name("macro"))
        return text_of(self.node.child_by_field_name("name"))

    @property
    def body(self) -> Node | None:
        """The braces of a module, an `impl`, a trait or a type. Fields count as items."""
        body = self.node.child_by_field_name("body")
        return body if body and body.type in _BODIES else None

    @property
    def is_trait_impl(self) -> bool:
        return self.node.child_by_field_name("trait") is not None

    @property
    def is_test(self) -> bool:
        is_marked = any(_TEST_ATTRIBUTE.match(compact(each)) for each in self.attributes)
        return is_marked and self.node.type == "function_item"

    @functools.cached_property
    def is_test_only(self) -> bool:
        """Whether the item is compiled only for tests, going by its own attributes."""
        if self.node.type in ("macro_invocation", "macro_definition"):
            root = [self.node, *ancestors(self.node)][-1]
            if self.name in (*_MACROS_THAT_HOLD_TESTS, *_macros_that_write_only_tests(root)):
                return True
        is_marked_inside = self.body is not None and is_test_only_scope(self.body)
        return self.is_test or is_marked_inside or any(map(requires_test, self.attributes))


def parse_rust(data: bytes) -> Node:
    return parse(GRAMMAR, data)


def compact(node: Node | None) -> str:
    """Return a node's code without spaces and comments."""
    return "".join(text_of(each) for each in tokens(node) if not is_comment(each)) if node else ""


def last_name(node: Node | None) -> str:
    """Return `C` for a type or a path such as `a::b::C<T>`."""
    names = re.findall(r"\w+", text_of(node).partition("<")[0])
    return names[-1] if names else ""


@functools.lru_cache(maxsize=1024)
def items_in(scope: Node) -> Sequence[Item]:
    """Return the items directly in a file or in braces. An inner attribute, such as `#![no_std]`,
    and each line of an inner doc comment count as items."""
    items: list[Item] = []
    heading: list[Node] = []
    for node in scope.named_children:
        if node.type == "attribute_item" or node.child_by_field_name("outer"):
            heading.append(node)
        elif node.type == "empty_statement" and items:
            items[-1] = Item(items[-1].node, items[-1].heading, node.end_byte)
        elif not is_comment(node) or node.child_by_field_name("inner"):
            items.append(Item(_macro_call_in(node) or node, tuple(heading), node.end_byte))
            heading = []
    return items


def _macro_call_in(node: Node) -> Node | None:
    """At the top of a file, the grammar wraps `name!(...);` in a statement."""
    is_wrapper = node.type == "expression_statement" and node.children[0].type == "macro_invocation"
    return node.children[0] if is_wrapper else None


def all_items(scope: Node, around: tuple[Item, ...] = ()) -> Iterator[tuple[Item, ...]]:
    """Yield each item at any depth, as the items around it followed by the item itself."""
    for item in items_in(scope):
        yield (*around, item)
        if item.body:
            yield from all_items(item.body, (*around, item))


def test_only_items(scope: Node) -> Iterator[tuple[Item, ...]]:
    """Yield the outermost test-only items, in the form of `all_items`. What is inside a trait or
    its `impl` is left out, because such a method replaces another and is no helper."""
    for *around, item in all_items(scope):
        is_hidden = any(each.is_test_only or not can_hold_tests(each) for each in around)
        if item.is_test_only and not is_hidden:
            yield (*around, item)


def can_hold_tests(item: Item) -> bool:
    """Return True for a module, or an `impl` without a trait."""
    return item.node.type in ("mod_item", "impl_item") and not item.is_trait_impl


@functools.lru_cache(maxsize=256)
def _macros_that_write_only_tests(root: Node) -> frozenset[str]:
    """Return the names of a file's macros whose every rule writes `#[test]` functions alone."""
    names = set()
    for *_, macro in all_items(root):
        rules = (child for child in macro.node.named_children if child.type == "macro_rule")
        bodies = [rule.child_by_field_name("right") for rule in rules]
        has_code = any(re.search(r"\b(impl|pub)\b", text_of(body)) for body in bodies)
        if bodies and not has_code and all(_ONLY_TESTS.match(compact(body)) for body in bodies):
            names.add(macro.name)
    return frozenset(names)


def is_test_only_scope(scope: Node) -> bool:
    """Return True for a file or a module that has `#![cfg(test)]`."""
    inner = (node for node in scope.named_children if node.type == "inner_attribute_item")
    return any(map(requires_test, inner))


def requires_test(attribute: Node) -> bool:
    """Return True for `#[cfg(test)]`, `#[cfg(all(test, unix))]` and the like."""
    words = [text_of(token) for token in tokens(attribute) if not is_comment(token)]
    condition = words[words.index("[") + 1 : -1] if "[" in words else []
    return condition[:1] == ["cfg"] and _holds_only_in_tests(condition)


def _holds_only_in_tests(condition: Sequence[str]) -> bool:
    if len(condition) < 3:
        return list(condition) == ["test"]
    answers = [_holds_only_in_tests(part) for part in split_arguments(condition[2:-1])]
    if condition[0] == "any":
        return bool(answers) and all(answers)
    return condition[0] in ("cfg", "all") and any(answers)


def split_arguments(words: Sequence[str]) -> list[list[str]]:
    """Split tokens at each comma that is in no brackets."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += (word == "(") - (word == ")")
        if word == "," and depth == 0:
            arguments.append([])
        else:
            arguments[-1].append(word)
    return [argument for argument in arguments if argument]
