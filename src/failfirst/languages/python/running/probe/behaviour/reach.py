"""Reporting which tests reach a patch's changes, and through which callers.

This runs inside the test process. Each changed place in the source has a number, its *mark*, and
the source is rewritten to call `ReachHooks.mark` there. failfirst uses the reports to choose the
tests and functions whose behaviour it compares without and with the patch.
"""

import os
import sys
from collections import Counter
from typing import Any, Dict, List, Optional, Set, Tuple

from .. import channel
from . import output
from .steps import clock

_STACKS_FOR_EACH_MARK = 200
_MAX_FRAMES = 25


class ReachHooks:
    """The object that rewritten source calls as `__failfirst__` in a run that only finds marks."""

    def __init__(self, data_files: Dict[str, int]) -> None:
        """`data_files` has the mark of each changed file that is not code, by its absolute path."""
        self._data_files = data_files
        self._reported: Set[int] = set()
        self._stacks_sent: Dict[int, int] = Counter()
        if data_files and hasattr(sys, "addaudithook"):
            sys.addaudithook(self._on_audit)

    def enter_test(self, file: str, name: str) -> None:
        """Report that a test is starting."""
        self._reported.clear()
        output.send("test", file=file, name=name, clock=clock())

    def leave_test(self) -> None:
        """Do nothing: what runs between two tests is counted for the earlier one."""

    def mark(self, number: int) -> None:
        """Report a mark with its callers, the first time that this test reaches it."""
        if number in self._reported:
            return
        self._reported.add(number)
        self._stacks_sent[number] += 1
        stack = _stack() if self._stacks_sent[number] <= _STACKS_FOR_EACH_MARK else []
        output.send("mark", mark=number, stack=stack)

    def _on_audit(self, event: str, arguments: Tuple[Any, ...]) -> None:
        """Report the mark of a changed data file when it is opened."""
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            number = self._data_files.get(channel.absolute(os.fsdecode(arguments[0])))
            if number is not None:
                self.mark(number)


def _stack() -> List[Tuple[str, int]]:
    """Return the file and line of the marked code and of its callers, innermost first."""
    stack: List[Tuple[str, int]] = []
    frame: Optional[Any] = sys._getframe(2)
    while frame is not None and len(stack) < _MAX_FRAMES:
        stack.append((channel.absolute(frame.f_code.co_filename), frame.f_lineno or 0))
        frame = frame.f_back
    return stack
