"""Tests an agent that runs behind an HTTP endpoint. docs/agents.md describes the protocol.

failfirst POSTs the conversation so far. The endpoint answers with its reply, or with tool calls for
failfirst's mocks to answer, and is then sent the conversation again with the results.
"""

import asyncio
import math
import os
import re
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import httpx2
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from failfirst.agents.urls import checked_host
from failfirst.errors import InputError, ModelError
from failfirst.prompt.document import format_location
from failfirst.prompt.running.agent_conversation import AgentConversation

PROTOCOL = 1
HEADER_VARIABLE = "FAILFIRST_AGENT_HEADER"
TIMEOUT_VARIABLE = "FAILFIRST_AGENT_TIMEOUT"
DEFAULT_SECONDS = 120
MAX_ANSWER_BYTES = 2_000_000

_HEADER = re.compile(r"([A-Za-z0-9_-]+):[ \t]*([!-~][ -~]*)")
_SEE_PROTOCOL = "docs/agents.md describes what an endpoint must answer."


class _ProtocolModel(BaseModel):
    """A part of the endpoint's answer. Unknown keys are refused."""

    # If a misspelt key were ignored, its calls would go unseen and a `never` would pass.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _WantedCall(_ProtocolModel):
    """A tool call that the endpoint wants a mock to answer."""

    name: str = Field(min_length=1)
    arguments: dict[str, JsonValue] | str = {}


class _ReportedCall(_ProtocolModel):
    """A tool call that the endpoint has already run itself."""

    name: str = Field(min_length=1)
    arguments: dict[str, JsonValue] = {}
    result: JsonValue = None
    failed: bool = False


class _EndpointAnswer(_ProtocolModel):
    """The JSON body that the endpoint answers one request with."""

    calls_made: list[_ReportedCall] = []
    run_tools: list[_WantedCall] = []
    reply: str | dict[str, JsonValue] | None = None

    @model_validator(mode="after")
    def _ends_the_turn_or_goes_on(self) -> Self:
        """Require either a final reply or tools to run."""
        if not self.run_tools and "reply" not in self.model_fields_set:
            raise ValueError("it has neither `reply` nor `run_tools`")
        if self.run_tools and isinstance(self.reply, dict):
            raise ValueError("beside `run_tools`, `reply` can only be text")
        return self


@dataclass(frozen=True)
class HttpAgent:
    """An endpoint, wrapped so that it can be called like a user's agent function."""

    url: str
    headers: Mapping[str, str] = field(repr=False)
    seconds: float
    """The limit for one request, from connecting to the answer's last byte."""
    tls: ssl.SSLContext

    async def __call__(
        self,
        messages: object,
        tools: Mapping[str, Callable[..., object]],
        conversation: AgentConversation,
    ) -> str | dict[str, JsonValue] | None:
        """Play one turn, and return the reply. Raises ModelError if the endpoint fails."""
        request: dict[str, Any] = {
            "protocol": PROTOCOL,
            "conversation_id": conversation.id,
            "tools": [
                {"name": name, "description": tool.__doc__, **vars(tool)}
                for name, tool in tools.items()
            ],
        }
        # This ends because the conversation stops an agent that makes too many calls.
        while not conversation.is_turn_over:
            answer = await self._ask(request | {"messages": conversation.history})
            for made in answer.calls_made:
                conversation.begin_message()
                conversation.record_call(made.name, made.arguments, made.result, failed=made.failed)
            if not answer.run_tools:
                return answer.reply
            conversation.begin_message(str(answer.reply or ""))
            for wanted in answer.run_tools:
                conversation.call_tool(wanted.name, wanted.arguments)
        return None

    async def _ask(self, request: Mapping[str, Any]) -> _EndpointAnswer:
        """Send one request. It is never repeated, since the agent may have acted on it."""
        try:
            async with asyncio.timeout(self.seconds):
                return _EndpointAnswer.model_validate_json(await self._post(request))
        except TimeoutError:
            advice = f"If it needs longer, raise {TIMEOUT_VARIABLE}."
            raise self._failure(f"did not answer in {self.seconds:g} s", advice) from None
        except httpx2.HTTPError as error:
            what = f"gave no answer ({type(error).__name__})"
            raise self._failure(what, "Check the URL, and that the agent is running.") from error
        except ValidationError as error:
            first = error.errors()[0]
            place = format_location(first["loc"])[:100] or "the body"
            what = f"broke the protocol at {place}: {first['msg'].removeprefix('Value error, ')}"
            raise self._failure(what, _SEE_PROTOCOL) from None

    async def _post(self, request: Mapping[str, Any]) -> bytes:
        """POST the request as JSON, and return the body.

        Raises ModelError for a bad status or size.
        """
        # Uncompressed, so that the limit on size holds for what is kept in memory.
        headers = {**self.headers, "Accept-Encoding": "identity"}
        async with (
            httpx2.AsyncClient(verify=self.tls, timeout=None, follow_redirects=False) as client,
            client.stream("POST", self.url, json=request, headers=headers) as response,
        ):
            if not response.is_success:
                # The body is not quoted, since an error page may repeat the secret header.
                what = f"answered with HTTP {response.status_code}"
                raise self._failure(what, _advice_for(response.status_code))
            body = bytearray()
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    what = f"sent more than {MAX_ANSWER_BYTES // 10**6} MB"
                    raise self._failure(what, "Shorten the results that it reports.")
            return bytes(body)

    def _failure(self, what: str, next_step: str) -> ModelError:
        """Make the error that says what the endpoint did. `what` starts with a verb."""
        return ModelError(f"The agent at {self.url} {what}.", next_step)


def connect_agent(url: str) -> HttpAgent:
    """Return the agent at a URL, without sending it anything.

    Raises InputError if the URL, FAILFIRST_AGENT_HEADER or FAILFIRST_AGENT_TIMEOUT is not valid.
    """
    example = "Give --agent as, for example, http://localhost:8000/agent"
    checked_host(url, what="The agent's URL", example=example, key_variable=HEADER_VARIABLE)
    return HttpAgent(
        url, _header_from_environment(), _timeout_from_environment(), httpx2.create_ssl_context()
    )


def _header_from_environment() -> dict[str, str]:
    """Return the header in FAILFIRST_AGENT_HEADER, or {} if it is not set. Raises InputError."""
    text = os.environ.get(HEADER_VARIABLE, "").strip()
    if not text:
        return {}
    header = _HEADER.fullmatch(text)
    if header is None:
        raise InputError(
            f"{HEADER_VARIABLE} is not one header in ASCII.",
            "Write it as NAME: VALUE, such as `Authorization: Bearer KEY`.",
        )
    return {header[1]: header[2]}


def _timeout_from_environment() -> float:
    """Return the seconds in FAILFIRST_AGENT_TIMEOUT, or the default. Raises InputError."""
    text = os.environ.get(TIMEOUT_VARIABLE) or str(DEFAULT_SECONDS)
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(f"{TIMEOUT_VARIABLE} is {text!r}.", "Give a number of seconds above 0.")
    return seconds


def _advice_for(status: int) -> str:
    """Return the user's next step after an HTTP error with this status."""
    if 300 <= status < 400:
        return "failfirst follows no redirect. Give the final URL as --agent."
    if status in (401, 403):
        return f"Put the header that it needs in {HEADER_VARIABLE}."
    return "The endpoint's own log should say why."
