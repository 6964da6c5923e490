"""Estimating a request's tokens before it is sent, with no tokenizer. Estimates err on the high
side."""

import json
from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ToolCallPart
from pydantic_ai.tools import ToolDefinition

# Code has 3 to 4 characters a token. A non-ASCII character is written as a 6-character escape in
# JSON, so it counts as 2 tokens.
CHARS_PER_TOKEN = 3
# An allowance for the markup around each message, tool call or tool definition.
TOKENS_PER_PART = 25
# Providers add their own instructions on how to call tools.
PREAMBLE_TOKENS = 400


def count_tokens(messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition] = ()) -> int:
    """Return a rough count of the tokens in some messages and tools, from their length."""
    parts: list[object] = [
        (part.tool_name, part.args) if isinstance(part, ToolCallPart) else vars(part).get("content")
        for message in messages
        for part in message.parts
    ]
    parts += [(tool.name, tool.description, tool.parameters_json_schema) for tool in tools]
    return len(json.dumps(parts, default=str)) // CHARS_PER_TOKEN + len(parts) * TOKENS_PER_PART


class InputEstimate:
    """Improves `count_tokens` with the provider's count of the last request, so that only the
    messages added since are guessed."""

    def __init__(self) -> None:
        self._counted = 0
        self._reported = PREAMBLE_TOKENS

    def of(self, counted: int) -> int:
        """Return the input tokens to expect of a request for which `count_tokens` gave
        `counted`."""
        if counted < self._counted:  # results were elided, or fewer tools are offered
            return self._reported * counted // self._counted + PREAMBLE_TOKENS
        return self._reported + counted - self._counted

    def correct(self, counted: int, reported: int) -> None:
        """Note that the provider `reported` this many tokens where `count_tokens` gave
        `counted`."""
        self._counted, self._reported = counted, reported
