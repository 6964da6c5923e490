"""Chat completions from servers that are only nearly OpenAI-compatible."""

import json
import re
from typing import Any, cast

from openai.types.chat import ChatCompletion, ChatCompletionMessageParam
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.settings import ModelSettings

from failfirst.agents.model_names import is_claude

# OpenAI and Azure say: "Use 'max_completion_tokens' instead."
_ASKS_FOR_COMPLETION_TOKENS = re.compile(r"use\W+max_completion_tokens", re.I)


class LenientChatModel(OpenAIChatModel):
    """The model behind `--base-url`. It adapts requests to the server, and tidies its replies.

    What a server rejects is remembered, so only the first requests of a run are sent twice.
    """

    _rejects_max_tokens = False
    _rejects_cache_control = False

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        """Send one request. If the server rejects a field that has an alternative, send that."""
        # Read before sending, because another conversation may learn the same thing meanwhile.
        renames_limit = self._rejects_max_tokens
        asks_for_cache = self._asks_for_cache
        settings = _with_completion_tokens(model_settings) if renames_limit else model_settings
        try:
            return await super().request(messages, settings, model_request_parameters)
        except ModelHTTPError as error:
            complaint = str(error.body) if error.status_code in (400, 422) else ""
            if not renames_limit and _ASKS_FOR_COMPLETION_TOKENS.search(complaint):
                self._rejects_max_tokens = True
            elif asks_for_cache and "cache_control" in complaint:
                self._rejects_cache_control = True
            else:
                raise
        return await self.request(messages, model_settings, model_request_parameters)

    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """Fill in the fields that carry no meaning, and take arguments sent as an object."""
        response.id = response.id or ""
        response.model = response.model or self.model_name
        response.object = "chat.completion"
        for index, choice in enumerate(response.choices or []):
            choice.index = index
            for call in choice.message.tool_calls or []:
                if call.type != "custom":
                    call.type, call.id = "function", call.id or ""
                    if not isinstance(call.function.arguments, str):
                        call.function.arguments = json.dumps(call.function.arguments or {})
        return super().validate_completion(response)

    @property
    def _asks_for_cache(self) -> bool:
        """Claude caches a prompt only when asked to. Other models cache without being asked."""
        return is_claude(self.model_name) and not self._rejects_cache_control

    async def _map_messages(self, *args: Any, **kwargs: Any) -> list[ChatCompletionMessageParam]:
        """Return the messages as they are sent, marked for caching. The SDK has no public hook for
        this."""
        messages = await super()._map_messages(*args, **kwargs)
        if self._asks_for_cache:
            # The first message is shared with other conversations, the last with the next request.
            _cache_up_to(cast(dict[str, Any], messages[0]))
            _cache_up_to(cast(dict[str, Any], messages[-1]))
        return messages


def _with_completion_tokens(settings: ModelSettings | None) -> ModelSettings:
    """Return settings that send the reply's limit as `max_completion_tokens`."""
    renamed = (settings or ModelSettings()).copy()
    if "max_tokens" in renamed:
        extra_body = cast(dict[str, object], renamed.get("extra_body", {}))
        renamed["extra_body"] = {**extra_body, "max_completion_tokens": renamed.pop("max_tokens")}
    return renamed


def _cache_up_to(message: dict[str, Any]) -> None:
    """Mark a message as the end of a prefix to cache, in the form that gateways pass to Claude."""
    text = message.get("content")
    if text and isinstance(text, str):
        message["content"] = [
            {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
        ]
