"""Loads the Python function that --agent names, and runs it as the agent under test.

The function is called once for each user message, as `f(messages, tools)` or `f(messages, tools,
conversation)`. Each of `tools` is a function that the test's mocks answer.

The environment holds those mocks (canned answers), and records what the agent does. A turn's
`fault` says why the turn has already failed, for example through too many tool calls.
"""

import copy
import importlib
import inspect
import itertools
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from failfirst.agents.blocking import wait_for
from failfirst.agents.budget import Meter
from failfirst.errors import FailfirstError, InputError, SetupError
from failfirst.prompt.logs.conversation import Message
from failfirst.prompt.running.agent_conversation import AgentConversation
from failfirst.prompt.running.environment import MockEnvironment
from failfirst.prompt.running.rate_limit import RateLimiter
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.model import SuiteTool

_HOW_TO_NAME_AN_AGENT = (
    "Give --agent as FILE.py:FUNCTION, MODULE:FUNCTION or a URL. "
    "A function is called as f(messages, tools) or f(messages, tools, conversation)."
)


@dataclass
class CallableAgent:
    """An AgentUnderTest that calls the user's function once a turn."""

    name: str
    function: Callable[..., object]
    meter: Meter

    def requests(self, turns: int, calls: int) -> int:
        """Count one request a turn, since the function's own requests cannot be seen."""
        return turns

    def start(
        self, version: PromptVersion, environment: MockEnvironment, limiter: RateLimiter
    ) -> Callable[[str], None]:
        """Start a conversation, and return the function that plays one turn of it."""
        conversation = AgentConversation(environment, version.prompt)
        tools = {tool.name: _tool_function(tool, conversation) for tool in version.tools}
        opening = _opening_messages(version.prompt, environment.messages())
        argument_count = count_arguments(self.name, self.function)

        def play_turn(message: str) -> None:
            limiter.wait_for_slot()
            messages = copy.deepcopy(opening)
            for turn in environment.trace[:-1]:
                messages.append({"role": "user", "content": turn.user})
                messages.append({"role": "assistant", "content": turn.text})
            messages.append({"role": "user", "content": message})
            arguments = (messages, dict(tools), conversation)
            environment.end(self._reply(arguments[:argument_count], environment))

        return play_turn

    def _reply(
        self, arguments: tuple[object, ...], environment: MockEnvironment
    ) -> str | Mapping[str, Any]:
        """Call the function, and return its reply: text, or the fields of a structured reply.

        Raises SetupError if the function raises an exception of its own.
        """
        try:
            reply = self.function(*arguments)
            if inspect.iscoroutine(reply):
                reply = wait_for(reply, self.meter.seconds_left)
            if inspect.isgenerator(reply):  # a streamed reply, whose pieces may split a word
                reply = "".join(map(str, reply))
            reply = to_jsonable_python(reply)
        except (Exception, SystemExit) as error:
            if environment.turn.fault:
                return ""
            if isinstance(error, FailfirstError):
                raise
            self.meter.check_time()
            # It may be an outage at the agent's provider, which must not count as a failed test.
            raise SetupError(
                f"The agent {self.name} raised {_describe_error(error)}",
                "Fix the agent. To have this count as a failed test, catch it and return None.",
            ) from error
        if reply is None:
            return ""
        return reply if isinstance(reply, str | Mapping) else str(reply)


def load_function(name: str) -> Callable[..., object]:
    """Import and return the function `FILE.py:FUNCTION` or `MODULE:FUNCTION`. Raises InputError.

    This runs the user's code in this process. So the name may come only from the user's own
    command, and never from a settings file in a repository.
    """
    place, _, attribute = name.rpartition(":")
    if not place or not attribute:
        raise InputError(f"{name!r} does not name a function.", _HOW_TO_NAME_AN_AGENT)
    is_file = place.endswith(".py")
    folder = str(Path(place).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    first, *rest = attribute.split(".")
    try:
        names = runpy.run_path(place) if is_file else vars(importlib.import_module(place))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Cannot load {place}: {_describe_error(error)}",
            "Check the name, and that failfirst is installed beside the agent's own packages.",
        ) from error
    function: object = names.get(first)
    for part in rest:  # such as `bot.reply`
        function = getattr(function, part, None)
    if not callable(function):
        raise InputError(f"{place} has no function `{attribute}`.", _HOW_TO_NAME_AN_AGENT)
    return function


def count_arguments(name: str, function: Callable[..., object]) -> int:
    """Return how many arguments to give an agent's function: 2 or 3. Raises InputError.

    A third parameter that has a default is the function's own, and is left at that default.
    """
    for count in (2, 3):
        with suppress(TypeError, ValueError):
            inspect.signature(function).bind(*[None] * count)
            return count
    raise InputError(f"`{name}` does not take two arguments, or three.", _HOW_TO_NAME_AN_AGENT)


def _opening_messages(system_prompt: str, history: Sequence[Message]) -> list[dict[str, str]]:
    """Return the prompt and a test's recorded history, as one message a turn, without calls."""
    messages = [{"role": "system", "content": system_prompt}] if system_prompt else []
    for role, in_a_row in itertools.groupby(history, lambda message: message.role):
        texts = [message.text for message in in_a_row if message.text]
        messages.append({"role": role, "content": "\n".join(texts)})
    return messages


def _tool_function(tool: SuiteTool, conversation: AgentConversation) -> Callable[..., object]:
    """Return a function that stands for the tool, and is answered by the test's mocks."""

    def call(**arguments: object) -> object:
        return conversation.call_tool(tool.name, arguments)

    call.__name__, call.__doc__ = tool.name, tool.description
    vars(call)["input_schema"] = copy.deepcopy(tool.input_schema)
    return call


def _describe_error(error: BaseException) -> str:
    """Return an exception's type and message, and the line of the user's code that raised it."""
    all_frames = traceback.extract_tb(error.__traceback__)
    frames = [f for f in all_frames if f.filename != __file__ and not f.filename.startswith("<")]
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {str(error)[:300]}{place}"
