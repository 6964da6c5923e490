"""What is being compared: all that the numbers in the probe's reports stand for."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from failfirst.languages.python.behaviour.changed_code import ChangedCode, Mark
from failfirst.languages.python.behaviour.functions import SourceFunction
from failfirst.languages.python.behaviour.messages import number_of
from failfirst.languages.python.behaviour.rewriting import RewrittenTests


@dataclass(frozen=True)
class NumberedCode:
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
        marks = self.changed.marks
        return [marks[number] for number in numbers if 0 <= number < len(marks)]
