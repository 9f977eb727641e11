"""What lets a client into the HTTP server or the review page: its token, and the name that it asks for."""

import hashlib
import re
from collections.abc import Iterable

from memstore.model.errors import ConfigurationError

# As a `Host` header spells them. Any other name must be allowed, since a web page can point its own at us.
LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

_TOKEN = re.compile(r"[!-~]{32,}")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


class AccessTokens:
    """Made from pairs of a client's name and its token."""

    def __init__(self, clients: Iterable[tuple[str, str]]) -> None:
        self._places: dict[bytes, int] = {}
        for name, token in clients:
            if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
                raise ConfigurationError(
                    f"the token of {name} must be at least 32 ASCII characters, with no space; "
                    "`openssl rand -hex 32` makes one"
                )
            if _digest(token) in self._places:
                raise ConfigurationError(f"the token of {name} is also somebody else's")
            self._places[_digest(token)] = len(self._places)

    def place_of(self, token: str) -> int | None:
        """The index of the client that has this token, if any has."""
        # Only digests are compared, so the time taken says nothing of how near a guess was.
        return self._places.get(_digest(token))
