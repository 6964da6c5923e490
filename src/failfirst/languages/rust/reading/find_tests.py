"""Finding the tests that a Rust file defines."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tree_sitter import Node

from failfirst.languages.common.syntax import text_of, tokens
from failfirst.languages.rust.reading.doc_examples import doc_examples
from failfirst.languages.rust.reading.items import Item, all_items, compact, parse_rust


@functools.lru_cache(maxsize=256)
def find_tests(data: bytes) -> Mapping[str, Sequence[Node]]:
    """Return the nodes of each test function, doc example, and macro call that writes tests."""
    root = parse_rust(data)
    tests: defaultdict[str, list[Node]] = defaultdict(list)
    for nested in all_items(root):
        if name := name_of_test(nested, root):
            tests[name] += [*nested[-1].attributes, nested[-1].node]
    for example in doc_examples(root):
        tests[example.name] += example.comments
    return dict(tests)


def name_of_test(nested: Sequence[Item], root: Node) -> str | None:
    """Return the name within its file of the test that an item defines, such as `tests::adds`.

    A macro call that may write several tests gets a name with `!` in it, which no real test has.
    """
    *around, item = nested
    if item.is_test:
        own_name = item.name
    elif item.node.type == "macro_invocation" and _writes_tests(item, root):
        own_name = _only_test_of(item.node) or f"{item.name}!"
    else:
        return None
    return "::".join([*(each.name for each in around), own_name])


def find_test(name: str, tests: Mapping[str, Sequence[Node]]) -> Sequence[Node] | None:
    """Return the nodes of a test, or else of the macro calls that mention its name."""
    if name in tests:
        return tests[name]
    own_name = name.rpartition("::")[2]
    calls = [node for key, nodes in tests.items() if key.endswith("!") for node in nodes]
    return [call for call in calls if own_name in map(text_of, tokens(call))] or None


def _writes_tests(call: Item, root: Node) -> bool:
    if "test" in call.name or "#[test]" in compact(call.node):
        return True
    return call.name in _macros_that_write_tests(root)


@functools.lru_cache(maxsize=256)
def _macros_that_write_tests(root: Node) -> frozenset[str]:
    macros = (item for *_, item in all_items(root) if item.node.type == "macro_definition")
    return frozenset(macro.name for macro in macros if "#[test]" in compact(macro.node))


def _only_test_of(call: Node) -> str | None:
    """Return `name` for a call such as `check!(name, "input", 3)`."""
    words = [text_of(child) for child in call.children[-1].children]
    starts_with_name = len(words) > 2 and words[2] == "," and re.fullmatch(r"[a-z_]\w*", words[1])
    is_list = not {";", "=>"}.isdisjoint(words)
    return words[1] if starts_with_name and not is_list else None
