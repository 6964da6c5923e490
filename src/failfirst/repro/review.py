"""Deciding a repairer's dispute of the sealed test. A tester does that in a new conversation, and
nothing in this module can see the fix."""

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
    """Have the dispute decided. `patch` is the disputed test. If that is overturned, the same
    conversation writes another, and the second value is its result."""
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
        write = writer.phase(role.meter, lambda _: None, "", None)
        tools = exploring_tools(project, workspace, role.meter)
        decide = Phase("review", goal, tools, [uphold, overturn], role.steps_left(conversation))
        decision = conversation.run(decide.followed_by(write))
        if decision.upheld:
            return decision, None
        workspace.reset()  # what the reviewer's shell left behind is no part of the new test
        return decision, conversation.run(replace(write, max_steps=role.steps_left(conversation)))


_Reason = Annotated[NonEmptyText, Field(description="What in the report decides it.")]


def uphold(reason: _Reason) -> DisputeDecision:
    """The test is right, and stays."""
    return DisputeDecision(upheld=True, reason=reason[:2000])


def overturn(reason: _Reason) -> DisputeDecision:
    """The test is wrong. You go on to write another."""
    return DisputeDecision(upheld=False, reason=reason[:2000])
