"""Separating a bug report's fenced code blocks from its running text.

Trac's and Jira's code blocks are treated as Markdown's. HTML comments, which issue templates leave
behind, are dropped. A span is a piece of inline code between backticks.
"""

from dataclasses import dataclass

from markdown_it import MarkdownIt

_WITH_HTML = MarkdownIt("commonmark").disable("inline")
_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable("inline")
_SPANS = MarkdownIt("zero").enable("backticks")
_FENCE_LINES = ("{{{", "}}}", "{code}", "{noformat}", "<pre>", "</pre>")
_FENCE_STARTS = ("{{{#!", "{code:")
# Characters from Unicode's private use area, which ordinary text does not contain.
SPAN_START, SPAN_END = "\ue000", "\ue001"


@dataclass(frozen=True)
class Region:
    """Consecutive lines of a report: either one fenced block, or the text between two."""

    lines: list[str]
    start: int
    """The report's line at which it begins, from 0."""
    fence: str | None
    """The language of a fenced block, which may be empty. None for running text."""


def regions(lines: list[str]) -> list[Region]:
    """Split a report's lines into fenced blocks and running text, in order.

    Code that is only indented counts as running text, and `>>>` is not read as a quotation: many
    reports are not Markdown at all.
    """
    lines = [_as_markdown(line) for line in _without_comments(lines)]
    found, done = [], 0
    for token in _BLOCKS.parse("\n".join(lines)):
        if token.type == "fence" and token.map:
            start, end = token.map
            found.append(_running_text(lines[done:start], done))
            language = token.info.strip().lower().partition(" ")[0]
            found.append(Region(token.content.removesuffix("\n").split("\n"), start + 1, language))
            done = end
    return [*found, _running_text(lines[done:], done)]


def replace_spans(text: str) -> tuple[str, list[str]]:
    """Return the text with each span replaced by a placeholder, and the list of spans.

    A placeholder is the span's index between SPAN_START and SPAN_END. The text can then be split at
    punctuation without cutting through code.
    """
    text = text.replace(SPAN_START, "").replace("{{{", "`").replace("}}}", "`")
    marked: list[str] = []
    spans: list[str] = []
    for token in _SPANS.parseInline(text)[0].children or []:
        if token.type == "code_inline":
            marked.append(f"{SPAN_START}{len(spans)}{SPAN_END}")
            spans.append(token.content.strip())
        else:
            marked.append(token.content)
    return "".join(marked), spans


def _without_comments(lines: list[str]) -> list[str]:
    """Remove HTML comments, keeping the number of lines."""
    lines = list(lines)
    for token in _WITH_HTML.parse("\n".join(lines)):
        if token.type in ("html_block", "inline") and token.map and "<!--" in token.content:
            start, end = token.map
            text = "\n".join(lines[start:end])
            # Code that is about HTML may hold a comment of its own.
            if token.type == "html_block" or not any(quote in text for quote in "`\"'"):
                lines[start:end] = _strip_comments(text).split("\n")
    return lines


def _strip_comments(text: str) -> str:
    """Replace each `<!-- ... -->` by the line breaks that it held."""
    kept, *comments = text.split("<!--")
    for piece in comments:
        comment, closed, rest = piece.partition("-->")
        if closed:
            kept += "\n" * comment.count("\n") + rest
        else:
            kept += piece
    return kept


def _as_markdown(line: str) -> str:
    """Turn another tracker's fence into Markdown's, and no-break indentation into spaces."""
    bare = line.strip()
    if bare in _FENCE_LINES or bare.startswith(_FENCE_STARTS):
        return "```"
    # Word processors and web pages indent with no-break spaces.
    indent = len(line) - len(line.lstrip(" \t\u00a0"))
    return line[:indent].replace("\u00a0", " ") + line[indent:]


def _running_text(lines: list[str], start: int) -> Region:
    """Return a region of running text, without the `> ` that marks quoted lines."""
    unquoted = (line[2:] if line.startswith("> ") or line == ">" else line for line in lines)
    return Region([_tabs_as_spaces(line) for line in unquoted], start, None)


def _tabs_as_spaces(line: str) -> str:
    rest = line.lstrip(" \t")
    return line[: len(line) - len(rest)].replace("\t", "    ") + rest
