"""Parse YAML into plain values, and record the line of each.

The file may be untrusted, so there are limits on how deeply values nest and on how much text
aliases can repeat. Scalars follow YAML 1.2: `on`, `no` and dates are strings. Keys are always
strings.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from failfirst.errors import InputError

MAX_DEPTH = 60
MAX_REPEATED = 2_000_000
"""What aliases may add to a file, in characters of text plus `_VALUE_SIZE` for each value."""
# A flat cost for each value, so that repeating many tiny values also counts towards the limit.
_VALUE_SIZE = 20

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
# A number with a leading zero is a postcode or an id, and would lose it.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Text copied from a web page is often indented with no-break spaces, which YAML reads as letters.
_NO_BREAK_SPACE = re.compile(r"^[ -]*(\w+:)?\xa0", re.MULTILINE)
_NO_BREAK_SPACE_ERROR = ("A no-break space (U+00A0) stands for a space here.", "Use plain spaces.")
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|seq|map)")


class DocumentError(InputError):
    """The text is not YAML that failfirst accepts. The message gives the file and the line."""

    def __init__(self, name: str, line: int, problem: str, next_step: str) -> None:
        super().__init__(f"{name}:{line}: {problem}", next_step)
        self.name, self.line, self.problem = name, line, problem


@dataclass
class Located:
    """A parsed value, with its line and the lines of the values inside it."""

    data: Any
    line: int
    children: dict[str | int, tuple[int, "Located"]] = field(default_factory=dict)
    """For each key or index, its line and its value."""
    size: int = _VALUE_SIZE
    """Roughly how big the value is with its aliases expanded, to compare with MAX_REPEATED."""
    depth: int = 0
    """How many levels of lists and mappings it has. A scalar has 0."""


def read_yaml(text: str, name: str) -> Located:
    """Parse one YAML document. Raises DocumentError, whose message calls the text `name`."""
    builder = _ValueBuilder(text, name)
    try:
        return builder.document()
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        problem = f"YAML does not allow the character U+{error.character:04X}."
        raise DocumentError(name, line, problem, "Remove it, and save as UTF-8.") from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, name) from None
    except (AssertionError, OverflowError, ValueError) as error:  # a bad escape or %YAML line
        problem = f"This is not valid YAML: {error}."
        raise DocumentError(name, builder.line, problem, "Remove it.") from None


def _syntax_error(error: MarkedYAMLError, text: str, name: str) -> DocumentError:
    """Turn the parser's error into ours. A tab or a no-break space gets its own message."""
    mark = error.problem_mark or error.context_mark
    problem = f"This is not valid YAML: {error.problem}."
    if text[mark.index : mark.index + 1] == "\t":
        return DocumentError(name, mark.line + 1, "YAML does not allow a tab here.", "Use spaces.")
    if no_break_space := _NO_BREAK_SPACE.search(text, 0, mark.index + 1):
        return DocumentError(
            name, text.count("\n", 0, no_break_space.end()) + 1, *_NO_BREAK_SPACE_ERROR
        )
    if error.context and error.context_mark and error.context_mark.line != mark.line:
        problem = f"{problem[:-1]}, {error.context} from line {error.context_mark.line + 1}."
    advice = (
        "Check the indentation, and put quotes round text that holds `: ` or starts with a sign."
    )
    return DocumentError(name, mark.line + 1, problem, advice)


