"""A scripted OpenAI-compatible chat endpoint on loopback.

with ChatServer([calls(call("read_file", path="a.py")), status(500), text("Hm.")]) as server:
    model = connect("any-name", server.url)
"""

import itertools
import json
import threading
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_call_numbers = itertools.count(1)


@dataclass(frozen=True)
class Completion:
    text: str | None = None
    calls: tuple = ()
    finish_reason: str | None = None
    usage: tuple[int, int] | bool = True
    """Input and output tokens. True: a quarter of the characters. False: none reported."""

    def send(self, handler, request):
        message = {"role": "assistant", "content": self.text}
        if self.calls:
            message["tool_calls"] = list(self.calls)
        finish_reason = self.finish_reason or ("tool_calls" if self.calls else "stop")
        body = {
            "id": "scripted",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        }
        if self.usage:
            guess = len(json.dumps(request)) // 4, len(json.dumps(message)) // 4
            sent, received = guess if self.usage is True else self.usage
            body["usage"] = {
                "prompt_tokens": sent,
                "completion_tokens": received,
                "total_tokens": sent + received,
            }
        raw(json.dumps(body).encode()).send(handler, request)


@dataclass(frozen=True)
class Response:
    code: int
    body: bytes
    headers: dict = field(default_factory=dict)

    def send(self, handler, request):
        handler.send_response(self.code)
        headers = {"Content-Type": "application/json", "Content-Length": len(self.body)}
        for name, value in (headers | self.headers).items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(self.body)


class Hang:
    """Says nothing until the server closes."""

    def send(self, handler, request):
        handler.server.closing.wait()


class Trickle:
    """Sends a byte now and then, and never ends."""

    def send(self, handler, request):
        Response(200, b"", {"Content-Length": 10**9}).send(handler, request)
        while not handler.server.closing.wait(0.02):
            handler.wfile.write(b" ")


class Disconnect:
    """Closes the connection with no response."""

    def send(self, handler, request):
        handler.close_connection = True


def call(name, raw_arguments=None, /, **arguments):
    """One tool call, for `calls`. `raw_arguments` is sent as it is, valid JSON or not."""
    sent = json.dumps(arguments) if raw_arguments is None else raw_arguments
    function = {"name": name, "arguments": sent}
    return {"id": f"call_{next(_call_numbers)}", "type": "function", "function": function}


def calls(*tool_calls, **options):
    return Completion(calls=tool_calls, **options)


def text(content, **options):
    return Completion(text=content, **options)


def status(code, message="scripted failure", headers=None):
    return Response(code, json.dumps({"error": {"message": message}}).encode(), headers or {})


def raw(body, content_type="application/json"):
    return Response(200, body, {"Content-Type": content_type})


class ChatServer:
    """Answers with each reply in turn, and then always with `then`.

    A reply may be a function from the request's body to a reply. `requests` has each body, and
    `headers` each request's headers, with names in lower case.
    """

    def __init__(self, replies=(), then=None):
        self.requests = []
        self.headers = []
        then = then or status(400, "the script has no more replies")
        script = itertools.chain(replies, itertools.repeat(then))
        lock = threading.Lock()
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                with lock:
                    owner.requests.append(request)
                    owner.headers.append({k.lower(): v for k, v in self.headers.items()})
                    reply = next(script)
                with suppress(ConnectionError):  # the client gave up
                    (reply(request) if callable(reply) else reply).send(self, request)

            def log_message(self, *arguments):
                """Keep the tests' output clean."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        # A phase with undeclared tools costs Claude its reasoning, so it fails the test with any
        # model. pytest restores the filters after each test.
        warnings.filterwarnings("error", r"The .* phase adds or redefines")
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.closing.set()
        self._server.shutdown()
        self._server.server_close()
