"""One version of an agent's instructions: its system prompt and its tools' descriptions.

A version is read from files, or from the folder of an earlier run.
"""

import difflib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.spec.importing import read_tools
from failfirst.prompt.suite.from_spec import suite_tool
from failfirst.prompt.suite.model import SuiteTool

PROMPT, TOOLS, DIFF = "prompt.md", "tools.json", "prompt.diff"
MAX_PROMPT_CHARS = 2_000_000


@dataclass(frozen=True)
class PromptVersion:
    """A system prompt with its tools. `compile` and `mutate` change only these texts."""

    prompt: str
    tools: Sequence[SuiteTool]

    @property
    def size(self) -> int:
        """The number of characters in the prompt and the tools' descriptions."""
        return len(self.prompt) + sum(len(tool.description) for tool in self.tools)

    @property
    def text(self) -> str:
        """The prompt and the tools' descriptions as one text."""
        return "\n".join([self.prompt, *(tool.description for tool in self.tools)])

    def tools_json(self) -> str:
        """Return the contents of tools.json."""
        tools = [tool.model_dump(exclude={"read_only"}) for tool in self.tools]
        return json.dumps(tools, indent=2, ensure_ascii=False) + "\n"

    def diff_from(self, before: "PromptVersion") -> str:
        """Return a unified diff of prompt.md and tools.json, from `before` to this version."""
        files = [
            ("prompt.md", before.prompt, self.prompt),
            ("tools.json", before.tools_json(), self.tools_json()),
        ]
        return "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            for name, old, new in files
            for line in difflib.unified_diff(_lines(old), _lines(new), f"a/{name}", f"b/{name}")
        )


def _lines(text: str) -> list[str]:
    """Split text into lines with their endings. Like git, it splits only at line feeds."""
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])


def read_version(prompt: Path | None, tools: Path | None = None) -> PromptVersion:
    """Read a prompt file and a tools file. Either is empty if it is None. Raises InputError.

    `prompt` may also be a run's folder, which holds prompt.md and tools.json.
    """
    if prompt is not None and os.path.isdir(prompt):  # Path.is_dir raises for too long a name
        if tools is None and (prompt / TOOLS).exists():
            tools = prompt / TOOLS
        prompt = prompt / PROMPT
    described = [suite_tool(tool) for tool in read_tools(tools)] if tools else []
    return PromptVersion(_read_prompt(prompt) if prompt else "", described)


def with_suite_tools(version: PromptVersion, tools: Sequence[SuiteTool]) -> PromptVersion:
    """Return the version with exactly these tools, keeping its own description of each."""
    own = {tool.name: tool.description for tool in version.tools}
    described = [
        t.model_copy(update={"description": own.get(t.name, t.description)}) for t in tools
    ]
    return PromptVersion(version.prompt, described)


def _read_prompt(path: Path) -> str:
    """Return a prompt file's text. Raises InputError if it is unreadable or too long."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_PROMPT_CHARS + 1)
    except OSError as error:
        advice = "Give the path of a file that holds the prompt."
        raise InputError(f"Cannot read {path}: {error.strerror}.", advice) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    if len(text) > MAX_PROMPT_CHARS:
        raise InputError(f"{path} is over {MAX_PROMPT_CHARS:,} characters.", "Check the path.")
    return text
