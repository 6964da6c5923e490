"""Splitting a bug report into pieces: Python statements with their output, tracebacks and text.

The scanner tries each line as a prompt, a comment, a traceback and code, and takes it as text if it
is none of those. Each `_scan_*` method gets the index of a line in the current region. It returns
the index of the next unread line, or None if that kind of piece does not begin there.
"""

import ast
import re
import textwrap

from failfirst.judge.quotes import INTERPRETER_CRASHES
from failfirst.languages.python.syntax import parse
from failfirst.repro.reading.code import as_python, indent_of, statement_at, trailing_comment
from failfirst.repro.reading.markup import Region, regions
from failfirst.repro.reading.pieces import Piece, ReportStatement, Text
from failfirst.repro.reading.tracebacks import PROMPT, begins_a_traceback, traceback_at

MAX_STATEMENTS = 300
_MAX_LINE = 5000
# A line that only looks like the start of code is costly. Unbounded, a log takes quadratic time.
_MAX_FAILED_LOOKAHEADS = 150
_NOT_PYTHON = {
    *("c", "c++", "cpp", "css", "diff", "dockerfile", "go", "ini", "java", "javascript", "js"),
    *("patch", "rst", "rust", "sql", "toml", "yaml", "yml"),
}
_CONTINUATION = re.compile(r"\s*(\.\.\.+:?|\u2026)(?: |$)")
_IPYTHON_OUT = re.compile(r"\s*Out ?\[\d+\]:\s?")
_BULLET = re.compile(r"\s*([-*+]|\d+[.)]) +(?=\S)")
_COMMENT = re.compile(r"\s*(#+|//)\s?(.*)")
_OPENS_MORE_LINES = re.compile(
    r"\s*(@|(if|for|while|with|try|def|class)\b.*:\s*$)|.*(\"\"\"|\'\'\'|\\$)"
)
_TEST_LOG = re.compile(r"=+ (test session starts|FAILURES|ERRORS)|_{3,} .+ _{3,}$|self = \S")
_ABOUT_THE_LINE_ABOVE = re.compile(r"(?i)\W*(expect|actual|got|=>|->|\w+(Error|Exception)\b)")


def scan(lines: list[str]) -> list[Piece]:
    """Return the pieces of a report, in order."""
    scanner = _Scanner()
    for region in regions(lines):
        scanner.read(region)
    return scanner.pieces


