"""LangGraph's labels and keys are any strings. These spell each as a name that memstore takes, and back."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from memstore.model.errors import InvalidInput

# Items are below this segment of an agent's namespace. Each has this text, and its value as `metadata`.
ROOT = "langgraph"
TEXT = "LangGraph item"

_UNSAFE_IN_KEY = re.compile(r"[%\x00-\x1f\x7f]")
_UNSAFE_IN_LABEL = re.compile(r"[%/\x00-\x1f\x7f]")
# Goes before a name that would be blank, `.` or `..`. No other escaped name starts with it.
_PAD = "%-"


def _escape(name: object, unsafe: re.Pattern[str], what: str) -> str:
    if not isinstance(name, str):
        raise InvalidInput(f"{what} must be a string, not {type(name).__name__}")
    escaped = unsafe.sub(lambda match: f"%{ord(match[0]):02X}", name)
    return _PAD + escaped if escaped.strip() in ("", ".", "..") else escaped


def source_of(ttl: float | None) -> str:
    """An item's `source` holds its TTL, by which a read moves its expiry."""
    return "langgraph" if ttl is None else f"langgraph, ttl {ttl:g} min"


def unescape(name: str) -> str:
    return unquote(name.removeprefix(_PAD))


def id_of(key: str) -> str:
    return _escape(key, _UNSAFE_IN_KEY, "a key")


def namespace_of(root: str, labels: Iterable[str]) -> str:
    if isinstance(labels, str):
        raise InvalidInput("a namespace must be a tuple of labels, not a string")
    return "/".join([root, *(_escape(label, _UNSAFE_IN_LABEL, "a namespace label") for label in labels)])


def labels_of(root: str, namespace: str) -> tuple[str, ...]:
    return tuple(map(unescape, namespace.removeprefix(root).split("/")[1:]))
