"""The agent under test, as the runner sees it."""

import difflib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from failfirst.prompt.running.pace import Pace
from failfirst.prompt.running.stage import Stage
from failfirst.prompt.suite.model import Tool


@dataclass(frozen=True)
class Version:
    """All that a compiler or a mutator may change: the prompt, and the tools' descriptions."""

    prompt: str
    tools: Sequence[Tool]

    @property
    def size(self) -> int:
        return len(self.prompt) + sum(len(tool.description) for tool in self.tools)

    @property
    def text(self) -> str:
        return "\n".join([self.prompt, *(tool.description for tool in self.tools)])

    def tools_json(self) -> str:
        tools = [tool.model_dump(exclude={"read_only"}) for tool in self.tools]
        return json.dumps(tools, indent=2, ensure_ascii=False) + "\n"

    def diff_from(self, before: "Version") -> str:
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
    """Broken at line feeds alone, as git breaks them."""
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])


class Agent(Protocol):
    def requests(self, turns: int, calls: int) -> int:
        """How many a conversation is expected to take."""

    def start(self, version: Version, stage: Stage, pace: Pace) -> Callable[[str], None]:
        """A fresh conversation. The function returned plays one turn of it on the stage."""
