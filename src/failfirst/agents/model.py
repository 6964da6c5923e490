"""Setting up a client for a model, from its name and perhaps the URL of its server."""

import os
import re

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, create_async_httpx2_client, infer_model
from pydantic_ai.providers import infer_provider_class

from failfirst.agents.model_names import ANTHROPIC_MODEL
from failfirst.agents.urls import checked_host
from failfirst.errors import InputError, ModelError, SetupError

CUSTOM_PROVIDER = "custom-endpoint"
KEY_VARIABLE = "FAILFIRST_API_KEY"

_NAME_A_MODEL = (
    f"Give --model as PROVIDER:NAME, such as {ANTHROPIC_MODEL}, "
    "or add --base-url for an OpenAI-compatible server."
)
_PLAIN_HEADERS = frozenset(
    {"accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"}
)


def connect(name: str, base_url: str | None) -> Model:
    """Return a client for the model, without sending a request. With `base_url`, `name` is whatever
    that server calls the model. Raises FailfirstError for bad settings."""
    if not name.strip():
        raise InputError("The model's name is empty.", _NAME_A_MODEL)
    return _provider_model(name) if base_url is None else _custom_model(name, base_url)


def _provider_model(name: str) -> Model:
    """Return a client for a hosted model that is named as PROVIDER:NAME."""
    provider, _, model_name = name.partition(":")
    if not model_name:
        raise InputError(f"The model {name!r} needs both a provider and a name.", _NAME_A_MODEL)
    try:
        provider_class = infer_provider_class(provider)
    except (ValueError, UserError):
        raise InputError(f"There is no model provider {provider!r}.", _NAME_A_MODEL) from None
    except ImportError as error:
        raise _missing_package(provider, error) from None
    try:
        return infer_model(name)
    except ImportError as error:
        raise _missing_package(provider, error) from None
    except Exception as error:  # each provider's SDK has its own class for missing settings
        variables = provider_class.credential_env_vars
        if variables and not any(map(os.environ.get, variables)):
            raise ModelError(
                f"There is no key for {name}.",
                f"Set {' or '.join(variables)}, or use a local server with --base-url.",
            ) from None
        raise ModelError(
            f"{name} cannot be set up: {error}", "Check this provider's environment variables."
        ) from None


def _missing_package(provider: str, error: ImportError) -> SetupError:
    """Return the error that says which package to install for a provider."""
    extra = re.search(r"pydantic-ai-slim\[[\w,-]+\]", str(error))
    package = extra[0] if extra else f"pydantic-ai-slim[{provider}]"
    return SetupError(
        f"The package for the provider {provider!r} is not installed.",
        f"Install it beside failfirst: pip install '{package}'",
    )


def _custom_model(name: str, base_url: str) -> Model:
    """Return a client for an OpenAI-compatible server. It is sent no key but FAILFIRST_API_KEY."""
    # The openai package takes a second to import, which other providers need not pay.
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from failfirst.agents.lenient import LenientChatModel

    example = "Give --base-url as, for example, http://localhost:11434/v1"
    host = checked_host(base_url, what="The base URL", example=example, key_variable=KEY_VARIABLE)
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY_VARIABLE} has characters that no key has.", "Set it again.")

    async def send_only_our_key(request: httpx2.Request) -> None:
        # The SDK adds headers from OPENAI_* variables, which were not meant for this server.
        for header in set(request.headers) - _PLAIN_HEADERS:
            if not header.startswith("x-stainless-"):
                del request.headers[header]
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    client = create_async_httpx2_client()
    client.follow_redirects = False
    client.event_hooks["request"].append(send_only_our_key)
    # Ollama ignores max_completion_tokens, and OpenAI's newer models accept nothing else. A server
    # that is not known by its host gets max_tokens, until it asks for the other.
    is_openai = host == "api.openai.com" or host.endswith(".openai.azure.com")
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai)
    provider = OpenAICompatibleProvider(
        CUSTOM_PROVIDER, base_url=base_url, http_client=client, profile=profile
    )
    return LenientChatModel(re.sub(r"^(openai|openai-chat|ollama):", "", name), provider=provider)
