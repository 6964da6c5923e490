"""Replies for `ChatServer` in the format of Anthropic's Messages API, with its prefix check.

Each reply starts with a thinking block, signed with a hash of the system prompt, the tools and
the messages before it. A request that returns the block after any of those has changed gets
HTTP 400, as Anthropic's documentation of preserved thinking describes.
"""

import hashlib
import json

from chat_server import Response, raw

from failfirst.agents.model_names import ANTHROPIC_MODEL

_STALE_BLOCK = (
    "messages.{index}.content.0: Invalid `signature` in `thinking` block. "
    "The block is bound to a different conversation."
)


def use_as_anthropic(server, monkeypatch):
    """Send the Anthropic provider's requests to `server`. Returns a name for `--model`."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    return ANTHROPIC_MODEL


def from_claude(completion, stop_reason="tool_use", **fields):
    """Return a reply that makes the calls of `completion`, if the request passes the check."""

    def reply(request):
        for index, message in enumerate(request["messages"]):
            for block in _thinking_in(message):
                if block["signature"] != _signature(request, index):
                    return _rejection(_STALE_BLOCK.format(index=index))
        signature = _signature(request, len(request["messages"]))
        thinking = {"type": "thinking", "thinking": "", "signature": signature}
        body = {
            "id": "scripted",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "stop_reason": stop_reason,
            "content": [thinking, *map(_tool_use, completion.calls)],
            "usage": {"input_tokens": 100, "output_tokens": 10},
            **fields,
        }
        return raw(json.dumps(body).encode())

    return reply


def thinking_blocks(request):
    """Return how many thinking blocks a request sends back."""
    return sum(len(_thinking_in(message)) for message in request["messages"])


def _thinking_in(message):
    return [block for block in message["content"] if block["type"] == "thinking"]


def _signature(request, message_count):
    prefix = [request.get("system"), request.get("tools"), request["messages"][:message_count]]
    unmarked = json.loads(json.dumps(prefix), object_hook=_without_cache_mark)
    return hashlib.sha256(json.dumps(unmarked).encode()).hexdigest()


def _without_cache_mark(block):
    return {key: value for key, value in block.items() if key != "cache_control"}


def _tool_use(call):
    function = call["function"]
    arguments = json.loads(function["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": function["name"], "input": arguments}


def _rejection(message):
    error = {"type": "invalid_request_error", "message": message}
    return Response(400, json.dumps({"type": "error", "error": error}).encode())