class _Scanner:
    """Collects `pieces` from one region (a fenced block, or running text) after another."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._block = 0
        self._statements = self._failed_lookaheads = 0

    def read(self, region: Region) -> None:
        """Add a region's pieces. Diffs and code in other languages are skipped."""
        self._region, self._lines = region, region.lines
        self._fenced = region.fence is not None
        self._block += 1
        if region.fence in _NOT_PYTHON or (self._fenced and _is_diff(region.lines)):
            return
        # A closing fence typed at the end of the last line of code.
        self._lines = [line.removesuffix("```") if self._fenced else line for line in self._lines]
        log_lines = _pytest_log_lines(self._lines) if self._fenced else set()
        position = 0
        while position < len(self._lines):
            line = self._lines[position]
            if position in log_lines:
                is_error = line.startswith("E ") or "Traceback" in line
                end = self._scan_traceback(position) if is_error else None
                position = end or position + 1
                continue
            if not line.strip() or set(line.strip()) <= set("-=_`~"):
                position += 1
            elif len(line) > _MAX_LINE or self._statements >= MAX_STATEMENTS:
                position = self._scan_text(position)
            elif PROMPT.match(line):
                position = self._scan_prompt(position)
            else:
                position = (
                    self._scan_comment(position)
                    or self._scan_traceback(position)
                    or self._scan_code(position)
                    or self._scan_text(position)
                )

    def _add_statements(
        self, source: str, start: int, end: int, *, prompted: bool
    ) -> ReportStatement:
        """Add a piece for each statement in `source`, and return the last."""
        module, offset = parse(source), self._region.start
        assert module is not None
        lines = source.split("\n")
        for node in module.body[:MAX_STATEMENTS]:
            self._statements += 1
            first = min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
            code, comment = trailing_comment("\n".join(lines), node)
            code = "\n".join(code.split("\n")[first - 1 :]).encode()[node.col_offset :].decode()
            if node is not module.body[-1] and ";" in lines[(node.end_lineno or 1) - 1]:
                comment = ""
            alone = parse(code)
            if alone is None:  # the text that was cut out is not valid by itself
                code = ast.unparse(node)
                alone = ast.parse(code)
            parsed = alone.body[0]
            statement = ReportStatement(
                code, parsed, offset + start, offset + end, self._block, comment, prompted
            )
            self.pieces.append(statement)
        return statement

    def _scan_code(self, start: int) -> int | None:
        """Read a statement that has no prompt before it. It may be an item of a list."""
        lines = self._lines
        reads_ahead = _may_span_lines(lines[start])
        if reads_ahead and self._failed_lookaheads > _MAX_FAILED_LOOKAHEADS:
            return None
        if (bullet := _BULLET.match(lines[start])) and not self._fenced:
            margin = " " * bullet.end()
            found = statement_at(
                [margin + lines[start][bullet.end() :], *lines[start + 1 :][:99]], 0
            )
            found = found and (found[0], start + found[1])
        else:
            found = statement_at(lines, start)
        if found is None or not _is_code(found[0], self._fenced):
            if reads_ahead:
                self._failed_lookaheads += 1
            return None
        self._add_statements(found[0], start, found[1], prompted=False)
        return found[1]

    def _scan_prompt(self, start: int) -> int:
        """Read what was typed at a `>>>` or `In [1]:` prompt, and its output."""
        lines = self._lines
        prompt = PROMPT.match(lines[start])
        assert prompt is not None
        typed, end = [lines[start][prompt.end() :]], start + 1
        while end < len(lines) and (more := _continuation(lines[end], prompt)) is not None:
            typed.append(more)
            end += 1
        source = as_python(textwrap.dedent("\n".join(t for t in typed if t[:1] not in ("%", "!"))))
        statement = self._add_statements(source, start, end, prompted=True) if source else None
        return self._scan_output(end, statement, indent_of(lines[start]))

    def _scan_output(self, start: int, statement: ReportStatement | None, margin: int) -> int:
        """Read the output or traceback after a prompt, and attach it to `statement`. `margin` is
        the prompt's indentation."""
        lines = self._lines
        following = next((n for n in range(start, len(lines))[:3] if lines[n].strip()), start)
        if following < len(lines) and set(lines[following].strip()) == {"-"}:
            following += 1
        if following < len(lines) and (end := self._scan_traceback(following, statement)):
            return end
        if following < len(lines) and _IPYTHON_OUT.match(lines[following]):
            start = following
        end = start
        while end < len(lines) and lines[end].strip() and not PROMPT.match(lines[end]):
            if end > start and (not self._fenced and _reads_as_prose(lines[end], margin)):
                break
            end += 1
        shown = "\n".join(
            line[min(margin, indent_of(line)) :].rstrip() for line in lines[start:end]
        )
        if statement is None or not shown or shown.startswith("Traceback"):
            return end
        if INTERPRETER_CRASHES.search(shown.partition("\n")[0][:80]):
            return end  # the shell says this, and the statement shows nothing
        if not isinstance(statement.node, ast.Expr | ast.For | ast.With):
            return start  # it has no output, so this is prose
        if label := _IPYTHON_OUT.match(shown):
            shown = shown[label.end() :]
        shown = shown.strip("\n")
        statement.shown, statement.end = shown, self._region.start + end
        return end

    def _scan_comment(self, position: int) -> int | None:
        """Read a comment line. One that is about the statement above is attached to that."""
        comment = _COMMENT.match(self._lines[position])
        last = self.pieces[-1] if self.pieces else None
        line = self._region.start + position
        follows = (
            isinstance(last, ReportStatement) and last.end == line and last.block == self._block
        )
        if comment is None or not (self._fenced or (follows and len(comment[1]) < 3)):
            return None
        rest = (text for text in self._lines[position + 1 :][:20] if not _COMMENT.match(text))
        ends_the_example = not next(rest, "").strip()
        if isinstance(last, ReportStatement) and follows:
            if ends_the_example or _ABOUT_THE_LINE_ABOVE.match(comment[2]):
                last.comment, last.end = f"{last.comment}\n{comment[2]}".strip(), line + 1
                return position + 1
        self.pieces.append(Text(f"# {comment[2]}", line, line + 1, self._block, fenced=True))
        return position + 1

    def _scan_traceback(
        self, position: int, statement: ReportStatement | None = None
    ) -> int | None:
        """Read a traceback. `statement` is what raised it, if that is known."""
        reads_ahead = begins_a_traceback(self._lines[position])
        is_over_limit = reads_ahead and self._failed_lookaheads > _MAX_FAILED_LOOKAHEADS
        found = None if is_over_limit else traceback_at(self._lines, position)
        if found is None:
            if reads_ahead:
                self._failed_lookaheads += 1
            return None
        end = found.end
        found.start, found.end = self._region.start + end - 1, self._region.start + end
        found.block, found.statement = self._block, statement
        self.pieces.append(found)
        return end

    def _scan_text(self, position: int) -> int:
        """Read one line as text. A paragraph of prose gets a block number of its own."""
        text, line = self._lines[position].rstrip(), self._region.start + position
        last = self.pieces[-1] if self.pieces else None
        if (
            isinstance(last, Text)
            and last.end == line
            and _continues_text(last, text, self._fenced)
        ):
            last.text += f"\n{text}" if self._fenced else f" {text.strip()}"
            last.end = line + 1
            return position + 1
        if self._fenced:
            self.pieces.append(Text(text, line, line + 1, self._block, fenced=True))
        else:
            self.pieces.append(Text(text, line, line + 1, self._block + 1, fenced=False))
            self._block += 2  # whatever follows the prose begins another block
        return position + 1


