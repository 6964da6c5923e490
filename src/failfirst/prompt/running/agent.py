"""The interface through which the test runner talks to the agent under test.

`ModelAgent` implements it for a model with a system prompt, and `CallableAgent` for the user's own
function or HTTP endpoint. A turn is one user message and all that the agent does about it.

A version is a system prompt with its tools' descriptions. The environment answers the agent's tool
calls from the test's mocks, and records what the agent does.
"""

from collections.abc import Callable
from typing import Protocol

from failfirst.prompt.running.environment import MockEnvironment
from failfirst.prompt.running.rate_limit import RateLimiter
from failfirst.prompt.running.versions import PromptVersion


class AgentUnderTest(Protocol):
    """An agent that can hold a test's conversation."""

    def requests(self, turns: int, calls: int) -> int:
        """Estimate the requests for a conversation with this many turns and tool calls."""

    def start(
        self, version: PromptVersion, environment: MockEnvironment, limiter: RateLimiter
    ) -> Callable[[str], None]:
        """Start a conversation, and return a function that plays one turn of it.

        That function takes the user's message. It makes the agent's tool calls, and gives its
        reply, through `environment`.
        """
