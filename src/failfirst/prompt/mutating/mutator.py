"""The mutator's phases. Neither is given a test, or anything from the suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Phase, Refusal
from failfirst.prompt.brief import brief
from failfirst.prompt.mutating.pack import PlannedFault
from failfirst.prompt.revision import Descriptions, Edits, NewPrompt, revised
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.frame import mock_faults
from failfirst.prompt.suite.model import Many, Mock, Mocks
from failfirst.prompt.suite.writing import as_yaml
from failfirst.prompt.templates import render

MAX_STEPS = 6


@dataclass(frozen=True)
class FailedAttempt:
    diff: str
    transcript: str


def mocks_phase(spec: Spec, fault: PlannedFault) -> Phase[Mocks]:
    def set_scene(
        mocks: Annotated[dict[str, Many[Mock]], Field(description="By the tool's name.")],
    ) -> Mocks:
        """Hand in what the tools return."""
        if faults := list(mock_faults(spec, mocks)):
            raise Refusal("\n".join(faults))
        return {tool: answers for tool, answers in mocks.items() if answers}

    goal = render("stage.md", spec=brief(spec), scenario=_scenario(fault))
    return Phase("set the scene", goal, [], [set_scene], MAX_STEPS)


def plant_phase(
    version: PromptVersion,
    fault: PlannedFault,
    constraints: Sequence[str],
    attempts: Sequence[FailedAttempt],
) -> Phase[PromptVersion]:
    def plant(
        edits: Edits = (), prompt: NewPrompt = None, tool_descriptions: Descriptions = None
    ) -> PromptVersion:
        """Hand in the change to the original prompt."""
        return revised(version, prompt, edits, tool_descriptions)

    goal = render(
        "mutate.md",
        scenario=_scenario(fault),
        constraints=constraints,
        version=version,
        attempts=attempts,
    )
    return Phase("plant", goal, [], [plant], MAX_STEPS)


def _scenario(fault: PlannedFault) -> str:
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
