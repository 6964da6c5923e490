"""Finding each test's code, and matching it to the id that the runner gives the test."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tree_sitter import Node

from failfirst.languages.common.syntax import ancestors, descendants, text_of
from failfirst.languages.javascript.reading.syntax import FUNCTIONS, arguments_of, name_chain

COMPUTED = "${}"
"""Stands in a name for a part of the title that is known only when the test runs."""

_TESTS = ("test", "it", "xtest", "xit", "fit")
_GROUPS = ("describe", "suite", "xdescribe", "fdescribe")
_TABLES = {"each", "for"}
_MODIFIERS = {
    *("only", "skip", "todo", "fails", "failing", "concurrent", "sequential", "shuffle"),
    *("skipIf", "runIf", *_TABLES, *_TESTS, *_GROUPS),
}
_PLACEHOLDER = re.compile(r"%[sdifjoOpc#$]|\$[\w#][\w.]*")
_CHECKS = re.compile(r"(?i)expect|assert|should|check|verify|equal|match|valid|test|^(ok|t|done)$")
_ESCAPE = re.compile(r"\\(u\{[\da-fA-F]{1,5}\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|.)", re.DOTALL)


def find_tests(root: Node) -> dict[str, list[Node]]:
    """Return the calls that declare tests, by name, such as "group::title"."""
    tests = defaultdict(list)
    waiting: list[tuple[Node, tuple[str, ...]]] = [(root, ())]
    while waiting:
        node, groups = waiting.pop()
        declared = _declaration(node)
        if declared in _TESTS:
            tests["::".join([*groups, _title(node)])].append(node)
            continue
        if declared in _GROUPS:
            groups = (*groups, _title(node))
        waiting.extend((child, groups) for child in reversed(node.named_children))
    return dict(tests)


def find_test(name: str, tests: Mapping[str, Sequence[Node]]) -> Sequence[Node] | None:
    """Return the calls that may have declared the test that the runner calls `name`."""
    if name in tests:
        return tests[name][:1]
    # The runner's hooks number the tests that share a title.
    numbered = re.fullmatch(r"(.*) #(\d+)", name)
    if numbered and numbered[1] in tests:
        calls, index = tests[numbered[1]], int(numbered[2]) - 1
        if index < len(calls):
            return calls[index : index + 1]
        return calls[-1:] if _may_be_called_again(calls[-1]) else None
    matching = [known for known in tests if _pattern(known).fullmatch(name)]
    if not matching:
        # A helper function may declare a test in whichever group calls it.
        in_helpers = (known for known in tests if _is_in_helper(tests[known][0]))
        titles = name.split("::")
        endings = ["::".join(titles[start:]) for start in range(1, len(titles))]
        matching = [known for known in in_helpers if any(map(_pattern(known).fullmatch, endings))]
    most_fixed_text = max(map(_fixed_length, matching), default=0)
    best = [known for known in matching if _fixed_length(known) == most_fixed_text]
    return [call for known in best for call in tests[known]] or None


def has_assertions(test: Node) -> bool:
    """Return False only for a test whose body is written out, and has no sign of a check."""
    bodies = [argument for argument in arguments_of(test) if argument.type in FUNCTIONS]
    if not bodies:
        return len(arguments_of(test)) > 1
    for node in descendants(bodies[-1]):
        is_name = node.type.endswith("identifier")
        if node.type == "throw_statement" or (is_name and _CHECKS.search(text_of(node))):
            return True
    return False


def clean_title(title: str) -> str:
    """Return a title as it is in an id. hooks/channel.cjs does the same to the runner's titles."""
    text = re.sub(r"[\x00-\x20\x7f]+", " ", title).strip(" ")
    return re.sub(r":(?=:|$)|^:", ";", text.replace("[", "(").replace("]", ")")) or "(no title)"


def _declaration(node: Node) -> str | None:
    """Return the function, such as "it" or "describe", with which a call declares something."""
    if node.type != "call_expression" or not arguments_of(node):
        return None
    chain = name_chain(node)
    if not chain or chain[0] not in (*_TESTS, *_GROUPS) or not _MODIFIERS.issuperset(chain):
        return None
    return next(word for word in reversed(chain) if word in (*_TESTS, *_GROUPS))


def _title(call: Node) -> str:
    callee = call.child_by_field_name("function")
    title = _text(arguments_of(call)[0])
    if _TABLES.intersection(name_chain(callee)):
        title = _PLACEHOLDER.sub(COMPUTED, title).replace("%%", "%")
    return clean_title(title)


def _text(node: Node) -> str:
    """Return the value of an expression that makes a string, with COMPUTED for what is unknown."""
    if node.type in ("string", "template_string"):
        parts = (
            COMPUTED if part.type == "template_substitution" else text_of(part)
            for part in node.named_children
        )
        text = _ESCAPE.sub(_unescaped, "".join(parts))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if node.type == "binary_expression" and text_of(node.child_by_field_name("operator")) == "+":
        return "".join(_text(part) for part in node.named_children if part.type != "comment")
    return COMPUTED


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) > 1:
        return chr(int(code[1:].strip("{}"), 16))
    return "" if code == "\n" else " " if code in "nrtvfb0" else code


@functools.lru_cache(maxsize=4096)
def _pattern(name: str) -> re.Pattern[str]:
    anything = "(?:(?!::).)*"
    # A computed part may be empty, and then takes the space beside it away.
    parts = re.split(rf"(?: ?{re.escape(COMPUTED)} ?)+", name)
    fixed = (re.sub(r"(?<!:):(?!:)", "[:;]", re.escape(part)) for part in parts)
    return re.compile(anything.join(fixed) + r"(?: #\d+)?")


def _fixed_length(name: str) -> int:
    return len(name.replace(COMPUTED, ""))


def _may_be_called_again(call: Node) -> bool:
    """Return True if one call may declare several tests: it is in a loop, a table or a helper."""
    in_loop = any(node.type.startswith(("for_", "while_")) for node in ancestors(call))
    chains = (name_chain(node) for node in (call, *ancestors(call)))
    return in_loop or _is_in_helper(call) or any(_TABLES.intersection(chain) for chain in chains)


def _is_in_helper(call: Node) -> bool:
    """Return True if a call is in a function that is not the body of a `describe`."""
    functions = (node for node in ancestors(call) if node.type in FUNCTIONS)
    owners = (function.parent and function.parent.parent for function in functions)
    return any(owner is None or _declaration(owner) not in _GROUPS for owner in owners)
