"""`try_fix`, the tool with which a model that writes tests can try them against a throwaway fix.

The model may not change the project's source, so its new tests fail on the buggy code whether or
not they are good. With this tool it proposes edits to the source, and its tests are run with those
edits in a temporary copy. A right fix shows that the tests can pass at all. A deliberately wrong
fix shows whether the tests notice it.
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

# Each edit replaces the text `old`, which must occur exactly once in the file `path`, with `new`.
_Edits = Annotated[
    list[Annotated[list[str], Field(min_length=3, max_length=3)]],
    Field(min_length=1, description="Each is [path, old, new], as for edit_file."),
]


class TryFixTool:
    """Provides the tool `try_fix`, whose docstring is sent to the model.

    `workspace` is the model's own copy of the project, with its new tests. The tool never changes
    that copy. `seconds_left` returns how much of the model's time limit remains.
    """

    def __init__(
        self, project: Project, workspace: Workspace, seconds_left: Callable[[], float]
    ) -> None:
        self._project, self._workspace, self._seconds_left = project, workspace, seconds_left

    # `tests` are test ids, such as `tests/test_a.py::test_b`. Returns the results as text.
    def try_fix(self, tests: Nodes, edits: _Edits) -> str:
        """Run your tests with these edits to the source, which are then thrown away. Your tests
        should all pass with a right fix, and one should fail with each wrong fix."""
        with self._project.workspaces.open(self._workspace.changes()) as trial:
            # The last argument is called after each edit. These edits need not be saved anywhere.
            editing = EditTools(trial, self._only_source, lambda: None)
            for path, old, new in edits:
                editing.edit_file(path, old, new)
            return RunTestsTool(self._project, trial, self._seconds_left).run_tests(tests)

    def _only_source(self, path: str, _: File) -> None:
        """Raise Refusal, which the model gets as the tool's answer, if `path` is a test, a test
        helper or a runner's settings."""
        if not self._project.layout.is_source(path):
            raise Refusal(f"{path} is not the project's source.")
