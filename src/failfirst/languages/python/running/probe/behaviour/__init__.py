"""The half of the behaviour comparison that runs inside the test process.

The comparison runs the same tests without and with a patch, to find results that differ.
`languages/python/behaviour/` is the other half, and says how the two work together. Tests and
source are rewritten to call *hooks*: the methods of the object that `install` puts in the builtins
as `__failfirst__`.
"""

import builtins
import json
from typing import Any

STATEMENTS_IN_A_TRIAL = 6
"""A trial reports at most this many statements, starting with the one that it changes."""

_hooks: Any = None


def install(task_file: str, is_child: bool) -> None:
    """Set up the hooks as the JSON file says. `is_child` is True in a process that a test
    started."""
    from . import output, source_hooks

    global _hooks
    with open(task_file, encoding="ascii") as file:
        task = json.load(file)
    output.open_file(task["output"])
    if task["mode"] == "reach":
        from .reach import ReachHooks

        _hooks = ReachHooks(task["data_files"])
    else:
        from .observer import Observer

        _hooks = Observer(task)
    vars(builtins)[source_hooks.HOOKS] = _hooks
    if task["mode"] == "reach" or not is_child:
        source_hooks.install(task["files"])


def enter_test(file: str, name: str) -> None:
    """Tell the hooks, if there are any, that a test is starting."""
    if _hooks is not None:
        _hooks.enter_test(file, name)


def leave_test() -> None:
    """Tell the hooks, if there are any, that the test has ended."""
    if _hooks is not None:
        _hooks.leave_test()
