"""An MCP server that gives any client the memory tools, confined to what one agent may do.

It can ask the user to allow a `reveal`. Over HTTP, a request's bearer token says which agent is calling.

It is built on the SDK's low-level server, because `MCPServer` drops an unknown argument in silence, quotes a
bad one in its error, and parses a string that looks like JSON.
"""

import hmac
import json
import logging
import os
import re
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from memstore.admission.parsing import explain
from memstore.authorize.access_tokens import LOOPBACK, AccessTokens
from memstore.documents import read_document
from memstore.files import read_text
from memstore.integrations import tools
from memstore.model import errors
from memstore.model.fields import StoredMemory
from memstore.model.limits import MAX_BODY_BYTES
from memstore.model.namespaces import new_id
from memstore.store.agent import Agent, require_agent
from memstore.store.host import Store
from memstore.terminal import printable

try:
    from anyio.to_thread import run_sync
    from mcp import MCPError, types
    from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
    from mcp.server.auth.provider import AccessToken
    from mcp.server.context import ServerRequestContext
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server
    from mcp.server.transport_security import TransportSecuritySettings
    from mcp.types.version import MODERN_PROTOCOL_VERSIONS
    from starlette.applications import Starlette
    from starlette.datastructures import MutableHeaders
    from starlette.middleware.authentication import AuthenticationMiddleware
    from starlette.middleware.cors import CORSMiddleware
    from starlette.requests import Request
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

    from memstore.integrations import routes
except ImportError as error:
    raise errors.MissingExtra.named("mcp") from error

__all__ = ["create_http_app", "create_server"]

_STRING = {"type": "string"}
_ENTRY = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("name", "token_file", "namespace", "mode"), _STRING),
        **{name: {"type": "array", "items": _STRING} for name in ("clearance", "reads")},
    },
    "required": ["name", "token_file"],
    "additionalProperties": False,
}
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


def create_server(agent: Agent, *, ask_user: Store | None = None, origin: str | None = None) -> Server[Any]:
    """A server with the memory tools, all as this agent. Each connection is a run, unless the handle is one.

    With `ask_user`, the user's yes to a `reveal` is recorded there as the host's approval.
    With `origin`, every run counts as having read that, so all that a client writes is untrusted.
    """
    require_agent(agent)

    def agent_for(context: Context) -> Agent:
        if context.request:  # the host serves it over HTTP
            return routes.as_headers_say(agent, context.request, origin)
        # The SDK makes this dictionary anew for each connection.
        return routes.as_run(agent, context.lifespan_context.setdefault("run", new_id()), [origin])

    return _server(agent_for, ask_user)


def _server(agent_for: Callable[[Context], Agent], host: Store | None) -> Server[Any]:
    if not isinstance(host, Store | None):
        raise errors.InvalidInput("`ask_user` must be the Store that made the agent handle")

    async def list_tools(_: Context, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(*tool) for tool in tools.TOOLS.items()])

    async def call_tool(context: Context, call: types.CallToolRequestParams) -> Result:
        if call.name not in tools.TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"no such tool; the tools are {', '.join(tools.TOOLS)}")
        agent = None
        try:
            agent = await run_sync(agent_for, context)
            result = await _call(context, call, agent, host)
        except errors.MemstoreError as error:
            result = _failure(str(error))
        except Exception as error:
            # The message of another library's error may quote the arguments.
            _logger.error("%s failed with %s", call.name, type(error).__name__)
            result = _failure(f"the server failed with {type(error).__name__}")
        failed = isinstance(result, types.CallToolResult) and result.is_error
        _logger.debug("%s called %s: %s", agent and agent.name, call.name, "error" if failed else "ok")
        return result

    return Server(
        "memstore",
        version=version("memstore-gate"),
        instructions=tools.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _listed(name: str, tool: tools.MemoryTool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=tool.destructive, open_world_hint=False
    )
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=tool.shown,
        output_schema=tool.gives,
        annotations=hints,
    )


def _result(name: str, agent: Agent, arguments: dict[str, Any]) -> types.CallToolResult:
    document = tools.call_tool(name, agent, arguments)
    text = types.TextContent(type="text", text=json.dumps(document, ensure_ascii=False))
    is_refused = document.get("outcome") == "refused"
    return types.CallToolResult(content=[text], structured_content=document, is_error=is_refused)


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=message)], is_error=True)


