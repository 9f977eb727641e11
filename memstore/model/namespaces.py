"""Namespaces are paths, compared by whole segment: `org/a` is not above `org/ab`."""

import os
import re
import time
from collections.abc import Iterable
from difflib import SequenceMatcher

from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_NAME_BYTES, MAX_NAME_CHARS

DEFAULT = "default"
# Names every namespace at once. It holds only the host's policies for all of them.
ROOT = "/"
# Above the agents' homes.
AGENTS = "agents"

UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")


def in_letters(hexadecimal: str) -> str:
    """Consonants only: a generated name is never a word, nor looks like a number that a detector wants."""
    return hexadecimal.translate(_CONSONANTS)


def new_id() -> str:
    """Ids sort by age."""
    return in_letters(f"{time.time_ns() // 1000:013x}{os.urandom(4).hex()}")


def check_name(name: object, what: str) -> str:
    """Return an id or an agent's name, or raise without repeating it: it may be a secret."""
    if not isinstance(name, str) or not name.strip():
        raise InvalidInput(f"{what} must be a non-empty string")
    if len(name) > MAX_NAME_CHARS:
        raise InvalidInput(f"{what} is longer than the limit of {MAX_NAME_CHARS} characters")
    if UNPRINTABLE.search(name):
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


def outermost(names: Iterable[str]) -> tuple[str, ...]:
    """Those that are below no other, in the order of a listing."""
    kept: list[str] = []
    for name in sorted(names, key=lambda name: name + "/"):
        if not (kept and contains(kept[-1], name)):
            kept.append(name)
    return tuple(kept)


def ancestors(namespace: str) -> list[str]:
    """The namespaces above this one, outermost first."""
    if namespace == ROOT:
        return []
    segments = namespace.split("/")
    return [ROOT, *("/".join(segments[:depth]) for depth in range(1, len(segments)))]


def with_ancestors(namespace: str) -> list[str]:
    return [*ancestors(namespace), namespace]


def misspelling_of(namespace: str, in_use: Iterable[str]) -> str | None:
    """The known namespace that an unknown one was probably meant to be."""
    known = {name for used in in_use for name in with_ancestors(used)}
    if namespace in known or not known:
        return None
    # The first segment that is new is compared with those that stand in its place.
    new = next(name for name in with_ancestors(namespace) if name not in known)
    parent, _, segment = new.rpartition("/")
    siblings = sorted(name for name in known if name.rpartition("/")[0] == parent)
    alike = [name for name in siblings if _are_alike(segment, name.rpartition("/")[2])]
    alike.sort(key=lambda name: name.casefold() != new.casefold())
    corrected = [name + namespace[len(new) :] for name in alike]
    # Or its parents were left out, as in `bot` for `agents/bot`, or it has another separator.
    endings = {"/" + re.sub(separator, "/", namespace.casefold()) for separator in ("/", r"[\W_]")}
    longer = sorted(name for name in known if f"/{name.casefold()}".endswith(tuple(endings)))
    return next((name for name in (*corrected, *alike, *longer) if name in known), None)


def _are_alike(one: str, other: str) -> bool:
    """The same but for case and punctuation, or for a slip of one letter. Numbers tell a series apart."""
    one, other = (re.sub(r"[\W_]", "", name.casefold()) for name in (one, other))
    numbers = {digits for name in (one, other) if (digits := re.sub(r"\D", "", name))}
    longest = max(len(one), len(other))
    if len(numbers) > 1 or longest < 4 or abs(len(one) - len(other)) > 1:
        return bool(one) and one == other
    blocks = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) >= longest - 1
