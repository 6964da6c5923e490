"""The code examples in doc comments, which cargo runs as tests."""

import functools
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from tree_sitter import Node

from failfirst.languages.common.syntax import is_comment, text_of
from failfirst.languages.rust.reading.items import all_items, items_in

DOCTEST = "doctest-"
"""An example's name is this and its number. No Rust function can have such a name."""

_MARKDOWN = MarkdownIt("commonmark").disable("inline")
_RUSTDOC_FLAG = re.compile(
    r"rust|should_panic|no_run|ignore.*|compile_fail|edition\d+|test_harness|standalone_crate|E\d+"
)


@dataclass(frozen=True)
class Block:
    """One block of Rust code in Markdown."""

    lines: range
    """Counted from 0, with its fences."""
    flags: tuple[str, ...]
    code: str


@dataclass(frozen=True)
class DocExample:
    name: str
    """Such as `Version::parse::doctest-1`. It holds no line number, since those change."""
    owner: str
    """The name of the item that it documents. Empty for the file itself."""
    comments: tuple[Node, ...]
    lines: tuple[int, ...]
    """Counted from 1."""
    flags: tuple[str, ...]


def rust_blocks(markdown: str) -> list[Block]:
    """Return the blocks that rustdoc takes for Rust: those that name no other language."""
    blocks = []
    for token in _MARKDOWN.parse(markdown):
        if token.type in ("fence", "code_block") and token.map:
            flags = tuple(re.findall(r"[\w-]+", token.info))
            if not flags or any(map(_RUSTDOC_FLAG.fullmatch, flags)):
                blocks.append(Block(range(*token.map), flags, token.content))
    return blocks


def examples_text(comments: Sequence[Node]) -> list[tuple[tuple[str, ...], str]]:
    """Return a value that is equal for doc comments that differ only in their prose."""
    return [(block.flags, block.code) for block, _ in _blocks_in(comments)]


def inner_doc_comments(scope: Node) -> list[Node]:
    """Return the `//!` comments of a file or a module."""
    return [item.node for item in items_in(scope) if is_comment(item.node)]


@functools.lru_cache(maxsize=256)
def doc_examples(root: Node) -> tuple[DocExample, ...]:
    """Return the examples of a file's items, and of the file itself."""
    examples = []
    counts: Counter[tuple[str, ...]] = Counter()
    for owners, comments in _doc_comments(root):
        for block, lines in _blocks_in(comments):
            counts[owners] += 1
            example = DocExample(
                name="::".join([*owners, f"{DOCTEST}{counts[owners]}"]),
                owner=owners[-1] if owners else "",
                comments=tuple(dict.fromkeys(comment for comment, _ in lines)),
                lines=tuple(number for _, number in lines),
                flags=block.flags,
            )
            examples.append(example)
    return tuple(examples)


def _doc_comments(root: Node) -> Iterator[tuple[tuple[str, ...], list[Node]]]:
    """Yield the path of each item within the file, with its doc comments."""
    yield (), inner_doc_comments(root)
    for nested in all_items(root):
        item, owners = nested[-1], tuple(each.name for each in nested if each.name)
        yield owners, [node for node in item.heading if is_comment(node)]
        if item.body:
            yield owners, inner_doc_comments(item.body)


def _blocks_in(comments: Sequence[Node]) -> Iterator[tuple[Block, list[tuple[Node, int]]]]:
    """Yield each example in one item's comments, with the comment and number of each line."""
    texts, places = [], []
    for comment in comments:
        lines = text_of(comment.child_by_field_name("doc")).splitlines() or [""]
        for offset, line in enumerate(lines):
            is_block = comment.type == "block_comment"
            texts.append(re.sub(r"^\s*\*( |$)", " ", line) if is_block else line)
            places.append((comment, comment.start_point.row + 1 + offset))
    if texts:
        for block in rust_blocks(textwrap.dedent("\n".join(texts))):
            yield block, places[block.lines.start : block.lines.stop]
