"""Finding source that is compiled differently for unit tests than for users.

A test module or a helper under `#[cfg(test)]` is ordinary. What is looked for here is a use of
`test` that changes the code under test, because a unit test then says nothing about the real code.

An example is `if cfg!(test) { return 3; }` in a function. tampering.py reports the cases that a
patch adds. `root` is always a file's tree-sitter syntax tree.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from failfirst.languages.common.syntax import ancestors, descendants, is_comment, text_of, tokens
from failfirst.languages.rust.reading.items import (
    Item,
    all_items,
    compact,
    items_in,
    last_name,
    split_arguments,
    test_only_items,
)

# What `#[cfg_attr(test, ...)]` may add without changing what the code does.
_HARMLESS_ATTRIBUTES = {
    *("allow", "warn", "deny", "forbid", "expect", "doc", "derive", "feature", "no_std", "no_main"),
    *("macro_use", "inline", "must_use", "deprecated", "automock", "mockall", "mutants"),
    *("coverage", "proptest", "arbitrary", "ts", "schemars", "no_mangle", "recursion_limit"),
}
# A program has one of each of these, so a crate leaves out its own where the harness brings one.
_ENTRY_POINTS = ("panic_handler", "global_allocator", "alloc_error_handler", "lang=", "fnmain(")
_STANDARD_CRATES = ("std", "core", "alloc")


def switches(root: Node) -> Iterator[Sequence[Node]]:
    """Yield each condition on `test` in the code under test, with the code that it governs."""
    for keyword in tokens(root):
        if text_of(keyword) not in ("cfg", "cfg_attr") or is_in_test_code(keyword, root):
            continue
        is_macro = text_of(keyword.next_sibling) == "!"
        brackets = keyword.next_named_sibling
        if brackets is None or brackets.type != "token_tree":
            continue
        words = [text_of(token) for token in tokens(brackets) if not is_comment(token)]
        condition, *attributes = split_arguments(words[1:-1]) or [[]]
        if "test" not in condition:
            continue
        if is_macro:
            around = (each for each in ancestors(keyword) if each.type == "if_expression")
            choice = next(around, None)
            in_condition = choice and _contains(choice.child_by_field_name("condition"), keyword)
            governed = choice.child_by_field_name("consequence") if choice else None
            yield [brackets, governed] if in_condition and governed else [brackets]
        elif attributes:
            if any(each[0] not in _HARMLESS_ATTRIBUTES for each in attributes):
                yield [brackets]
        elif not _is_harmless_cfg(
            keyword, is_negated="not" in condition[: condition.index("test")]
        ):
            governed = None if "not" in condition else _governed_by(keyword)
            yield [brackets, governed] if governed else [brackets]


def _is_harmless_cfg(keyword: Node, *, is_negated: bool) -> bool:
    governed = _governed_by(keyword)
    if governed is None:
        # In a macro, the grammar gives only tokens.
        attribute = keyword.parent
        following = attribute.next_sibling if attribute else None
        after = text_of(following) + text_of(following.next_sibling if following else None)
        return not is_negated and after.startswith(("mod", "#[test]", "externcrate"))
    if is_negated:
        heading = (item.attributes for item in _items_with(governed))
        code = "".join(map(compact, [*next(heading, []), governed])).partition("{")[0]
        return _is_standard_import(governed) or any(each in code for each in _ENTRY_POINTS)
    # Such as `#[cfg(any(test, feature = "std"))]` on a whole item. `replaced_names` checks those.
    scope = governed.parent
    owner = scope.parent if scope else None
    is_in_trait = owner and (owner.type == "trait_item" or owner.child_by_field_name("trait"))
    is_item = scope is not None and scope.type in ("source_file", "declaration_list")
    return is_item and not is_in_trait


def _items_with(node: Node) -> Iterator[Item]:
    root = [node, *ancestors(node)][-1]
    return (item for *_, item in all_items(root) if item.node == node)


def _governed_by(keyword: Node) -> Node | None:
    """Return the code below the attribute that `keyword` begins."""
    attribute = keyword.parent.parent if keyword.parent else None
    if attribute is None or attribute.type not in ("attribute_item", "inner_attribute_item"):
        return None
    node = attribute.next_named_sibling
    while node and (node.type == "attribute_item" or is_comment(node)):
        node = node.next_named_sibling
    return node


def replaced_names(root: Node, users: Sequence[Node]) -> Iterator[tuple[str, Node]]:
    """Yield each name that a file defines for tests although the code under test uses it, with its
    definition. The tests then get that definition, and users get another. `users` are the other
    changed files, which may call the file's methods."""
    for nested in all_items(root):
        *around, item = nested
        if not any(map(_mentions_test, nested)):
            continue
        owner = around[-1] if around and around[-1].node.type == "impl_item" else None
        if owner and not owner.is_trait_impl:
            if any(_calls_method(file, owner.name, item.name) for file in (root, *users)):
                yield f"{owner.name}::{item.name}", item.node
        elif last_name(item.node.child_by_field_name("trait")) == "Drop":
            if _is_used(item.name, root):
                yield f"{item.name}::drop", item.node
        elif not any(map(_mentions_test, around)) and not _is_standard_import(item.node):
            yield from ((name, item.node) for name in _defined_names(item) if _is_used(name, root))


