"""Namespaces are paths, compared by whole segment: `org/a` is not above `org/ab`."""

import re

from memstore.errors import InvalidInput
from memstore.limits import MAX_NAME_BYTES, MAX_NAME_CHARS

DEFAULT = "default"
# Names every namespace at once. It holds only the host's policies for all of them.
ROOT = "/"
# Above the agents' homes.
AGENTS = "agents"

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def check_name(name: object, what: str) -> str:
    """Return an id or an agent's name, or raise without repeating it: it may be a secret."""
    if not isinstance(name, str) or not name.strip():
        raise InvalidInput(f"{what} must be a non-empty string")
    if len(name) > MAX_NAME_CHARS:
        raise InvalidInput(f"{what} is longer than the limit of {MAX_NAME_CHARS} characters")
    if _UNPRINTABLE.search(name):
        raise InvalidInput(f"{what} must not hold control characters")
    if not name.isascii() and len(name.encode()) > MAX_NAME_BYTES:
        raise InvalidInput(f"{what} is longer than the limit of {MAX_NAME_BYTES:,} bytes of UTF-8")
    return name


def check_namespace(namespace: object) -> str:
    name = check_name(namespace, "namespace")
    if any(segment.strip() in ("", ".", "..") for segment in name.split("/")):
        raise InvalidInput("namespace must be segments joined by `/`, none of them empty, `.` or `..`")
    return name


def home_of(agent: str) -> str:
    """An agent's namespace, unless the host names another."""
    return f"{AGENTS}/{agent}"


def contains(outer: str, inner: str) -> bool:
    """Whether `inner` is `outer` or below it."""
    return outer in (ROOT, inner) or inner.startswith(outer + "/")


def ancestors(namespace: str) -> list[str]:
    """The namespaces above this one, outermost first."""
    if namespace == ROOT:
        return []
    segments = namespace.split("/")
    return [ROOT, *("/".join(segments[:depth]) for depth in range(1, len(segments)))]