def _may_span_lines(line: str) -> bool:
    """Return True if a statement that begins with this line would go on below it."""
    opened = sum(line.count(bracket) for bracket in "([{")
    closed = sum(line.count(bracket) for bracket in ")]}")
    return bool(_OPENS_MORE_LINES.match(line)) or opened > closed


def _continuation(line: str, prompt: re.Match[str]) -> str | None:
    """Return the code on a line that continues what was typed at `prompt`, or None."""
    if dots := _CONTINUATION.match(line):
        return line[dots.end() :]
    if PROMPT.match(line) or not line.strip() or _IPYTHON_OUT.match(line):
        return None
    # In a notebook's cell, further lines have no prompt and are aligned with the first.
    is_lined_up = prompt[1] != ">>>" and indent_of(line) >= prompt.end()
    return line[prompt.end() :] if is_lined_up else None


def _continues_text(last: Text, text: str, fenced: bool) -> bool:
    """Return True if a line belongs to the text before it: more output, or a wrapped sentence."""
    if last.fenced != fenced or last.text.startswith("#") or len(last.text) > 5000:
        return False
    is_wrapped = len(last.text) > 50 and last.text[-1] not in ".:!?*" and last.start > 0
    return fenced or (is_wrapped and (text.strip()[0].islower() or text.strip()[0] == "`"))


def _pytest_log_lines(lines: list[str]) -> set[int]:
    """Return the indexes of the lines that pytest printed. The code that they quote is not the
    reporter's example."""
    marks = {line[:2] for line in lines}
    is_excerpt = {"> ", "E "} <= marks and not any(map(_TEST_LOG.match, lines))
    found, inside = set(), is_excerpt
    for number, line in enumerate(lines):
        inside = bool(_TEST_LOG.match(line)) or (inside and not line.startswith("$ "))
        if inside:
            found.add(number)
    return found


def _is_diff(lines: list[str]) -> bool:
    return any(line.startswith(("@@ -", "diff --git ")) for line in lines)


def _reads_as_prose(line: str, margin: int) -> bool:
    """Return True if a line is left of the margin, begins with three words, or ends in a colon."""
    return (
        indent_of(line) < margin or re.match(r"[^\W\d]+,?( [^\W\d]+,?){2}|.*:$", line) is not None
    )


def _is_code(source: str, fenced: bool) -> bool:
    """Return True if valid Python is really meant as code. Much prose and output happens to parse,
    such as `Note: this`, `Description` and `[1, 2]`."""
    module = parse(source)
    assert module is not None
    node = module.body[0]
    if isinstance(node, ast.AnnAssign):
        return node.value is not None and fenced
    if not isinstance(node, ast.Expr):
        return not isinstance(node, ast.Pass | ast.Raise)
    calls = [n for n in ast.walk(node) if isinstance(n, ast.Call)]
    if not fenced:
        # "Crash (again)" is a title, and "latex() and more" a sentence.
        is_call = isinstance(node.value, ast.Call | ast.Attribute | ast.Subscript | ast.Compare)
        return is_call and bool(calls) and not re.match(r"[\w.]+ \(|\S+ (is|in|not) ", source)
    if isinstance(node.value, ast.BinOp):
        return bool(calls) or not re.match(r"\w+ [-/]\w", source)  # a shell line: `ls -l`
    looks_up = isinstance(node.value, ast.Name | ast.Attribute | ast.Subscript)
    return bool(calls) or looks_up or bool(re.search(r"== |==[^\d]", source))  # not `pytz==2023.3`
