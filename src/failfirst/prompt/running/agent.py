"""The agent under test, as the runner sees it."""

from collections.abc import Callable
from typing import Protocol

from failfirst.prompt.running.environment import MockEnvironment
from failfirst.prompt.running.rate_limit import RateLimiter
from failfirst.prompt.running.versions import PromptVersion


class AgentUnderTest(Protocol):
    def requests(self, turns: int, calls: int) -> int:
        """How many a conversation is expected to take."""

    def start(
        self, version: PromptVersion, environment: MockEnvironment, limiter: RateLimiter
    ) -> Callable[[str], None]:
        """A fresh conversation. The function returned plays one turn of it on the stage."""
