"""Every phase's tools in one list that never changes, since many clients read it only once."""

from collections.abc import Callable
from types import MethodType
from typing import Any, NamedTuple

from failfirst.agents.signature import ToolSignature
from failfirst.agents.tools.editing import EditTools
from failfirst.agents.tools.reading import ReadTools
from failfirst.agents.tools.search import SearchTools
from failfirst.agents.tools.shell import ShellTool
from failfirst.agents.tools.testing import RunTestsTool
from failfirst.agents.tools.trial_fix import TryFixTool
from failfirst.mcp.driver import served_name
from failfirst.mcp.run_tools import RunTools
from failfirst.repair.repairer import Repairer
from failfirst.repro.tester import WritePhase, hand_off


class ListedTool(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    only_reads: bool


def status() -> None:
    """Wait for an answer that is still being worked on, or repeat the current task."""


def abandon() -> None:
    """Stop the open run with no answer, so that another can start."""


def _unbound(*methods: Callable[..., object]) -> list[Callable[..., object]]:
    """As they look to a caller, before there is a workspace to bind them to."""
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
_REWORDED = {"give_up": "End the phase with no test, or no fix, because you see no honest one."}


def listed_tools() -> list[ListedTool]:
    return [
        ListedTool(
            served_name(signature),
            f"{_REWORDED.get(signature.name, signature.description)} ({when}.)",
            signature.schema,
            signature.function in (status, *_SEARCHING, *_READING),
        )
        for when, functions in _WHEN.items()
        for signature in map(ToolSignature, functions)
    ]
