"""Why a request failed, whether trying again can help, and what the user can do about it."""

import os
import re
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import urlsplit

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model

from failfirst.agents.model import CUSTOM_PROVIDER, KEY_VARIABLE

MAX_DETAIL_CHARS = 300
LARGER_CONTEXT = (
    "Use a model with a larger context window, or raise the server's: OLLAMA_CONTEXT_LENGTH for "
    "Ollama, -c for llama.cpp, --max-model-len for vLLM."
)

# pydantic-ai knows the large providers' wording. These are the local servers'.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum model length|(prompt|input) is too long", re.I
)
_REPLY_LIMIT = re.compile(r"max_(completion_|output_|new_)?tokens|in the completion|output tokens")
# As Ollama, llama.cpp and vLLM say that they take no tools, or no schema.
_NO_TOOLS = re.compile(r"\btools?\b|tool[_ -](choice|call)|function[_ ]call", re.I)
_NO_SCHEMA = re.compile(r"response_format|schema|grammar|guided|structured", re.I)
_TRY_LATER = "Try again later, or choose another model with --model."
_AFTER_REFUSAL = "Choose another model with --model, or reword the text that it objects to."

Kind = Literal["rate limit", "server", "connection", "timeout", "garbled", "empty", "lasting"]
"""The kind of a failure. `garbled` is a reply that cannot be parsed, and `empty` one with no
content. `lasting` is a failure that trying again cannot cure, such as a wrong key."""
# How many failures of one kind end the run, with no answer between them. Kinds are counted apart.
MAX_ATTEMPTS: dict[Kind, int] = {
    "rate limit": 6,
    "server": 5,
    "connection": 4,  # four attempts of 5 s to connect, and their back-off, are 27 s
    "timeout": 2,
    "garbled": 4,
    "empty": 4,
    "lasting": 1,
}


@dataclass(frozen=True)
class RequestFailure:
    """One failed request. `cause` continues a sentence that starts with the model's name."""

    cause: str
    next_step: str
    kind: Kind = "lasting"
    retry_after: float | None = None
    """The seconds that the server asks us to wait, if it says."""
    overflow: bool = False
    """The input does not fit the context window."""
    reply_limit: bool = False
    """The server objects to the room that was asked for the reply."""
    no_tools: bool = False
    """The server seems not to support tool calls."""
    no_schema: bool = False
    """The server seems not to support holding a reply to a JSON schema."""
    refused: bool = False
    """The model, or its provider's content filter, declined the task."""


EMPTY_REPLY = RequestFailure("sent an empty reply", _TRY_LATER, "empty")


def explain_stop(reply: ModelResponse, model: Model) -> RequestFailure | None:
    """Return the failure that a reply's stop reason reports, or None if it reports none."""
    details = reply.provider_details or {}
    # The provider's own word. The SDK's `finish_reason` says "length" for a full context window,
    # and nothing for a word of Anthropic's that a gateway passes on.
    stop_reason = details.get("finish_reason")
    if stop_reason == "model_context_window_exceeded":
        return RequestFailure("filled its context window", LARGER_CONTEXT, overflow=True)
    if reply.finish_reason == "content_filter" or stop_reason == "refusal":
        reason = details.get("refusal") or details.get("refusal_category") or ""
        return _refusal(_quotable(str(reason), model))
    return None


