"""Asking a model, in a new conversation, whether the report supports a challenger's test. Nothing
in this module can see the patch.

The challenger is a model that looks for a test which a patch fails. Its test might demand more than
the bug report does, so it counts against the patch only if this reviewer accepts it. `accept` and
`reject` are tools, and their docstrings are sent to the reviewer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Phase, Refusal
from failfirst.agents.role import NonEmptyText, Role
from failfirst.agents.templates import renderer
from failfirst.agents.tools.testing import RunTestsTool
from failfirst.agents.tools.trial_fix import TryFixTool
from failfirst.judge.bundle import Rejection
from failfirst.judge.quotes import ReportText
from failfirst.languages.project import Project
from failfirst.repro.tester import exploring_tools
from failfirst.runs.events import Emit
from failfirst.runs.record import SealedTest
from failfirst.workspace.files import Changes

REVIEW_STEPS = 20
_render = renderer("failfirst.challenge")
_Reason = Annotated[
    NonEmptyText, Field(description="What in the report or the project decides it.")
]


@dataclass(frozen=True)
class ReviewAnswer:
    """Whether every correct fix would pass the test, and the reviewer's reason."""

    is_supported: bool
    reason: str


def review_test(
    role: Role, project: Project, report: str, test: SealedTest, files: Changes, emit: Emit
) -> ReviewAnswer:
    """Ask, in a new conversation, whether every correct fix would pass the test in `files`."""
    goal = _render(
        "review",
        report=report,
        files={path: file.data.decode() for path, file in files.items() if file},
        failures=test.failures,
        has_passing_cases=bool(test.guards),
        steps=REVIEW_STEPS,
    )

    def accept(
        reason: _Reason,
        quote: Annotated[
            str,
            Field(description="If the test fails today: the passage that asks for it, exactly."),
        ] = "",
    ) -> ReviewAnswer:
        """Every correct fix would pass this test, so a fix that fails it is wrong."""
        if test.failures:
            try:
                ReportText(report).check_evidence([quote])
            except Rejection:
                raise Refusal("Give as `quote` one passage of the report, word for word.") from None
        return ReviewAnswer(is_supported=True, reason=reason[:2000])

    def seconds_left() -> float:
        return role.meter.seconds_left

    conversation = role.converse(_render("review_system"), emit)
    with project.workspaces.open(files) as workspace:
        tools: list[Callable[..., str]] = [
            *exploring_tools(project, workspace, role.meter),
            RunTestsTool(project, workspace, seconds_left).run_tests,
            TryFixTool(project, workspace, seconds_left).try_fix,
        ]
        phase = Phase("review the test", goal, tools, [accept, reject], REVIEW_STEPS)
        return conversation.run(phase)


def reject(reason: _Reason) -> ReviewAnswer:
    """A correct fix could fail this test, or you cannot tell."""
    return ReviewAnswer(is_supported=False, reason=reason[:2000])
