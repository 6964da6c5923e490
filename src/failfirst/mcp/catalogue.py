"""Every phase's tools in one list that never changes, since many clients read it only once."""

from collections.abc import Callable
from types import MethodType
from typing import Any, NamedTuple

from failfirst.agents.signature import Signature
from failfirst.agents.tools.editing import Editing
from failfirst.agents.tools.reading import Reading
from failfirst.agents.tools.search import Search
from failfirst.agents.tools.shell import Shell
from failfirst.agents.tools.testing import Testing
from failfirst.agents.tools.trial_fix import TrialFix
from failfirst.mcp.desk import Desk
from failfirst.mcp.driver import served_name
from failfirst.repair.repairer import Repairer
from failfirst.repro.tester import Writer, hand_off


class Entry(NamedTuple):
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
    Search.find_definition, Search.find_references, Search.search_text, Reading.list_files
)
_READING = _unbound(Reading.read_file)
_EDITING = _unbound(
    Editing.create_file, Editing.edit_file, Editing.append_to_file, Editing.revert_file
)
_WHEN: dict[str, list[Callable[..., object]]] = {
    "When no run is open": _unbound(Desk.reproduce, Desk.repair, Desk.check, Desk.review),
    "At any time": [status],
    "In any phase": [abandon, *_READING],
    "In the explore phase": [hand_off],
    "In the explore and repair phases": [*_SEARCHING, *_unbound(Shell.shell)],
    "In the write phase": _unbound(TrialFix.try_fix, Writer.submit),
    "In the write and repair phases": [*_EDITING, *_unbound(Testing.run_tests, Writer.give_up)],
    "In the repair phase": _unbound(Repairer.submit, Repairer.keep_original),
}
_REWORDED = {"give_up": "End the phase with no test, or no fix, because you see no honest one."}


def catalogue() -> list[Entry]:
    return [
        Entry(
            served_name(signature),
            f"{_REWORDED.get(signature.name, signature.description)} ({when}.)",
            signature.schema,
            signature.function in (status, *_SEARCHING, *_READING),
        )
        for when, functions in _WHEN.items()
        for signature in map(Signature, functions)
    ]
