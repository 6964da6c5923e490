"""The patch that is challenged, and running a test with and without it.

The challenger is a model that looks for a test which a patch fails. Each `Changes` here maps paths
to new contents, and is applied on top of the base: the project without the patch. Source means the
files that are not tests or their settings.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.agents.phase import Refusal
from failfirst.agents.tools.editing import EditTools
from failfirst.agents.tools.results_text import ResultsText
from failfirst.judge.evidence import GivenTestSet
from failfirst.languages.project import Project
from failfirst.protocols import BuildFailed
from failfirst.runs.review_record import Difference
from failfirst.workspace.files import Changes, File


@dataclass(frozen=True)
class ChallengedPatch:
    """A patch that passes its tests, and what is known about it."""

    source: Changes
    """Its changes to source."""
    source_tree: Changes
    """Those changes, with the files that a build makes of them."""
    whole_tree: Changes
    """The whole patch as the project's CI would see it, with the given tests."""
    given_tests: Sequence[GivenTestSet]
    """The tests from --tests or --report, which the patch passes."""
    differences: Sequence[Difference]
    """The calls whose results the patch was seen to change."""


def corrected(project: Project, target: ChallengedPatch, edits: Sequence[Sequence[str]]) -> Changes:
    """Return the patch's source with these edits, each a path, an old text and a new one.

    Raises Refusal for an edit that does not fit, is not to source, or does not build.
    """

    def only_source(path: str, _: File) -> None:
        if not project.layout.is_source(path):
            raise Refusal(f"{path} is not the project's source.")

    with project.workspaces.open(target.source) as workspace:
        # The last argument is called after each edit. These edits need not be saved anywhere.
        editing = EditTools(workspace, only_source, lambda: None)
        for path, old, new in edits:
            editing.edit_file(path, old, new)
        source = workspace.changes()
    try:
        return {**project.language.builder.build(source), **source}
    except BuildFailed as failure:
        raise Refusal(f"With your correction, {failure}") from None


def describe_run(project: Project, changes: Changes, path: str, seconds: float) -> str:
    """Run the new test file `path` on the base plus `changes`, and say how each test ended."""
    with project.workspaces.open(changes) as workspace:
        results = project.runner.run(workspace, [path], seconds=max(0.1, seconds))
        tests = list(results.outcomes)
        lines = ResultsText(project, workspace, results, dict.fromkeys(tests)).lines(tests)
    if not tests or results.errors or results.process.stopped or results.unfinished_test:
        lines.append(results.trouble())
    return "\n".join(lines)
