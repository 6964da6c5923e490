"""The tools that the server lists. They are those of every phase at once, because many clients read
the list only when they connect.

A client, such as a coding agent, goes through phases: it explores the code, writes a test, and
repairs the bug. Each phase accepts only some of the tools. The functions here are only read for
their names, docstrings and arguments. `status` and `abandon` have no body, because the queue of
calls and the driver handle them by name.
"""

from collections.abc import Callable
from types import MethodType
from typing import Any, NamedTuple

from failfirst.agents.signature import ToolSignature
from failfirst.agents.tools.editing import EditTools
from failfirst.agents.tools.reading import ReadTools
from failfirst.agents.tools.search import SearchTools
from failfirst.agents.tools.shell import ShellTool, without_python
from failfirst.agents.tools.testing import RunTestsTool
from failfirst.agents.tools.trial_fix import TryFixTool
from failfirst.mcp.driver import served_name
from failfirst.mcp.run_tools import RunTools
from failfirst.repair.repairer import Repairer
from failfirst.repro.tester import WritePhase, hand_off


class ListedTool(NamedTuple):
    """One tool as MCP describes it."""

    name: str
    description: str
    schema: dict[str, Any]
    only_reads: bool


def status() -> None:
    """Wait for an answer that is still being worked on, or repeat the current task."""


def abandon() -> None:
    """Stop the open run with no answer, so that another can start."""


def _unbound(*methods: Callable[..., object]) -> list[Callable[..., object]]:
    """Bind methods to a dummy object, so that their signatures can be read without `self` before
    any real object exists. They must not be called."""
    return [MethodType(method, object()) for method in methods]


_SEARCHING = _unbound(
    SearchTools.find_definition,
    SearchTools.find_references,
    SearchTools.search_text,
    ReadTools.list_files,
)
_READING = _unbound(ReadTools.read_file)
_EDITING = _unbound(
    EditTools.create_file, EditTools.edit_file, EditTools.append_to_file, EditTools.revert_file
)
# The tools, under the words that tell the client when it may call them.
_WHEN: dict[str, list[Callable[..., object]]] = {
    "When no run is open": _unbound(
        RunTools.reproduce, RunTools.repair, RunTools.check, RunTools.review
    ),
    "At any time": [status],
    "In any phase": [abandon, *_READING],
    "In the explore phase": [hand_off],
    "In the explore and repair phases": [*_SEARCHING, *_unbound(ShellTool.shell)],
    "In the write phase": _unbound(TryFixTool.try_fix, WritePhase.submit),
    "In the write and repair phases": [
        *_EDITING,
        *_unbound(RunTestsTool.run_tests, WritePhase.give_up),
    ],
    "In the repair phase": _unbound(Repairer.submit, Repairer.keep_original),
}
# One listed `give_up` stands for the tools of that name in two phases, so it has to describe both.
_REWORDED = {"give_up": "End the phase with no test, or no fix, because you see no honest one."}


def listed_tools(*, is_python: bool) -> list[ListedTool]:
    """Return every tool, with a description that ends by saying when it can be called."""
    tools = []
    for when, functions in _WHEN.items():
        for signature in map(ToolSignature, functions):
            description = _REWORDED.get(signature.name, signature.description)
            if not is_python:
                description = without_python(description)
            only_reads = signature.function in (status, *_SEARCHING, *_READING)
            name = served_name(signature)
            tools.append(ListedTool(name, f"{description} ({when}.)", signature.schema, only_reads))
    return tools
