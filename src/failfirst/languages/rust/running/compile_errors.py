"""Taking out the test code that does not compile, so that the other tests can run.

Code is replaced with spaces, so every line keeps its number. Taking out a helper or an import makes
the tests that use it fail in the next build, and they are taken out in turn.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from failfirst.languages.common.syntax import descendants, text_of
from failfirst.languages.rust.reading.find_tests import name_of_test
from failfirst.languages.rust.reading.items import Item, all_items, can_hold_tests, parse_rust
from failfirst.languages.rust.running.cargo import Message


@dataclass(frozen=True)
class Place:
    file: str
    """As the compiler gives it, which is from the cargo workspace's folder or absolute."""
    byte: int
    line: int


@dataclass(frozen=True)
class RustCompileError:
    summary: str
    rendered: str
    """The whole message, with the code that it points to."""
    lint: str | None
    """The name of the warning, if this is one that the project has turned into an error."""
    places: tuple[Place, ...]
    """The main one comes first. For code that a macro wrote, it is where the macro was called."""


@dataclass(frozen=True)
class CompileRepair:
    """One edit that gets rid of one error."""

    start: int
    end: int
    inserted: bytes = b""
    tests: tuple[str, ...] = ()
    """The names of the tests that it takes out."""


def compile_errors(messages: Sequence[Message]) -> list[RustCompileError]:
    """Return the errors among cargo's messages."""
    errors = []
    for message in messages:
        diagnostic = message.get("message") if message.get("reason") == "compiler-message" else None
        if not diagnostic or not diagnostic["level"].startswith("error"):
            continue
        if diagnostic["message"].startswith("aborting due to"):
            continue
        code = (diagnostic.get("code") or {}).get("code", "")
        spans = sorted(diagnostic["spans"], key=lambda span: not span["is_primary"])
        error = RustCompileError(
            summary=diagnostic["message"].partition("\n")[0],
            rendered=diagnostic.get("rendered") or diagnostic["message"],
            lint=code if code and not re.fullmatch(r"E\d+", code) else None,
            places=tuple(map(_place_of, spans)),
        )
        errors.append(error)
    return list(dict.fromkeys(errors))


def _place_of(span: Message) -> Place:
    while span.get("expansion"):
        span = span["expansion"]["span"]
    return Place(span["file_name"], span["byte_start"], span["line_start"])


def take_out(data: bytes, byte: int, *, is_test_file: bool) -> CompileRepair | None:
    """Return the edit that removes the smallest piece of test code around a byte of a file.

    Returns None if the byte is in the code under test, or in no item at all.
    """
    root = parse_rust(data)
    nested = _items_at(root, byte)
    if not nested or nested[-1].node.is_error:
        return None
    if not is_test_file and not any(item.is_test_only for item in nested):
        return None
    item = nested[-1]
    if entry := _import_at(item.node, byte):
        comma = entry.next_sibling if text_of(entry.next_sibling) == "," else None
        return CompileRepair(entry.start_byte, (comma or entry).end_byte)
    inside = all_items(item.body, nested) if item.body else ()
    names = (name_of_test(each, root) for each in (nested, *inside))
    return CompileRepair(item.start, item.end, tests=tuple(n for n in names if n and "!" not in n))


def allow(data: bytes, byte: int, lint: str) -> CompileRepair | None:
    """Return the edit that allows a lint in the item around a byte. None if that has been tried."""
    nested = _items_at(parse_rust(data), byte)
    attribute = f"#[allow({lint})] ".encode()
    if not nested or data.startswith(attribute, nested[-1].start):
        return None
    return CompileRepair(nested[-1].start, nested[-1].start, attribute)


def repaired(data: bytes, repairs: Sequence[CompileRepair]) -> bytes:
    """Return a file with these edits made."""
    edited = bytearray(data)
    for repair in repairs:
        edited[repair.start : repair.end] = re.sub(rb"[^\n]", b" ", data[repair.start : repair.end])
    removed = [range(repair.start, repair.end) for repair in repairs]
    for repair in sorted(set(repairs), key=lambda repair: repair.start, reverse=True):
        if not any(repair.start in each for each in removed):
            edited[repair.start : repair.start] = repair.inserted
    return bytes(edited)


def _items_at(root: Node, byte: int) -> tuple[Item, ...]:
    """Return the innermost item around a byte that can go by itself, after the items around it. A
    trait's method cannot: without it, a default method might be used in silence."""
    found: tuple[Item, ...] = ()
    for nested in all_items(root):
        if nested[-1].start <= byte < nested[-1].end and all(map(can_hold_tests, nested[:-1])):
            found = nested
    return found


def _import_at(item: Node, byte: int) -> Node | None:
    """Return `b` for a byte of that name in `use a::{b, c};`."""

    def entries() -> Iterator[Node]:
        for node in descendants(item) if item.type == "use_declaration" else ():
            if node.type == "use_list":
                yield from node.named_children

    around = [entry for entry in entries() if entry.start_byte <= byte < entry.end_byte]
    return around[-1] if around else None
