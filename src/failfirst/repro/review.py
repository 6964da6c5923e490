"""Deciding a dispute about whether a test is right.

The *repairer* is the model that fixes the bug. It cannot edit the failing test, which is *sealed*,
but it may argue that the test contradicts the bug report. The *tester* (the model that writes
tests) then upholds or overturns the test, in a new conversation. Nothing in this module can see the
fix.
"""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Phase
from failfirst.agents.role import NonEmptyText, Role
from failfirst.judge.gate import Gate
from failfirst.languages.project import Project
from failfirst.repro.reading.reader import read
from failfirst.repro.reading.report import Report
from failfirst.repro.tester import TesterResult, WritePhase, exploring_tools, render
from failfirst.repro.transcribe.targets import promises
from failfirst.runs.events import Emit
from failfirst.runs.record import Dispute


@dataclass(frozen=True)
class DisputeDecision:
    """Whether the test stays, and the tester's reason."""

    upheld: bool
    reason: str


def review(
    role: Role, project: Project, report: Report, dispute: Dispute, patch: bytes, emit: Emit
) -> tuple[DisputeDecision, TesterResult | None]:
    """Have the tester, whose model is `role`, decide the dispute. `patch` adds the disputed test.

    Returns the decision, and None if the test is upheld. If the test is overturned, the same
    conversation goes on to write another, and the second value is that new test or why there is
    none.
    """
    conversation = role.converse(render("system"), emit)
    goal = render(
        "review",
        report=report.text,
        patch=patch.decode(errors="replace"),
        contract=dispute.test.contract,
        quote=dispute.quote,
        argument=dispute.argument,
    )
    promised = [report.passage(claim.start, claim.end) for claim in promises(read(report))]
    with project.workspaces.open() as workspace:
        writer = WritePhase(project, workspace, Gate(project, report.text), promised, emit)
        # The phase that writes a new test: drafts are not saved, there is no preface, and its step
        # limit is set below. The gate is the set of rules that the new test must meet.
        write = writer.phase(role.meter, lambda _: None, "", None)
        tools = exploring_tools(project, workspace, role.meter)
        decide = Phase("review", goal, tools, [uphold, overturn], role.steps_left(conversation))
        decision = conversation.run(decide.followed_by(write))
        if decision.upheld:
            return decision, None
        workspace.reset()  # what the reviewer's shell left behind is no part of the new test
        return decision, conversation.run(replace(write, max_steps=role.steps_left(conversation)))


_Reason = Annotated[NonEmptyText, Field(description="What in the report decides it.")]


# The model ends the review by calling one of these two tools, and is shown their docstrings.
def uphold(reason: _Reason) -> DisputeDecision:
    """The test is right, and stays."""
    return DisputeDecision(upheld=True, reason=reason[:2000])


def overturn(reason: _Reason) -> DisputeDecision:
    """The test is wrong. You go on to write another."""
    return DisputeDecision(upheld=False, reason=reason[:2000])
