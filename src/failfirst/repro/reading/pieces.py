"""The three kinds of piece into which a bug report is split: code, text and tracebacks.

`start` and `end` are a piece's lines in the report, counted from 0 with `end` excluded. `block`
numbers a group of pieces that have no prose between them, such as one fenced example.
"""

import ast
from dataclasses import dataclass


@dataclass(eq=False)
class ReportStatement:
    """One Python statement of the report. `comment` is the comment beside or below it. `prompted`
    is True if it was typed at a prompt such as `>>>`."""

    source: str
    node: ast.stmt
    start: int
    end: int
    block: int
    """Statements with no prose between them share a block."""
    comment: str = ""
    prompted: bool = False
    shown: str | None = None
    """The output that the report shows below this statement, or None if it shows none."""
    inline: bool = False
    """True for code inside a sentence, which may be a mere mention and not an example."""
    is_model: bool = False
    """True if the statement defines a Django model."""

    @property
    def printed(self) -> ast.expr | None:
        """The expression `x` if this statement is `print(x)`, and otherwise None."""
        call = self.node.value if isinstance(self.node, ast.Expr) else None
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "print":
            if len(call.args) == 1 and not call.keywords:
                return None if isinstance(call.args[0], ast.Starred) else call.args[0]
        return None

    @property
    def subject(self) -> ast.expr | None:
        """The expression that holds the statement's result: `f(1)` for `f(1)` or `print(f(1))`, and
        `x` for `x = f(1)`. None for any other kind of statement."""
        if isinstance(self.node, ast.Expr):
            return self.printed or self.node.value
        if isinstance(self.node, ast.Assign) and isinstance(self.node.targets[0], ast.Name):
            return self.node.targets[0]
        return None

    def segment(self, node: ast.expr) -> str:
        """Return the source of an expression in this statement, as written if that is one line."""
        text = ast.get_source_segment(self.source, node)
        return text if text and "\n" not in text else ast.unparse(node)


@dataclass(eq=False)
class Text:
    """Lines that are not code: prose, or output or comments inside a fenced block."""

    text: str
    start: int
    end: int
    block: int
    fenced: bool


@dataclass(eq=False)
class Traceback:
    """A pasted exception: its class's name, its message, and the functions in its stack."""

    name: str
    message: str
    functions: list[str]
    start: int
    end: int
    block: int
    statement: ReportStatement | None = None
    """The statement that raised the exception, if it was typed at a prompt just above."""


Piece = ReportStatement | Text | Traceback