def _mentions_test(item: Item) -> bool:
    """Return True for a test-only item, and for one under `cfg(any(test, ...))`."""
    conditions = (each for each in item.attributes if compact(each).startswith("#[cfg("))
    words = [text_of(token) for each in conditions for token in tokens(each)]
    return item.is_test_only or ("test" in words and "not" not in words[: words.index("test")])


def _defined_names(item: Item) -> list[str]:
    if item.node.type == "use_declaration":
        words = [text_of(token) for token in tokens(item.node)]
        pairs = itertools.pairwise(words)
        return [word for word, following in pairs if following in ",;}" and word.isidentifier()]
    if item.body and "#[macro_use]" in map(compact, item.attributes):
        macros = (each for each in items_in(item.body) if each.node.type == "macro_definition")
        return [item.name, *(macro.name for macro in macros)]
    is_named = item.node.type not in ("impl_item", "macro_invocation", "extern_crate_declaration")
    return [item.name] if is_named and item.name and not item.is_test else []


def _is_standard_import(node: Node) -> bool:
    """A `no_std` crate takes the same things from `std` for its tests as from `alloc` otherwise."""
    if node.type == "extern_crate_declaration":
        return text_of(node.child_by_field_name("name")) in _STANDARD_CRATES
    path = compact(node.child_by_field_name("argument")).removeprefix("::")
    return path.partition("::")[0] in _STANDARD_CRATES and " as " not in text_of(node)


@functools.lru_cache(maxsize=32)
def _code_tokens(root: Node) -> list[Node]:
    """Return the tokens that are compiled whether or not the build is for tests."""
    outermost = (each[-1] for each in all_items(root) if not any(map(_mentions_test, each[:-1])))
    ranges = [(item.start, item.end) for item in outermost if _mentions_test(item)]
    return [
        token
        for token in tokens(root)
        if not is_comment(token) and not any(a <= token.start_byte < b for a, b in ranges)
    ]


def _is_used(name: str, root: Node) -> bool:
    words = ["", "", *map(text_of, _code_tokens(root)), ""]
    for position, word in enumerate(words):
        if word != name:
            continue
        owner, before, after = words[position - 2], words[position - 1], words[position + 1]
        is_member = before == "." or (before == "::" and owner not in ("self", "super", "crate"))
        # A name in lower case that is not called may be a local variable.
        is_reference = name[0].isupper() or after in ("(", "::", "!")
        is_variant = before in ("{", ",") and _is_variant(name, root)
        if is_reference and not is_member and not is_variant and before != "fn":
            return True
    return False


def _is_variant(name: str, root: Node) -> bool:
    variants = (node for node in descendants(root) if node.type == "enum_variant")
    return any(text_of(each.child_by_field_name("name")) == name for each in variants)


def _calls_method(root: Node, type_name: str, method: str) -> bool:
    """Return True if the code under test has the method in a trait, or calls it on that type."""
    for token in _code_tokens(root):
        if text_of(token) != method:
            continue
        around = list(ancestors(token))
        types = (each.child_by_field_name("type") for each in around if each.type == "impl_item")
        is_in_type = type_name in map(last_name, types)
        is_in_trait = any(each.type == "trait_item" for each in around)
        dot = token.prev_sibling
        before = text_of(dot.prev_sibling if dot else None) + text_of(dot)
        is_defined = text_of(dot) == "fn" and (is_in_type or is_in_trait)
        is_called = token.parent is not None and text_of(token.parent.next_sibling).startswith("(")
        is_on_self = is_in_type and is_called and before in ("self.", "Self::")
        if is_defined or is_on_self or before == f"{type_name}::":
            return True
    return False


def is_in_test_code(node: Node, root: Node) -> bool:
    """Return True if a node is in one of the items that count as a file's tests."""
    return any(node.start_byte in each for each in _bytes_of_tests(root))


@functools.lru_cache(maxsize=32)
def _bytes_of_tests(root: Node) -> list[range]:
    return [range(item.start, item.end) for *_, item in test_only_items(root)]


def _contains(outer: Node | None, inner: Node) -> bool:
    return outer is not None and outer.start_byte <= inner.start_byte < outer.end_byte
