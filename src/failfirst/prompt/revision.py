"""Apply a model's edits to a system prompt and its tool descriptions.

`prompt compile` uses this to improve a prompt, and `prompt mutate` to put a flaw into one. The
annotated types here are the parameters of the tools that those commands offer the model, so the
model reads their descriptions.

A version (`PromptVersion`) is one system prompt together with its tools' descriptions. For example,
`PromptEdit(old="30 days", new="14 days")` replaces that text in the prompt, and
`PromptEdit(old="", new="Be brief.")` adds a line at the end of the prompt.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from failfirst.agents.phase import Refusal
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.checks import short_json
from failfirst.prompt.suite.names import unknown_name_message

ShortText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
"""A short explanation that the model must give with a tool call."""


# One search-and-replace in the prompt: the text `old` becomes `new`. If `old` is the empty string,
# `new` is appended to the prompt instead. (This is a comment because pydantic would send a
# docstring to the model, as part of the tool's JSON Schema.)
class PromptEdit(BaseModel, extra="forbid"):
    old: Annotated[str, Field(description="Text that occurs once in the prompt. Empty: the end.")]
    new: str


# The types of the three optional parameters through which the model changes a version. They match
# `prompt`, `edits` and `descriptions` of `apply_edits`.
NewPrompt = Annotated[str | None, Field(description="The whole new prompt, in place of edits.")]
Edits = Annotated[Sequence[PromptEdit], Field(description="Replacements, made in order.")]
Descriptions = Annotated[
    dict[str, str] | None, Field(description="New descriptions, by the tool's name.")
]


def apply_edits(
    version: PromptVersion,
    prompt: str | None,
    edits: Sequence[PromptEdit],
    descriptions: Mapping[str, str] | None,
) -> PromptVersion:
    """Return a new version with the changes applied. The given version is not modified.

    `prompt`, if given, replaces the whole system prompt. Then `edits` are applied in order.
    `descriptions` maps tool names to new descriptions. Raises Refusal, whose text goes back to the
    model, if any change cannot be made or the result is the same as before.
    """
    text = version.prompt if prompt is None else prompt
    for edit in edits:
        if not edit.old:
            text = f"{text.rstrip()}\n{edit.new}".lstrip("\n")
        elif (count := text.count(edit.old)) != 1:
            raise Refusal(
                f"Nothing was changed: {short_json(edit.old)} occurs {count} times, not once."
            )
        else:
            text = text.replace(edit.old, edit.new)
    if not text.strip():
        raise Refusal("The prompt would be empty.")
    tools = {tool.name: tool for tool in version.tools}
    for name, description in (descriptions or {}).items():
        if name not in tools:
            raise Refusal(unknown_name_message("a tool", name, tools))
        tools[name] = tools[name].model_copy(update={"description": description})
    new = PromptVersion(text.rstrip() + "\n", list(tools.values()))
    # `text` is the prompt and the descriptions together. A change of white space does not count.
    if new.text.split() == version.text.split():
        raise Refusal("That changes nothing.")
    return new