def explain(error: Exception, model: Model) -> RequestFailure:
    """Work out what kind of failure an exception from a request is, and what to tell the user."""
    detail = _quotable(_detail(error), model)
    if isinstance(error, exceptions.ModelHTTPError):
        # Azure's filter rejects a prompt with HTTP 400.
        if isinstance(error.body, dict) and error.body.get("code") == "content_filter":
            return _refusal(detail)
        cause = f"answered HTTP {error.status_code}" + (f": {detail}" if detail else "")
        failure = _explain_status(error, cause, model)
        is_rejection = error.status_code in (400, 422, 500, 501) and not failure.overflow
        return replace(
            failure,
            retry_after=error.retry_after,
            no_tools=is_rejection and bool(_NO_TOOLS.search(detail)),
            no_schema=is_rejection and bool(_NO_SCHEMA.search(detail)),
        )
    connecting = isinstance(error, exceptions.ModelConnectionError) and error.phase == "connect"
    if isinstance(error, TimeoutError | exceptions.ModelTimeoutError) and not connecting:
        next_step = "Check that the server is not stuck. If it is only slow, raise --max-time."
        return RequestFailure("did not answer in time", next_step, "timeout")
    if isinstance(error, exceptions.ModelConnectionError):
        next_step = "Check the network, that the server is running, and --base-url."
        return RequestFailure(f"could not be reached: {detail}", next_step, "connection")
    if isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError):
        return _explain_rejection(error, f"rejected the request: {detail}")
    next_step = "Check that --base-url names a chat endpoint (most end in /v1), or try again later."
    return RequestFailure(f"sent an unusable reply: {detail}", next_step, "garbled")


def describe_model(model: Model) -> str:
    """Return the model's name and host, as the start of a sentence."""
    host = urlsplit(model.base_url or "").netloc.rpartition("@")[2]
    return f"The model {model.model_name}" + (f" at {host}" if host else "")


def _refusal(reason: str) -> RequestFailure:
    cause = "refused the request" + (f": {reason}" if reason else "")
    return RequestFailure(cause, _AFTER_REFUSAL, refused=True)


def _quotable(text: str, model: Model) -> str:
    """Return a server's words as one short line, with no key in it."""
    return " ".join(_redact(text, model).split())[:MAX_DETAIL_CHARS]


def _explain_status(error: exceptions.ModelHTTPError, cause: str, model: Model) -> RequestFailure:
    """Return the failure that an HTTP status stands for."""
    status = error.status_code
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return RequestFailure(cause, "Check the account's credit and spending limits.")
    if status in (401, 403):
        variables = " or ".join(_key_variables(model)) or "the provider's key variable"
        return RequestFailure(cause, f"Set {variables} to a key that may use this model.")
    if status == 404:
        return RequestFailure(cause, "Check the name in --model, and --base-url (most end in /v1).")
    if status == 429:
        return RequestFailure(
            cause, "Wait for the rate limit to reset, then run again.", "rate limit"
        )
    # Some local servers report a full context window as a 500.
    if (status >= 500 or status in (408, 409)) and not _OVERFLOW.search(str(error)):
        return RequestFailure(cause, _TRY_LATER, "server")
    return _explain_rejection(error, cause)


def _explain_rejection(error: Exception, cause: str) -> RequestFailure:
    """Return the failure for a request that the server will not take as it is."""
    overflow = (
        isinstance(error, exceptions.ModelContextWindowExceededError)
        or getattr(error, "status_code", None) == 413
        or bool(_OVERFLOW.search(str(error)))
    )
    next_step = (
        LARGER_CONTEXT if overflow else "Check that the model and its server support tool calls."
    )
    reply_limit = bool(_REPLY_LIMIT.search(str(error)))
    return RequestFailure(cause, next_step, overflow=overflow, reply_limit=reply_limit)


def _detail(error: Exception) -> str:
    """Return the message in the server's answer, or else the exception's own text."""
    body = error.body if isinstance(error, exceptions.ModelAPIError) else None
    if not body and not isinstance(error, exceptions.ModelHTTPError):
        return str(error) or type(error).__name__
    for key in ("error", "message"):
        if isinstance(body, dict):
            body = body.get(key, body)
    return str(body or "")


def _key_variables(model: Model) -> tuple[str, ...]:
    """Return the environment variables that may hold this model's API key."""
    if model.system == CUSTOM_PROVIDER:
        return (KEY_VARIABLE,)
    return model.provider.credential_env_vars if model.provider else ()


def _redact(text: str, model: Model) -> str:
    """Remove API keys from an error's text. Servers quote a key that they reject, and HTTP clients
    quote a header that they cannot send."""
    for variable in _key_variables(model):
        for secret in os.environ.get(variable, "").split():
            if len(secret) > 3:  # a placeholder such as "x" would garble every word
                text = text.replace(secret, "[key]")
    return re.sub(r"\bsk-[\w*-]{8,}", "[key]", text)