async def _call(
    context: Context, call: types.CallToolRequestParams, agent: Agent, host: Store | None
) -> Result:
    arguments = tools.coerced(call.arguments or {}, tools.TOOLS[call.name].takes)
    if host is None or call.name != "reveal":
        return await run_sync(_result, call.name, agent, arguments)

    def reveal(shown: str, answer: bool | None) -> types.CallToolResult:
        with _one_reveal_at_a_time:
            if answer is not None:
                with suppress(errors.RequestNotFound):  # it has expired, or somebody answered first
                    (host.approve_request if answer else host.reject_request)(shown)
            return _result(call.name, agent, arguments)

    shown, answer = "", None
    while True:
        try:
            return await run_sync(reveal, shown, answer)
        except errors.ApprovalRequired as waiting:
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
    name, excerpt = (json.dumps(one[:_EXCERPT_CHARS], ensure_ascii=False) for one in (memory.id, memory.text))
    return (
        f"{agent} asks to see the withheld values ({', '.join(memory.classes)}) of a memory. "
        f"They would be sent to the model. The memory is {printable(name)}: {printable(excerpt)}"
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
            question = types.ElicitRequest(params=form)
            return types.InputRequiredResult(input_requests={_KEY: question}, request_state=request_id)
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


def create_http_app(
    agents: Mapping[str, Agent],
    *,
    ask_user: Store | None = None,
    origin: str | None = None,
    allowed_hosts: Collection[str] = (),
    allowed_origins: Collection[str] = (),
) -> Starlette:
    """An ASGI app that serves /mcp and the JSON routes. `agents` maps each bearer token to its handle.

    A request's Host and Origin must be loopback, or among those allowed. `:*` stands for any port.
    `ask_user` and `origin` are as in `create_server`.
    """
    tokens = _Tokens(agents, origin)
    loopback = [host + port for host in LOOPBACK for port in ("", ":*")]
    security = TransportSecuritySettings(
        allowed_hosts=[*loopback, *allowed_hosts],
        allowed_origins=[*(f"http://{host}" for host in loopback), *allowed_origins],
    )
    # Before the protocol of 2026-07-28, a question to the user needs a stream that one process holds open.
    is_stateless = ask_user is None
    app = _server(lambda context: tokens.agent_for(context.request), ask_user).streamable_http_app(
        stateless_http=is_stateless,
        json_response=is_stateless,
        max_request_body_size=MAX_BODY_BYTES,
        transport_security=security,
        token_verifier=tokens,
        custom_starlette_routes=routes.json_routes(tokens.agent_for, security, tokens.agents[0]),
    )
    if is_stateless:
        app.add_middleware(_with_signed_sessions)
    app.add_middleware(routes.with_problems)
    # The SDK adds this itself only along with OAuth's metadata, which fixed tokens have no use for.
    app.add_middleware(AuthenticationMiddleware, backend=BearerAuthBackend(tokens))
    # Outermost, since a browser's preflight carries no token.
    origins = "|".join(re.escape(one).replace(r":\*", r":\d+") for one in security.allowed_origins)
    app.add_middleware(
        CORSMiddleware,
        allow_origin_regex=origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=[routes.SESSION],
    )
    return app


def _with_signed_sessions(app: ASGIApp) -> ASGIApp:
    """Middleware that gives a client of an older protocol a session id, which any server can check.

    The id is that of the session's run, signed with the client's token. No server stores it.
    """

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not (scope["path"].endswith("/mcp") and scope["user"].is_authenticated):
            return await app(scope, receive, send)
        headers = Request(scope).headers
        given, token = headers.get(routes.SESSION), headers["authorization"].split()[-1]
        run_id = given.partition(".")[0] if given else new_id()
        session = f"{run_id}.{hmac.digest(token.encode(), run_id.encode(), 'sha256')[:16].hex()}"
        if given not in (None, session):
            return await routes.problem(404, "this token opened no such session")(scope, receive, send)
        is_modern = headers.get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS

        async def send_with_session(message: Message) -> None:
            if message.get("status") == 200:
                MutableHeaders(scope=message)[routes.SESSION] = session
            await send(message)

        return await app(scope, receive, send if given or is_modern else send_with_session)

    return serve


class _Tokens:
    def __init__(self, agents: Mapping[str, Agent], origin: str | None) -> None:
        if not isinstance(agents, Mapping) or not agents:
            raise errors.ConfigurationError("an HTTP server needs at least one token, mapped to its agent")
        self.agents, self._origin = list(map(require_agent, agents.values())), origin
        self._tokens = AccessTokens((agent.name, token) for token, agent in agents.items())

    async def verify_token(self, token: str) -> AccessToken | None:
        place = self._tokens.place_of(token)
        # The SDK ties a session to its client id. Two handles may share a name, so the id is their index.
        return None if place is None else AccessToken(token="", client_id=str(place), scopes=[])

    def agent_for(self, request: Request | None) -> Agent:
        assert request is not None
        agent = self.agents[int(request.user.access_token.client_id)]
        return routes.as_headers_say(agent, request, self._origin)


def read_token(file: Path | None) -> str:
    """From a file or else the environment, and never from a command line, which other users can read."""
    if file is None:
        if not (token := os.environ.get("MEMSTORE_MCP_TOKEN", "").strip()):
            raise errors.ConfigurationError("HTTP needs a token: give MEMSTORE_MCP_TOKEN or --token-file")
        return token
    if not os.path.exists(file):  # noqa: PTH110  # Path.exists raises for a name that is too long
        # The name is left out, since it may be the token itself.
        raise errors.ConfigurationError("the token file does not exist; give its path, and not the token")
    return read_text(file, 4096).strip()


def read_agents(store: Store, file: Path) -> dict[str, Agent]:
    """Each agent's handle by its token, from a YAML or JSON list. A token file is relative to the list."""
    entries = read_document(file)
    if not isinstance(entries, list) or not entries:
        raise errors.ConfigurationError(f"{file}: it must be a list, with `name` and `token_file` in each")
    agents = {}
    for number, entry in enumerate(entries, start=1):
        try:
            if problem := explain(_ENTRY, entry):
                raise errors.ConfigurationError(problem)
            token = read_token(file.parent / Path(entry.pop("token_file")).expanduser())
            if token in agents:
                raise errors.ConfigurationError("an earlier agent has the same token")
            agents[token] = store.agent(**entry)
        except errors.MemstoreError as error:
            raise errors.ConfigurationError(f"{file}: agent {number}: {error}") from None
    return agents
