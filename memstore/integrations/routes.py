"""The memory tools as JSON over HTTP, for programs that have no MCP client. `create_http_app` serves them.

A body holds a tool's arguments, which a model may have written. What only the calling program may say goes in
headers. A server keeps nothing between requests, so any process on the store can answer any of them.
"""

import hashlib
import json
import logging
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from itertools import chain
from traceback import format_tb
from typing import Any
from urllib.parse import unquote

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memstore.admission import decision as ids
from memstore.admission.parsing import explain
from memstore.documents import parse_json
from memstore.files import decode_text
from memstore.integrations import tools
from memstore.integrations.tools import SHARED_RUN, TOOLS, Document, MemoryTool, Schema, call_tool
from memstore.model import errors
from memstore.model.actions import Verdict
from memstore.model.limits import MAX_BODY_BYTES, MAX_NESTING
from memstore.model.namespaces import in_letters
from memstore.store.agent import Agent

SESSION = "Mcp-Session-Id"
NAMESPACE, RUN, ORIGINS, KEY = "Memstore-Namespace", "Memstore-Run", "Memstore-Origins", "Idempotency-Key"
_HEADERS = {
    RUN: "The id of the conversation or task. Requests that name none share one run.",
    ORIGINS: "What the run has read from outside, with commas between, such as `email:42, web:example.org`.",
    NAMESPACE: "Confines the request to this namespace, which is the token's own or one below it.",
    KEY: "Unique to one `remember`, and the same in its retries, which then store nothing more.",
}
_PROBLEM_TYPE = "application/problem+json"
# An error has the status of the first of its classes that is here.
_STATUSES: dict[type, int] = {
    errors.InvalidInput: 400,
    RecursionError: 400,  # from JSON that an argument holds as a string
    errors.PermissionDenied: 403,
    errors.MemoryNotFound: 404,
    errors.VersionConflict: 409,
    errors.EmbeddingFailed: 502,
    errors.StoreFull: 507,
    **dict.fromkeys((errors.StoreLocked, errors.StoreUnreachable, errors.OutcomeUnknown), 503),
    Exception: 500,
}
_REFUSALS = {ids.ID_TAKEN: 409, ids.OUTSIDE_NAMESPACE: 403, ids.HOST_OWNED: 403, ids.POLICY_NEEDS_HOST: 403}
# For what Starlette and the SDK refuse in plain text.
_CAUSES = {
    403: "this `Origin` is not allowed; the server needs --allow-origin",
    404: "there is no such route; /openapi.json lists them",
    405: "this route does not take that method",
    413: f"the body is larger than the limit of {MAX_BODY_BYTES:,} bytes",
    421: "this `Host` is not allowed; the server needs --allow-host",
}
_WRITING_THREADS = 16

_logger = logging.getLogger("memstore")


