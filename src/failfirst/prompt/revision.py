"""How the compiler and the mutator change a version: all of a change is made, or none."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from failfirst.agents.phase import Refusal
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.checks import shown
from failfirst.prompt.suite.names import unknown

Said = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Edit(BaseModel, extra="forbid"):
    old: Annotated[str, Field(description="Text that occurs once in the prompt. Empty: the end.")]
    new: str


NewPrompt = Annotated[str | None, Field(description="The whole new prompt, in place of edits.")]
Edits = Annotated[Sequence[Edit], Field(description="Replacements, made in order.")]
Descriptions = Annotated[
    dict[str, str] | None, Field(description="New descriptions, by the tool's name.")
]


def revised(
    version: PromptVersion,
    prompt: str | None,
    edits: Sequence[Edit],
    descriptions: Mapping[str, str] | None,
) -> PromptVersion:
    """Raises `Refusal` if the change cannot be made, or changes nothing."""
    text = version.prompt if prompt is None else prompt
    for edit in edits:
        if not edit.old:
            text = f"{text.rstrip()}\n{edit.new}".lstrip("\n")
        elif (count := text.count(edit.old)) != 1:
            raise Refusal(f"Nothing was changed: {shown(edit.old)} occurs {count} times, not once.")
        else:
            text = text.replace(edit.old, edit.new)
    if not text.strip():
        raise Refusal("The prompt would be empty.")
    tools = {tool.name: tool for tool in version.tools}
    for name, description in (descriptions or {}).items():
        if name not in tools:
            raise Refusal(unknown("a tool", name, tools))
        tools[name] = tools[name].model_copy(update={"description": description})
    new = PromptVersion(text.rstrip() + "\n", list(tools.values()))
    if new.text.split() == version.text.split():
        raise Refusal("That changes nothing.")
    return new
