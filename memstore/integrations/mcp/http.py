"""Serve MCP over streamable HTTP, where a request's bearer token says which agent is calling.

A token comes from a file or the environment, and never from a command line, which other users can read.
"""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.middleware.cors import CORSMiddleware

from memstore.admission.parsing import explain
from memstore.authorize.access_tokens import AccessTokens
from memstore.documents import read_document
from memstore.files import read_text
from memstore.integrations.mcp.server import Context, build_server
from memstore.model.errors import ConfigurationError, MemstoreError
from memstore.store.agent import Agent, require_agent
from memstore.store.host import Store

TOKEN_VARIABLE = "MEMSTORE_MCP_TOKEN"

_STRING = {"type": "string"}
_ENTRY = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("name", "token_file", "namespace", "mode"), _STRING),
        "clearance": {"type": "array", "items": _STRING},
    },
    "required": ["name", "token_file"],
    "additionalProperties": False,
}


def read_token(file: Path | None) -> str:
    """From a file, or else from the environment."""
    if file is None:
        if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
            raise ConfigurationError(f"HTTP needs a bearer token: set {TOKEN_VARIABLE}, or give --token-file")
        return token
    if not os.path.exists(file):  # noqa: PTH110  # Path.exists raises for a name that is too long
        # The name is left out, since it may be the token itself.
        raise ConfigurationError("the token file does not exist; give its path, and not the token")
    return read_text(file, 4096).strip()


def read_agents(store: Store, file: Path) -> dict[str, Agent]:
    """Each agent's handle by its token, from a YAML or JSON list. A token file is relative to the list."""
    entries = read_document(file)
    if not isinstance(entries, list) or not entries:
        raise ConfigurationError(f"{file}: it must be a list of agents, each with `name` and `token_file`")
    agents = {}
    for number, entry in enumerate(entries, start=1):
        try:
            if problem := explain(_ENTRY, entry):
                raise ConfigurationError(problem)
            token = read_token(file.parent / Path(entry.pop("token_file")).expanduser())
            if token in agents:
                raise ConfigurationError("an earlier agent has the same token")
            agents[token] = store.agent(**entry)
        except MemstoreError as error:
            raise ConfigurationError(f"{file}: agent {number}: {error}") from None
    return agents


_LOOPBACK = [f"{host}{port}" for host in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]


def create_http_app(
    agents: Mapping[str, Agent],
    *,
    ask_user: Store | None = None,
    allowed_hosts: Collection[str] = (),
    allowed_origins: Collection[str] = (),
) -> Starlette:
    """An ASGI app that serves /mcp. `agents` maps each bearer token to its handle.

    A request's Host and Origin must be loopback, or among those allowed. `:*` stands for any port.
    """
    tokens = _Tokens(agents)
    security = TransportSecuritySettings(
        allowed_hosts=[*_LOOPBACK, *allowed_hosts],
        allowed_origins=[*(f"http://{host}" for host in _LOOPBACK), *allowed_origins],
    )
    app = build_server(tokens.agent_for, ask_user).streamable_http_app(
        transport_security=security, token_verifier=tokens
    )
    # The SDK adds this itself only along with OAuth's metadata, which fixed tokens have no use for.
    app.add_middleware(AuthenticationMiddleware, backend=BearerAuthBackend(tokens))
    # Outermost, since a browser's preflight carries no token.
    origins = "|".join(re.escape(origin).replace(r":\*", r":\d+") for origin in security.allowed_origins)
    app.add_middleware(
        CORSMiddleware,
        allow_origin_regex=origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["Mcp-Session-Id"],
    )
    return app


class _Tokens:
    def __init__(self, agents: Mapping[str, Agent]) -> None:
        if not isinstance(agents, Mapping) or not agents:
            raise ConfigurationError("an HTTP server needs at least one token, mapped to its agent handle")
        self._agents = list(map(require_agent, agents.values()))
        self._tokens = AccessTokens((agent.name, token) for token, agent in agents.items())

    async def verify_token(self, token: str) -> AccessToken | None:
        place = self._tokens.place_of(token)
        # The SDK ties a session to its client id. Two handles may share a name, so the id is their index.
        return None if place is None else AccessToken(token="", client_id=str(place), scopes=[])

    def agent_for(self, context: Context) -> Agent:
        assert context.request is not None
        return self._agents[int(context.request.user.access_token.client_id)]