def _object(required: list[str], **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _authorize(agent: Agent, call: Document) -> Document:
    if problem := explain(_AUTHORIZE.takes, call):
        raise errors.InvalidInput(problem)
    if agent.run_id == SHARED_RUN and not agent.origins:
        agent = agent.keyed.without_run()  # a `trusted_only` grant serves only a run that is named
    tool, dry_run = call.get("tool", "call"), call.get("dry_run", False)
    return agent.authorize(call, dry_run=dry_run, tool=tool, arguments=call.get("arguments")).to_dict()


_STRING, _OPTIONAL = {"type": "string"}, {"type": ["string", "null"]}
_CALL = ["action_type", "target_resource", "recipient", "scope"]
_AUTHORIZATION = _object(
    ["decision", "reasons", "grant_id", "request_id"],
    decision={"type": "string", "enum": list(Verdict)},
    reasons={"type": "array", "items": _STRING},
    grant_id=_OPTIONAL,
    request_id=_OPTIONAL,
)
_AUTHORIZE = MemoryTool(
    _authorize,
    "For the calling program, and never a model: may this tool call run? Run it only on `allow`, which uses "
    "the grant or approval. On `verify_first`, ask again once the host has answered `request_id`.",
    _object(
        _CALL,
        **dict.fromkeys([*_CALL, "agent_id", "currency"], _STRING),
        tool={"type": "string", "pattern": "^[A-Za-z0-9_.-]{1,64}$", "description": "Its name, for the log."},
        amount={"anyOf": [{"type": "number"}, _STRING]},
        arguments={"type": "object", "description": "What the host is shown, and an approval is tied to."},
        dry_run={"type": "boolean", "description": "Only ask the grants: spend nothing, and file nothing."},
    )
    | {"additionalProperties": False},
    _AUTHORIZATION,
)
_OPERATIONS = {**TOOLS, "authorize": _AUTHORIZE}


def json_routes(
    agent_for: Callable[[Request], Agent], allowed: TransportSecuritySettings, probe: Agent
) -> list[Route]:
    """`agent_for` gives the handle of an authenticated request. The health check reads through `probe`."""
    security = TransportSecurityMiddleware(allowed)
    # Writes have threads of their own, so that those which wait for a lock leave some for the reads.
    writers = CapacityLimiter(_WRITING_THREADS)

    async def operate(name: str, request: Request) -> Response:
        if refusal := await security.validate_request(request):
            return refusal
        if not request.user.is_authenticated:
            challenge = {"WWW-Authenticate": 'Bearer realm="memstore"'}
            return problem(401, "send `Authorization: Bearer` and a token of this server", challenge)
        if not request.headers.get("content-type", "").lower().startswith("application/json"):
            return problem(415, "send `Content-Type: application/json`")
        try:
            body = await request.body()
        except ClientDisconnect:
            return problem(400, "the body was cut short")

        def answer() -> Response:
            return _answer(name, agent_for(request), _arguments_in(body), _header(request, KEY))

        return await run_sync(_or_problem, answer, limiter=None if _OPERATIONS[name].read_only else writers)

    async def describe(request: Request) -> Response:
        return await security.validate_request(request) or JSONResponse(_openapi())

    def health(_: Request) -> Response:
        """A load balancer asks by address, with no token. Looking up the mode reads the database."""
        return _or_problem(lambda: JSONResponse({"healthy": bool(probe.mode)}))

    return [
        *(
            Route(f"/v1/{name}", partial(operate, name), methods=["POST"], max_body_size=MAX_BODY_BYTES)
            for name in _OPERATIONS
        ),
        Route("/openapi.json", describe),
        Route("/health", health),
    ]


def as_run(agent: Agent, run_id: str, origins: list[str | None]) -> Agent:
    """That run, or the handle's own if it has one, having read these."""
    run = agent if agent.run_id else agent.start_run(run_id)
    if read := [origin for origin in origins if origin is not None]:
        run.saw(*read)
    return run


def as_headers_say(agent: Agent, request: Request, origin: str | None) -> Agent:
    """The handle for one request, to a route or to /mcp. It always has a run."""
    # A misspelt header would drop a confinement or an origin in silence.
    if any("memstore" in name and name.title() not in _HEADERS for name in request.headers):
        raise errors.InvalidInput(f"unknown header; ours are {', '.join(_HEADERS)}")
    if namespace := _header(request, NAMESPACE):
        agent = agent.within(namespace)
    session = request.headers.get(SESSION, "").partition(".")[0]
    listed = filter(None, map(str.strip, ",".join(request.headers.getlist(ORIGINS)).split(",")))
    return as_run(agent, _header(request, RUN) or session or SHARED_RUN, [*map(unquote, listed), origin])


def _header(request: Request, name: str) -> str | None:
    """A header holds only ASCII, so any other character is percent-encoded, as in a URL."""
    values = request.headers.getlist(name)
    if len(values) > 1 or not all(value and value.isascii() for value in values):
        raise errors.InvalidInput(f"`{name}` must be given once, not empty, and percent-encoded past ASCII")
    return unquote(values[0], errors="surrogateescape") if values else None


def _arguments_in(body: bytes) -> Document:
    arguments = parse_json(decode_text(body, "the body") or "{}", "the body")
    if not isinstance(arguments, dict):
        raise errors.InvalidInput("the body must be a JSON object with the tool's arguments")
    level: list[Any] = [arguments]
    for _ in range(MAX_NESTING + 1):
        below = chain.from_iterable(node.values() if isinstance(node, dict) else node for node in level)
        level = [node for node in below if isinstance(node, dict | list)]
    if level:
        raise errors.InvalidInput(f"an argument is nested deeper than the limit of {MAX_NESTING} levels")
    return arguments


def _answer(name: str, agent: Agent, arguments: Document, key: str | None) -> Response:
    if name == "remember" and key and not arguments.get("id"):
        result = _remember_once(agent, arguments, key)
    else:
        result = call_tool(name, agent, arguments) if name in TOOLS else _authorize(agent, arguments)
    _logger.debug("%s called %s", agent.name, name)
    if result.get("outcome") == "refused":
        status = _REFUSALS.get(result["violations"][0]["rule"], 422)
        extras = {"type": "/problems/AdmissionRefused", "decision": result, "fix": result["fix"]}
        return problem(status, result["message"], **extras)
    states = {result.get("outcome"), *(warning["rule"] for warning in result.get("warnings", ()))}
    waits = states & {"quarantined", "proposed"} or result.get("proposed")
    return JSONResponse(result, 202 if waits else 200)


def _remember_once(agent: Agent, arguments: Document, key: str) -> Document:
    """The key gives the memory its id, so a retry finds it there, whichever server stored it."""
    memory_id = in_letters(hashlib.sha256(json.dumps([agent.name, key]).encode()).hexdigest()[:24])
    result = call_tool("remember", agent, {**arguments, "id": memory_id})
    if not any(violation["rule"] == ids.ID_TAKEN for violation in result["violations"]):
        return result
    stored = agent.keyed.peek(arguments.get("namespace") or agent.namespace, memory_id)
    # The store calls no memory with a withheld value a duplicate, since that would confirm a guess.
    if not (stored and any(warning["rule"] == "reads-alike" for warning in result["warnings"])):
        return {**result, "message": f"This `{KEY}` was used for another memory. Nothing was stored."}
    outcome = "quarantined" if stored.held else "admitted"
    repeated = {"outcome": outcome, "id": memory_id, "duplicate": True, "message": "Already stored."}
    return {**result, **repeated, "violations": [], "warnings": [], "fix": None}


def _or_problem(answer: Callable[[], Response]) -> Response:
    try:
        return answer()
    except Exception as error:
        name = type(error).__name__
        status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
        if status < 500:
            extras = error.authorization.to_dict() if isinstance(error, errors.CallDenied) else None
            return problem(status, str(error), type=f"/problems/{name}", authorization=extras)
        # Our messages may name a file or a server, and another library's may quote the arguments.
        cause = error if isinstance(error, errors.MemstoreError) else "".join(format_tb(error.__traceback__))
        _logger.error("a request failed with %s:\n%s", name, cause)
        retry = {"Retry-After": "1"} if status == 503 else None
        return problem(status, f"the server failed with {name}", retry)


def problem(status: int, detail: str, headers: dict[str, str] | None = None, **members: Any) -> Response:
    """An error in the form of RFC 9457."""
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    given = {name: value for name, value in members.items() if value is not None}
    return JSONResponse(body | given, status, headers, _PROBLEM_TYPE)


def with_problems(app: ASGIApp) -> ASGIApp:
    """Middleware that replaces the libraries' plain refusals with problems that name their cause."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def send_or_replace(message: Message) -> None:
            nonlocal replaced
            if (status := message.get("status")) in _CAUSES:
                headers = Headers(scope=message)
                if replaced := "json" not in headers.get("content-type", ""):
                    allowed = {"Allow": headers["allow"]} if "allow" in headers else None
                    await problem(status, _CAUSES[status], allowed)(scope, receive, send)
            if not replaced:
                await send(message)

        await app(scope, receive, send_or_replace)

    return serve


def _openapi() -> Any:
    failure = _object(
        ["type", "title", "status", "detail"],
        **dict.fromkeys(("type", "title", "detail"), _STRING),
        status={"type": "integer"},
        decision=TOOLS["remember"].gives,
        fix={"type": "object", "description": "Add these fields to the arguments, and send them again."},
        authorization=_AUTHORIZATION,
    )
    document = {
        "openapi": "3.1.0",
        "info": {"title": "memstore", "version": version("memstore-gate"), "description": tools.INSTRUCTIONS},
        "paths": {f"/v1/{name}": {"post": _operation(name, tool)} for name, tool in _OPERATIONS.items()},
        "security": [{"token": []}],
        "components": {
            "schemas": {"Problem": failure},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }

    def opened(schema: Schema) -> Schema:
        """Generators read an object that lists no properties, such as `metadata`, as one that has none."""
        is_free = schema.get("type") in ("object", ["object", "null"]) and "properties" not in schema
        return {"additionalProperties": True, **schema} if is_free else schema

    return json.loads(json.dumps(document), object_hook=opened)


def _operation(name: str, tool: MemoryTool) -> Document:
    def holding(schema: Schema, description: str, media_type: str = "application/json") -> Document:
        return {"description": description, "content": {media_type: {"schema": schema}}}

    failure = holding({"$ref": "#/components/schemas/Problem"}, "Refused, or failed.", _PROBLEM_TYPE)
    responses = {"200": holding(tool.gives, "Done."), "default": failure}
    if {"outcome", "proposed"} & tool.gives["properties"].keys():
        responses["202"] = holding(tool.gives, "Held or proposed: it waits for the host.")
    return {
        "operationId": name,
        "description": tool.description,
        "parameters": [
            {"name": field, "in": "header", "description": description, "schema": _STRING}
            for field, description in _HEADERS.items()
            if field != KEY or name == "remember"
        ],
        "requestBody": {**holding(tool.takes, "The arguments."), "required": True},
        "responses": responses,
    }
