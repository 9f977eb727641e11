"""An MCP server that gives any client the memory tools, confined to what one agent may do.

`server.py` is the server, on any transport. `http.py` serves it over HTTP, to several agents at once.
"""

from memstore.model.errors import MissingExtra

try:
    from mcp.server import MCPServer as _  # noqa: F401  # SDK 1.x has no such class, and will not do
except ImportError as error:
    raise MissingExtra.named("mcp") from error

from memstore.integrations.mcp.http import create_http_app
from memstore.integrations.mcp.server import create_server

__all__ = ["create_http_app", "create_server"]
