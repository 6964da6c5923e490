"""Looking up the code that a number in one of the probe's messages stands for.

The *probe*, failfirst's code inside the test process, reports only numbers. A *mark* number is a
place in the changed code. A *key*, such as `3#1:size`, starts with the number of a watched function
or of a node in a test's syntax tree. A *step* is one call or statement that ran.
"""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from failfirst.languages.python.behaviour.changed_code import ChangedCode, Mark
from failfirst.languages.python.behaviour.functions import SourceFunction
from failfirst.languages.python.behaviour.messages import number_of
from failfirst.languages.python.behaviour.rewriting import RewrittenTests


@dataclass(frozen=True)
class NumberedCode:
    """The marks, the watched functions and the rewritten tests of one comparison."""

    changed: ChangedCode
    watched: Sequence[SourceFunction]
    tests: RewrittenTests

    def function(self, key: str) -> SourceFunction | None:
        """Return the watched function of a step or an input, or None if it is in a test."""
        number = number_of(key)
        return self.watched[number] if number < len(self.watched) else None

    def node(self, key: str) -> ast.AST | None:
        """Return the statement or expression of a test that a step or an input stands for."""
        return self.tests.nodes.get(number_of(key))

    def marks(self, numbers: Iterable[int]) -> list[Mark]:
        """Return the marks with these numbers, and ignore a number that is out of range."""
        marks = self.changed.marks
        return [marks[number] for number in numbers if 0 <= number < len(marks)]
