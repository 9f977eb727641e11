"""Streamable HTTP, where the bearer token says which agent is calling."""

import re
from collections.abc import Collection, Mapping

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.middleware.cors import CORSMiddleware

from memstore.access_tokens import AccessTokens
from memstore.errors import ConfigurationError
from memstore.integrations.mcp.server import Context, build_server
from memstore.store.agent import Agent, require_agent
from memstore.store.host import Store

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
        # The SDK ties a session to its client id. Two handles may share a name, so that is their place.
        return None if place is None else AccessToken(token="", client_id=str(place), scopes=[])

    def agent_for(self, context: Context) -> Agent:
        assert context.request is not None
        return self._agents[int(context.request.user.access_token.client_id)]
