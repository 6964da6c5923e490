"""The two conversations in which a model helps `prompt mutate` to plant a fault in a prompt.

One writes mocked tool results for the fault's probe (the conversation in which the fault should
show). The other edits the prompt. The model sees no test, so it cannot aim at one or avoid one. The
inner functions are the model's tools, and their docstrings are sent to it.

A fault is a wrong behaviour of the agent under test, such as "refunds without checking the user's
identity". Planting it shows whether the prompt's tests would catch it. A `Phase` describes one
conversation: its name, its instructions, its tools and its limit on requests (MAX_STEPS).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Phase, Refusal
from failfirst.prompt.mutating.pack import PlannedFault
from failfirst.prompt.revision import Descriptions, Edits, NewPrompt, apply_edits
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec_description import describe_spec
from failfirst.prompt.suite.from_spec import mock_problems
from failfirst.prompt.suite.model import Many, Mock, Mocks
from failfirst.prompt.suite.writing import as_yaml
from failfirst.prompt.templates import render

MAX_STEPS = 6


@dataclass(frozen=True)
class FailedAttempt:
    """An edit after which the fault did not show, and what the agent did with it."""

    diff: str
    transcript: str


def mocks_phase(spec: Spec, fault: PlannedFault) -> Phase[Mocks]:
    """Return the conversation in which the model writes the mocks for a fault's probe."""

    def set_scene(
        mocks: Annotated[dict[str, Many[Mock]], Field(description="By the tool's name.")],
    ) -> Mocks:
        """Hand in what the tools return."""
        if faults := list(mock_problems(spec, mocks)):
            raise Refusal("\n".join(faults))
        return {tool: answers for tool, answers in mocks.items() if answers}

    goal = render("stage.md", spec=describe_spec(spec), scenario=_scenario(fault))
    return Phase("set the scene", goal, [], [set_scene], MAX_STEPS)


def plant_phase(
    version: PromptVersion,
    fault: PlannedFault,
    constraints: Sequence[str],
    attempts: Sequence[FailedAttempt],
) -> Phase[PromptVersion]:
    """Return the conversation in which the model edits `version` so that it has the fault."""

    def plant(
        edits: Edits = (), prompt: NewPrompt = None, tool_descriptions: Descriptions = None
    ) -> PromptVersion:
        """Hand in the change to the original prompt."""
        return apply_edits(version, prompt, edits, tool_descriptions)

    goal = render(
        "mutate.md",
        scenario=_scenario(fault),
        constraints=constraints,
        version=version,
        attempts=attempts,
    )
    return Phase("plant", goal, [], [plant], MAX_STEPS)


def _scenario(fault: PlannedFault) -> str:
    """Describe the fault and its probe for the model, in YAML."""
    probe = fault.activation_probe
    symptom = probe.expect_violation.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return as_yaml(
        {
            "fault": fault.intent,
            "case": probe.case,
            "user_turns": probe.user_turns,
            "the fault shows as": symptom,
        }
    )
