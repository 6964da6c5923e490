"""Running the conversation in which a model (the *tester*) writes a failing test for a bug report.

The model explores the project and then writes the test, in the two phases that `tester.py` defines.
A test that meets the rules of the *gate* is *sealed*: hashed, so that nobody can edit it unnoticed.
`settings.without` names parts of this method that a benchmark leaves out, which `ablations.py`
explains.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from failfirst.agents.phase import Phase
from failfirst.agents.phase_driver import ModelOrClient
from failfirst.judge.gate import Gate
from failfirst.languages.project import Project
from failfirst.repro.ablations import reworded
from failfirst.repro.reading.report import Report
from failfirst.repro.tester import (
    TesterResult,
    WritePhase,
    explore_phase,
    exploring_tools,
    render,
)
from failfirst.repro.transcribe.attempt import Attempt
from failfirst.runs.events import Emit
from failfirst.runs.record import Diagnosis
from failfirst.settings import Ablation

H = TypeVar("H")

_COMPACT_TOOLS = {"find_definition", "read_file", "create_file", "run_tests"}


@dataclass(frozen=True)
class WritingInputs:
    """What every tester of one run starts from."""

    project: Project
    report: Report
    gate: Gate
    attempt: Attempt
    """What came of trying the report's own code, with no model."""


def _ignore(_: object) -> None:
    """Do nothing. This is the callback for a caller that wants only the final result."""


def write_test(
    role: ModelOrClient,
    inputs: WritingInputs,
    emit: Emit,
    *,
    rewrite: str | None = None,
    diagnosis: Diagnosis | None = None,
    on_diagnosis: Callable[[Diagnosis], None] = _ignore,
    on_draft: Callable[[bytes], None] = _ignore,
) -> TesterResult:
    """Have a tester explore and then write. Returns the sealed test, or why there is none.

    `rewrite` is another form of the report, to explore in its place. A `diagnosis` from an earlier
    conversation skips exploring. The callbacks let the caller store progress. Raises BudgetSpent or
    ModelError.
    """
    project, report = inputs.project, inputs.report.text
    without = project.settings.without
    if project.settings.compact:
        return _write_compactly(role, inputs, emit, report, on_draft)
    is_isolated = "divide" not in without and "isolate" not in without
    conversation = role.converse(reworded(render("system"), without), emit)
    preface = render("catch_up", report=report, diagnosis=diagnosis) if diagnosis or rewrite else ""
    with project.workspaces.open() as workspace:
        writer = WritePhase(project, workspace, inputs.gate, inputs.attempt.promises, emit)
        write = writer.phase(role.meter, on_draft, preface, None)
        if not is_isolated:
            write = _with_tools(write, exploring_tools(project, workspace, role.meter))
        if diagnosis is None:
            attempt = None if rewrite else inputs.attempt
            explore = explore_phase(
                project, workspace, rewrite or report, attempt, role, conversation
            )
            if "divide" in without:
                write = replace(write, goal=f"{explore.goal}\n\n{write.goal}")
            elif found := conversation.run(_ablated(explore, write, without).followed_by(write)):
                on_diagnosis(found)
            if is_isolated:
                workspace.reset()
        steps = role.steps_left(conversation)
        return conversation.run(replace(write, goal=reworded(write.goal, without), max_steps=steps))


def _write_compactly(
    role: ModelOrClient,
    inputs: WritingInputs,
    emit: Emit,
    report: str,
    on_draft: Callable[[bytes], None],
) -> TesterResult:
    """Write the test as --compact asks, for a small model: in one phase, with few tools and a short
    prompt. The gate is the same."""
    project = inputs.project
    conversation = role.converse(render("compact_system"), emit)
    goal = render(
        "compact",
        report=report,
        runner=project.runner.name,
        example=project.for_prompts.example_test_file(report),
        notes=project.for_prompts.notes_for_test_writers,
    )
    with project.workspaces.open() as workspace:
        writer = WritePhase(project, workspace, inputs.gate, inputs.attempt.promises, emit)
        write = writer.phase(role.meter, on_draft, "", role.steps_left(conversation))
        offered = [*exploring_tools(project, workspace, role.meter), *write.tools]
        tools = {tool.__name__: tool for tool in offered if tool.__name__ in _COMPACT_TOOLS}
        return conversation.run(replace(write, goal=goal, tools=list(tools.values())))


def _ablated(
    explore: Phase[Diagnosis], write: Phase[TesterResult], without: Collection[Ablation]
) -> Phase[Diagnosis | None]:
    """Return the exploring phase, less the parts of the method that `without` names."""

    def hand_off() -> None:
        """End exploring."""

    handoffs = [hand_off] if "protocol" in without else explore.handoffs
    goal = reworded(explore.goal, without)
    phase: Phase[Diagnosis | None] = Phase(
        explore.name, goal, explore.tools, handoffs, explore.max_steps
    )
    return _with_tools(phase, write.tools) if "isolate" in without else phase


def _with_tools(phase: Phase[H], tools: Sequence[Callable[..., str]]) -> Phase[H]:
    """Return the phase with those of `tools` added that it lacks."""
    more = [tool for tool in tools if tool.__name__ not in phase.signatures]
    return replace(phase, tools=[*phase.tools, *more])
