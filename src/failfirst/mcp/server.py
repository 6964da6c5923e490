"""The server of `failfirst mcp`, which speaks the Model Context Protocol (MCP) over standard input
and output. The client is a coding agent, and it calls failfirst's tools.

There are two threads. A background thread reads the client's requests, and puts each tool call in a
`CallQueue`. The main thread takes the calls from that queue and does the work: a run, such as one
whole `check` or `fix`. The work must be on the main thread, because Python delivers signals only
there, and a signal is how a run is told to stop and clean up.
"""

import asyncio
import signal
import threading
import time
from concurrent.futures import Future
from importlib.metadata import version

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from failfirst.languages.opening import looks_like_python
from failfirst.mcp.call_queue import STATUS, CallQueue, ClientCall, ToolAnswer
from failfirst.mcp.driver import render
from failfirst.mcp.run_tools import RunTools, ServerOptions
from failfirst.mcp.tool_listing import ListedTool, listed_tools

_SECONDS_BETWEEN_PROGRESS = 2


def serve(options: ServerOptions, patience: float) -> None:
    """Serve until the client disconnects.

    Clients time out, so every call gets an answer within `patience` seconds, if only "still
    working". The caller must have installed a handler that turns SIGTERM into KeyboardInterrupt.
    """
    tools = listed_tools(is_python=looks_like_python(options.repo))
    queue, ended = CallQueue(), Future[None]()

    def listen() -> None:
        try:
            asyncio.run(_ProtocolHandler(queue, tools, patience).listen())
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)
        # The client has gone. Interrupt the main thread, which is in a run or waiting for a call.
        signal.pthread_kill(main, signal.SIGTERM)

    main, run_tools = threading.get_ident(), RunTools(options, queue)
    try:
        threading.Thread(target=listen, name="failfirst-mcp", daemon=True).start()
        while not ended.done():
            run_tools.serve_one_run()
    except KeyboardInterrupt:
        # If the listener has not ended, the interrupt came from outside, as with Ctrl-C.
        if not ended.done():
            raise
    ended.result()  # raises the listener's error, if it had one


class _ProtocolHandler:
    """Answers the client's requests. Calls run one at a time, in order."""

    def __init__(self, queue: CallQueue, tools: list[ListedTool], patience: float) -> None:
        self._tools = tools
        self._queue, self._patience = queue, patience
        self._turn = asyncio.Lock()
        # The tool's name and the future answer of the call whose result the client has yet to get.
        self._unanswered: tuple[str, asyncio.Future[ToolAnswer]] | None = None

    async def listen(self) -> None:
        """Handle requests until standard input closes."""
        server = Server(
            "failfirst",
            version=version("failfirst"),
            instructions=render("instructions"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        server.middleware.clear()  # turn off the tracing that the MCP SDK adds by default
        try:
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* ConnectionError:
            pass  # the client left while it was owed an answer

    async def _list_tools(self, context: object, request: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=entry.name,
                    description=entry.description,
                    input_schema=entry.schema,
                    annotations=types.ToolAnnotations(read_only_hint=entry.only_reads),
                )
                for entry in self._tools
            ]
        )

    async def _call_tool(
        self, context: ServerRequestContext, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        """Handle MCP's `tools/call`."""
        deadline, client_params = time.monotonic() + self._patience, context.session.client_params
        client = f"mcp:{client_params.client_info.name[:60]}" if client_params else "mcp"
        call = ClientCall(request.name, request.arguments or {}, client)
        async with self._turn:
            answer = await self._answer(call, context, deadline)
        # A file's name may hold a lone surrogate, which the transport could not send.
        text = answer.text.encode(errors="backslashreplace").decode()
        return types.CallToolResult(
            content=[types.TextContent(text=text)], is_error=answer.is_error
        )

    async def _answer(
        self, call: ClientCall, context: ServerRequestContext, deadline: float
    ) -> ToolAnswer:
        """Queue a call for the main thread, and wait for its answer until `deadline`.

        If the deadline passes, the client is told that the call is still running. Until it has
        fetched the real answer with the `status` tool, its other calls are refused.
        """
        if self._unanswered is None:
            self._unanswered = call.name, asyncio.wrap_future(call.answer)
            self._queue.calls.put(call)
        elif call.name != STATUS:
            text = (
                f"Not run: you have not had the answer to `{self._unanswered[0]}`. Call `status`."
            )
            return ToolAnswer(text, is_error=True)
        (name, answer), began = self._unanswered, time.monotonic()
        while True:
            left = deadline - time.monotonic()
            await asyncio.wait([answer], timeout=min(left, _SECONDS_BETWEEN_PROGRESS))
            if answer.done():
                self._unanswered = None
                return answer.result()
            if left <= _SECONDS_BETWEEN_PROGRESS:
                stage = self._queue.stage
                return ToolAnswer(
                    f"Still working on `{name}` ({stage}). Call `status` for its answer."
                )
            await context.session.report_progress(time.monotonic() - began, None, self._queue.stage)
