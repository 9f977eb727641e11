"""The MCP server: it lists the memory tools, calls them, and can ask the user to allow a `reveal`.

It is built on the SDK's low-level server, because `MCPServer` drops an unknown argument in silence, quotes a
bad one in its error, and parses a string that looks like JSON.
"""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from memstore.integrations import tools
from memstore.integrations.tools import INSTRUCTIONS, TOOLS
from memstore.model.errors import ApprovalRequired, InvalidInput, MemstoreError, RequestNotFound
from memstore.model.fields import StoredMemory
from memstore.store.agent import Agent, require_agent
from memstore.store.host import Store
from memstore.terminal import printable

_KEY = "allow"
_FORM: dict[str, Any] = {
    "type": "object",
    "properties": {_KEY: {"type": "boolean", "title": "Reveal it once", "default": False}},
    "required": [_KEY],
}
_EXCERPT_CHARS = 200

Context = ServerRequestContext[Any]
Result = types.CallToolResult | types.InputRequiredResult

_logger = logging.getLogger("memstore")
# Without it, a call that the user refused could take the approval just given to an equal call beside it.
_one_reveal_at_a_time = threading.Lock()


def create_server(agent: Agent, *, ask_user: Store | None = None) -> Server[Any]:
    """A server with the memory tools, all as this agent.

    With `ask_user`, the user's yes to a `reveal` is recorded there as the host's approval.
    """
    handle = require_agent(agent)
    return build_server(lambda _: handle, ask_user)


def build_server(agent_for: Callable[[Context], Agent], host: Store | None) -> Server[Any]:
    if not isinstance(host, Store | None):
        raise InvalidInput("`ask_user` must be the Store that made the agent handle")

    async def list_tools(_: Context, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_listed, TOOLS)))

    async def call_tool(context: Context, call: types.CallToolRequestParams) -> Result:
        if call.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"no such tool; the tools are {', '.join(TOOLS)}")
        agent = agent_for(context)
        try:
            result = await _call(context, call, agent, host)
        except MemstoreError as error:
            result = _failure(str(error))
        except Exception as error:
            # The message of another library's error may quote the arguments.
            _logger.error("%s failed with %s", call.name, type(error).__name__)
            result = _failure(f"the server failed with {type(error).__name__}")
        failed = isinstance(result, types.CallToolResult) and result.is_error
        _logger.debug("%s called %s: %s", agent.name, call.name, "error" if failed else "ok")
        return result

    return Server(
        "memstore",
        version=version("memstore-gate"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _listed(name: str) -> types.Tool:
    tool = TOOLS[name]
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=tool.destructive, open_world_hint=False
    )
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=tool.takes,
        output_schema=tool.gives,
        annotations=hints,
    )


def _result(name: str, agent: Agent, arguments: dict[str, Any]) -> types.CallToolResult:
    document = tools.call_tool(name, agent, arguments)
    text = types.TextContent(type="text", text=json.dumps(document, ensure_ascii=False))
    return types.CallToolResult(
        content=[text], structured_content=document, is_error=document.get("outcome") == "refused"
    )


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=message)], is_error=True)


async def _call(
    context: Context, call: types.CallToolRequestParams, agent: Agent, host: Store | None
) -> Result:
    arguments = tools.coerced(call.arguments or {}, TOOLS[call.name].takes)
    if host is None or call.name != "reveal":
        return await run_sync(_result, call.name, agent, arguments)

    def reveal(shown: str, answer: bool | None) -> types.CallToolResult:
        with _one_reveal_at_a_time:
            if answer is not None:
                with suppress(RequestNotFound):  # it has expired, or somebody answered first
                    (host.approve_request if answer else host.reject_request)(shown)
            return _result(call.name, agent, arguments)

    shown, answer = "", None
    while True:
        try:
            return await run_sync(reveal, shown, answer)
        except ApprovalRequired as waiting:
            if answer is False or not _can_ask(context):
                raise
            shown = waiting.request_id
            memory = await run_sync(partial(agent.get, arguments["id"], namespace=arguments.get("namespace")))
            reply = await _ask(context, call, shown, _question(agent.name, memory))
            if reply is None:
                raise
            if isinstance(reply, types.InputRequiredResult):
                return reply
            answer = reply


def _can_ask(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    offer = capabilities.elicitation if capabilities else None
    # An offer that names no mode is from before there were two, and means forms.
    return offer is not None and (offer.form is not None or offer.url is None)


def _question(agent: str, memory: StoredMemory) -> str:
    """An agent wrote the id and the text, so they come last, in quotes and on one line."""
    name, excerpt = (
        printable(json.dumps(part[:_EXCERPT_CHARS], ensure_ascii=False)) for part in (memory.id, memory.text)
    )
    return (
        f"{agent} asks to see the withheld values ({', '.join(memory.classes)}) of a memory. "
        f"They would be sent to the model. The memory is {name}: {excerpt}"
    )


async def _ask(
    context: Context, call: types.CallToolRequestParams, request_id: str, message: str
) -> bool | types.InputRequiredResult | None:
    """Yes, no, None for no answer, or the result that makes the client ask and then call again."""
    answer: object
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        # An answer counts only for the request that it was asked about: that memory, at that version.
        answer = (call.input_responses or {}).get(_KEY) if call.request_state == request_id else None
        if answer is None:
            form = types.ElicitRequestFormParams(message=message, requested_schema=_FORM)
            return types.InputRequiredResult(
                input_requests={_KEY: types.ElicitRequest(params=form)}, request_state=request_id
            )
    else:
        try:
            answer = await context.session.elicit_form(message, _FORM, context.request_id)
        except (MCPError, ValueError):
            return None
    if not isinstance(answer, types.ElicitResult) or answer.action == "cancel":
        return None
    return answer.action == "accept" and (answer.content or {}).get(_KEY) is True


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
