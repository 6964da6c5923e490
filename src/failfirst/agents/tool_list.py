"""Which tools the requests of one conversation list, as it goes from phase to phase.

A phase is one stretch of a model's work, such as exploring the code or writing a test, and has
tools of its own. Its field `later` declares the tools of the phases that may follow.
"""

import warnings
from typing import Any

from pydantic_ai.tools import ToolDefinition

from failfirst.agents.phase import Phase
from failfirst.agents.signature import ToolSignature


class UndeclaredTools(DeprecationWarning):
    """A phase has tools that the conversation's first phase did not declare in `later`.

    Python hides this kind of warning from users. The tests' chat server turns it into an error,
    so the mistake shows with any scripted model, and not only with Claude.
    """


class ToolList:
    """Lists each phase's own tools or, if `is_fixed`, the same tools in every phase.

    Claude needs a fixed list. It signs its reasoning together with the tool list, and answers
    HTTP 400 when that reasoning comes back with another list. Listing a tool does not make it
    callable: `Phase.step` refuses a tool of another phase.
    """

    def __init__(self, *, is_fixed: bool) -> None:
        self._is_fixed = is_fixed
        self._declared: dict[str, ToolDefinition] = {}

    def start(self, phase: Phase[Any]) -> list[ToolDefinition]:
        """Return the tools to list during `phase`. Warns if any of them was not declared."""
        own = {name: _definition(signature) for name, signature in phase.signatures.items()}
        later = {
            function.__name__: _definition(ToolSignature(function)) for function in phase.later
        }
        needed = own | {name: tool for name, tool in later.items() if name not in own}
        undeclared = [name for name, tool in needed.items() if self._declared.get(name) != tool]
        if self._declared and undeclared:
            warnings.warn(
                f"The {phase.name} phase adds or redefines {', '.join(undeclared)}. Run the "
                "conversation's first phase as `first.followed_by(second)`, or list these in its "
                "`later`. Two different tools of one conversation need different names.",
                UndeclaredTools,
                stacklevel=4,
            )
        self._declared.update(needed)
        return list((self._declared if self._is_fixed else own).values())


def _definition(signature: ToolSignature[Any]) -> ToolDefinition:
    return ToolDefinition(
        name=signature.name,
        description=signature.description,
        parameters_json_schema=signature.schema,
        strict=False,
    )
