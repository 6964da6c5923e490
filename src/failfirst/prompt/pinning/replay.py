"""Runs a new test against the recording that it was made from, in place of a live agent.

`prompt pin` uses it to confirm that the recorded behaviour fails the test, or passes it.

The test shows an agent the start of a logged conversation, and the agent takes over from there.
Here the rest of the log plays the agent's part. The environment answers its tool calls from the
test's mocks. A turn is one message of the user and all that the agent does in reply.
"""

from collections.abc import Sequence

from failfirst.prompt.logs.conversation import Message
from failfirst.prompt.running.environment import MockEnvironment, environment_for, run_conversation
from failfirst.prompt.running.rule_checks import SampleChecker
from failfirst.prompt.suite.assertions import UnmetExpectation, unmet_expectations
from failfirst.prompt.suite.model import PromptTest, Suite

# A log may end before the agent replies, and silence would fail a test for the wrong reason.
_FILLER = "I see."


def replay(
    suite: Suite, test: PromptTest, checker: SampleChecker, prompt: str, messages: Sequence[Message]
) -> list[UnmetExpectation]:
    """Return how the agent's messages fail the test. `messages` start where the agent takes over.

    Only the test's own turns are played, since a recording cannot answer a simulated user.
    """
    test = test.model_copy(update={"simulated_user": None})
    environment = environment_for(suite, test)
    turns = iter(_by_turn(messages))

    def play_turn(_: str) -> None:
        if len(environment.trace) == 1:
            environment.resume()
        _repeat(next(turns, []), environment)

    trace = run_conversation(test, environment, play_turn)
    return checker.misses(test, environment, prompt) + unmet_expectations(test, trace)


def _by_turn(messages: Sequence[Message]) -> list[list[Message]]:
    """Return the agent's messages, grouped by the user's message that they follow."""
    turns: list[list[Message]] = [[]]
    for message in messages:
        if message.role == "user" and message.text.strip():
            turns.append([])
        elif message.role == "assistant":
            turns[-1].append(message)
    return turns


def _repeat(messages: Sequence[Message], environment: MockEnvironment) -> None:
    """Play one turn by making the recorded calls and giving the recorded reply."""
    ends_with_reply = bool(messages) and not messages[-1].calls
    for message in messages[:-1] if ends_with_reply else messages:
        environment.begin_message(message.text)
        for call in message.calls:
            environment.call(call.tool, call.arguments or {})
    if not environment.is_turn_over:
        environment.end(messages[-1].text if ends_with_reply else _FILLER)