class _ValueBuilder:
    """Builds values from the parser's stream of events.

    The library's own loader would build everything first. Working from events lets each limit be
    checked before the memory is used.
    """

    def __init__(self, text: str, name: str) -> None:
        self.line = 1
        self._events = self._parse(text)
        self._name = name
        self._anchors: dict[str, Located] = {}
        self._repeated = 0

    def _parse(self, text: str) -> Iterator[Any]:
        """Yield the parser's events, and keep `self.line` up to date for error messages."""
        for event in YAML(typ="safe", pure=True).parse(text):
            self.line = event.end_mark.line + 1
            yield event

    def document(self) -> Located:
        """Return the file's one document. Empty documents before or after it are ignored."""
        root = None
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                value = self._value(event, 0)
                if root is None or root.data is None:
                    root = value
                elif value.data is not None:
                    raise self._error(event, "A second document starts.", "Remove the `---`.")
        return root or Located(None, 1)

    def _value(self, event: Any, depth: int) -> Located:
        """Build the value that starts with this event, `depth` levels into the document."""
        if isinstance(event, events.AliasEvent):
            value = self._alias(event)
        elif event.tag and not _STANDARD_TAG.fullmatch(event.tag):
            raise self._error(event, f"The tag {event.tag} is not allowed.", "Put it in quotes.")
        elif isinstance(event, events.ScalarEvent):
            value = Located(self._scalar(event), event.start_mark.line + 1)
            value.size += len(event.value)
        elif depth >= MAX_DEPTH:
            raise self._too_deep(event)
        else:
            value = self._collection(event, depth + 1)
        if depth + value.depth > MAX_DEPTH:
            raise self._too_deep(event)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _alias(self, event: Any) -> Located:
        """Return the value that `*name` refers to, and count its size towards MAX_REPEATED."""
        if (value := self._anchors.get(event.anchor)) is None:
            problem = f"The alias *{event.anchor} names no finished anchor above it."
            raise self._error(event, problem, "If it is text, put it in quotes.")
        self._repeated += value.size
        if self._repeated > MAX_REPEATED:
            problem = "Aliases repeat too much of the file."
            raise self._error(event, problem, "Do not nest aliases in one another.")
        return value

    def _text(self, event: Any) -> str:
        """Return a scalar's text, with each pair of UTF-16 surrogates joined into one character."""
        try:  # JSON writers escape an emoji as two surrogates
            return str(event.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeDecodeError:
            raise self._error(event, "An escape is half a character.", "Remove it.") from None

    def _scalar(self, event: Any) -> Any:
        """Convert a scalar to None, a boolean, a number or a string."""
        text = self._text(event)
        is_tagged_as_text = event.tag and event.tag.endswith(("!", ":str"))
        is_quoted_or_block = not event.tag and event.style
        if is_tagged_as_text or is_quoted_or_block:
            return text
        if text.lower() in _CONSTANTS:
            return _CONSTANTS[text.lower()]
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if _DECIMAL.fullmatch(text) and math.isfinite(float(text)) else text

    def _collection(self, start: Any, depth: int) -> Located:
        """Read the events up to the end of a list or a mapping, and return it."""
        value = Located(None, start.start_mark.line + 1, depth=1)
        is_list = isinstance(start, events.SequenceStartEvent)
        merged: dict[str | int, tuple[int, Located]] = {}
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            key = len(value.children) if is_list else self._key(event, value)
            child = self._value(event if is_list else next(self._events), depth)
            value.size += child.size + len(str(key))
            value.depth = max(value.depth, child.depth + 1)
            if key == "<<" and not event.style:
                merged = self._merged(event, child) | merged
            else:
                value.children[key] = (event.start_mark.line + 1, child)
        value.children = merged | value.children
        items = {key: child.data for key, (_, child) in value.children.items()}
        value.data = list(items.values()) if is_list else items
        return value

    def _key(self, event: Any, mapping: Located) -> str:
        """Return a mapping's next key. Raises DocumentError if it is repeated or is not text."""
        if not isinstance(event, events.ScalarEvent):
            advice = "If this is text that starts with `{` or `[`, put it in quotes."
            raise self._error(event, "A key must be plain text.", advice)
        if not event.style and _NO_BREAK_SPACE.match(event.value):
            raise self._error(event, *_NO_BREAK_SPACE_ERROR)
        if (key := self._text(event)) in mapping.children:
            problem = f"The key `{key}` is already on line {mapping.children[key][0]}."
            raise self._error(event, problem, "Keep one of them.")
        return key

    def _merged(self, event: Any, value: Located) -> dict[str | int, tuple[int, Located]]:
        """Return the entries that a `<<` key brings in. If they share a key, the earliest wins."""
        is_list = isinstance(value.data, list)
        sources = [child for _, child in value.children.values()] if is_list else [value]
        if not all(isinstance(source.data, dict) for source in sources):
            raise self._error(event, "`<<` merges mappings only.", "Point it at a mapping.")
        return {key: entry for source in sources[::-1] for key, entry in source.children.items()}

    def _too_deep(self, event: Any) -> DocumentError:
        return self._error(event, f"Values nest over {MAX_DEPTH} deep.", "Flatten them.")

    def _error(self, event: Any, problem: str, next_step: str) -> DocumentError:
        return DocumentError(self._name, event.start_mark.line + 1, problem, next_step)
