"""Parsing a file with tree-sitter, and looking through the result."""

import functools
from collections.abc import Collection, Iterator

from tree_sitter import Language, Node, Parser


@functools.lru_cache(maxsize=256)
def parse(grammar: Language, data: bytes) -> Node:
    """Return the root of the syntax tree. Code that does not parse gives a tree with errors."""
    return Parser(grammar).parse(data).root_node


def descendants(node: Node, skip: Collection[str] = ()) -> Iterator[Node]:
    """Yield a node and everything in it, in source order. Nodes of a type in `skip` are left out,
    with all that they hold."""
    waiting = [node]
    while waiting:
        current = waiting.pop()
        if current.type not in skip:
            yield current
            waiting.extend(reversed(current.children))


def ancestors(node: Node) -> Iterator[Node]:
    """Yield the nodes around a node, innermost first."""
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def text_of(node: Node | None) -> str:
    """Return a node's source code, or an empty string for None."""
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")


def lines_of(node: Node) -> range:
    """Return the lines that a node is on, counted from 1."""
    return range(node.start_point.row + 1, node.end_point.row + 2)


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def tokens(node: Node) -> Iterator[Node]:
    """Yield the smallest pieces of code in a node. A comment or a string counts as one piece."""
    waiting = [node]
    while waiting:
        current = waiting.pop()
        is_whole = is_comment(current) or current.type.endswith(("string", "string_literal"))
        if current.child_count and not is_whole:
            waiting.extend(reversed(current.children))
        elif current.end_byte > current.start_byte:
            yield current


def replace_node(data: bytes, node: Node, text: str) -> bytes:
    """Return the file `data` with `text` in the place of one of its nodes."""
    return data[: node.start_byte] + text.encode() + data[node.end_byte :]
