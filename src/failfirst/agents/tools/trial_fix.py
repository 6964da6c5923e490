"""Running new tests against a throwaway fix.

A right fix shows that the tests can pass at all. A wrong one shows whether they notice it.
"""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Refusal
from failfirst.agents.tools.editing import EditTools
from failfirst.agents.tools.testing import Nodes, RunTestsTool
from failfirst.languages.project import Project
from failfirst.workspace.files import File
from failfirst.workspace.workspace import Workspace

_Edits = Annotated[
    list[Annotated[list[str], Field(min_length=3, max_length=3)]],
    Field(min_length=1, description="Each is [path, old, new], as for edit_file."),
]


class TryFixTool:
    """Its method `try_fix` is the tool. `workspace` holds the tests, and is not changed."""

    def __init__(
        self, project: Project, workspace: Workspace, seconds_left: Callable[[], float]
    ) -> None:
        self._project, self._workspace, self._seconds_left = project, workspace, seconds_left

    def try_fix(self, tests: Nodes, edits: _Edits) -> str:
        """Run your tests with these edits to the source, which are then thrown away. Your tests
        should all pass with a right fix, and one should fail with each wrong fix."""
        with self._project.workspaces.open(self._workspace.changes()) as trial:
            editing = EditTools(trial, self._only_source, lambda: None)
            for path, old, new in edits:
                editing.edit_file(path, old, new)
            return RunTestsTool(self._project, trial, self._seconds_left).run_tests(tests)

    def _only_source(self, path: str, _: File) -> None:
        """Raise Refusal for an edit to anything but the base's source."""
        if not self._project.layout.is_source(path):
            raise Refusal(f"{path} is not the project's source.")
