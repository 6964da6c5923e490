"""Reading a prompt and its tools' descriptions: from files, or from a run's folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.running.agent import Version
from failfirst.prompt.spec.importing import read_tools
from failfirst.prompt.suite.frame import suite_tool
from failfirst.prompt.suite.model import Tool

PROMPT, TOOLS, DIFF = "prompt.md", "tools.json", "prompt.diff"
MAX_PROMPT_CHARS = 2_000_000


def read_version(prompt: Path | None, tools: Path | None = None) -> Version:
    """`prompt` may be a folder with prompt.md and tools.json. Without a file, no tools."""
    if prompt is not None and os.path.isdir(prompt):  # Path.is_dir raises for too long a name
        if tools is None and (prompt / TOOLS).exists():
            tools = prompt / TOOLS
        prompt = prompt / PROMPT
    described = [suite_tool(tool) for tool in read_tools(tools)] if tools else []
    return Version(_text(prompt) if prompt else "", described)


def fitted(version: Version, tools: Sequence[Tool]) -> Version:
    """With exactly these tools. Only their descriptions are the version's to change."""
    own = {tool.name: tool.description for tool in version.tools}
    described = [
        t.model_copy(update={"description": own.get(t.name, t.description)}) for t in tools
    ]
    return Version(version.prompt, described)


def _text(path: Path) -> str:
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
