"""The bearer tokens that let a client into the MCP server or the review page."""

import hashlib
import hmac
import re
from collections.abc import Iterable

from memstore.model.errors import ConfigurationError

_TOKEN = re.compile(r"[!-~]{32,}")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


class AccessTokens:
    """Made from pairs of a client's name and its token."""

    def __init__(self, clients: Iterable[tuple[str, str]]) -> None:
        self._digests: list[bytes] = []
        for name, token in clients:
            if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
                raise ConfigurationError(
                    f"the token of {name} must be at least 32 ASCII characters, with no space; "
                    "`openssl rand -hex 32` makes one"
                )
            if _digest(token) in self._digests:
                raise ConfigurationError(f"the token of {name} is also somebody else's")
            self._digests.append(_digest(token))

    def place_of(self, token: str) -> int | None:
        """The index of the client that has this token, if any has."""
        # Every digest is compared, and all are of one length, so the time taken says nothing of any token.
        given = _digest(token)
        matches = [place for place, known in enumerate(self._digests) if hmac.compare_digest(known, given)]
        return matches[0] if matches else None
