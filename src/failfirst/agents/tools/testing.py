"""The tool that runs tests with an agent's changes, and describes how they ended.

The agent is a model that is writing a test or a fix. Its workspace is its throwaway copy of the
project, and the base is the project without its changes. A node is a test id, such as
`tests/test_a.py::test_b`.
"""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Refusal
from failfirst.agents.tools.base_outcomes import base_outcomes
from failfirst.agents.tools.reading import existing_file, repo_path
from failfirst.agents.tools.results_text import ResultsText
from failfirst.judge.outcomes import Results, file_of
from failfirst.languages.project import Project
from failfirst.workspace.workspace import Workspace

Nodes = Annotated[
    list[str],
    Field(
        min_length=1,
        max_length=100,
        description="Each is `path`, `path::name` or `path::Class[::name]`, whatever the runner.",
    ),
]


def node_id(workspace: Workspace, node: str) -> str:
    """Return a test's id with its path from the checkout's root. Raises Refusal for a bad one."""
    if "\0" in node or len(node) > 2000:
        raise Refusal(f"{node[:100]!r} is not a test's id.")
    return repo_path(workspace, file_of(node)) + node[len(file_of(node)) :]


class RunTestsTool:
    """Its method `run_tests` is the tool. `workspace` holds the agent's changes."""

    def __init__(
        self, project: Project, workspace: Workspace, seconds_left: Callable[[], float]
    ) -> None:
        self._project, self._workspace, self._seconds_left = project, workspace, seconds_left

    def run_tests(self, tests: Nodes) -> str:
        """Run tests with your changes, in a fresh copy. Shows failures grouped by cause, whether
        each old test also fails without your changes, and why tests were skipped."""
        nodes = [node_id(self._workspace, node) for node in tests]
        for node in nodes:
            existing_file(self._workspace, file_of(node))
        changes, seconds = self._workspace.changes(), max(0.1, self._seconds_left())
        # In a workspace of its own, so that what a test writes never joins the patch.
        with self._project.workspaces.open(changes) as fresh:
            results = self._project.for_testers.runner.run(fresh, nodes, seconds=seconds)
        on_base = base_outcomes(self._project, changes, results, self._seconds_left())
        lines = ResultsText(self._project, self._workspace, results, on_base).lines(nodes)
        if results.process.stopped == "time":
            lines.append(self._time_limit(seconds))
        elif _has_missing_tests(results):
            lines.append(results.trouble())
        return "\n".join(lines)

    def _time_limit(self, seconds_left: float) -> str:
        """Say which of the two limits stopped a run that began with `seconds_left`."""
        limit = self._project.settings.timeout
        if seconds_left < limit:
            return (
                f"The run was stopped after {seconds_left:.1f} s, all the time that you had left."
            )
        return f"The run was stopped at the limit of {limit:g} s for one run. Name fewer tests."


def _has_missing_tests(results: Results) -> bool:
    """Return True if some of the tests that were asked for have no result."""
    ran_nothing = not results.outcomes and not results.skipped_files
    return bool(ran_nothing or results.errors or results.process.stopped or results.unfinished_test)
