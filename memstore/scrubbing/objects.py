"""Known values in what a tool returns or raises. Whatever holds none is handed on as it is."""

import copy
import dataclasses
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

from memstore.scrubbing.text import Scrubber

_COLLECTIONS = (list, tuple, set, frozenset)


def scrubbed(result: Any, scrubber: Scrubber) -> Any:
    """Data keeps its shape. Any other object that holds a value, however deep, becomes its scrubbed text."""
    if isinstance(result, Iterator):
        return iter(scrubbed(list(result), scrubber))
    if not _holds(result, scrubber):
        return result
    try:
        return _rebuilt(result, scrubber)
    except RecursionError:  # it holds itself
        return scrubber.scrub(str(result))


def _rebuilt(node: Any, scrubber: Scrubber) -> Any:
    if not _holds(node, scrubber):
        return node
    if isinstance(node, bytes | bytearray):
        return scrubber.scrub(node.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    if isinstance(node, Mapping):
        return {_rebuilt(key, scrubber): _rebuilt(value, scrubber) for key, value in node.items()}
    if isinstance(node, _COLLECTIONS):
        items = [_rebuilt(item, scrubber) for item in node]
        make = getattr(node, "_make", None) or next(kind for kind in _COLLECTIONS if isinstance(node, kind))
        return make(items)
    if dataclasses.is_dataclass(node) or hasattr(type(node), "__pydantic_validator__"):
        twin = copy.copy(node)
        for name, value in _attributes(node).items():
            object.__setattr__(twin, name, _rebuilt(value, scrubber))  # it may be frozen
        if not _holds(twin, scrubber):
            return twin
    return scrubber.scrub(str(node))


def _attributes(node: object) -> dict[str, Any]:
    slots = (name for kind in type(node).__mro__ for name in vars(kind).get("__slots__", ()))
    named = {
        name: getattr(node, name)
        for name in slots
        if name not in ("__dict__", "__weakref__") and hasattr(node, name)
    }
    return {**getattr(node, "__dict__", {}), **named}


def _holds(root: object, scrubber: Scrubber) -> bool:
    """In its text, its members or its attributes, since a framework may show a model any of those."""
    seen: dict[int, object] = {}
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if id(node) in seen or node is None or isinstance(node, type | ModuleType) or callable(node):
            continue
        seen[id(node)] = node  # kept, so that its id is not given out again
        texts = []
        if isinstance(node, str | int | float):
            texts = [str(node)]
        elif isinstance(node, bytes | bytearray):
            texts = [node.decode(errors="surrogateescape")]
        elif isinstance(node, Mapping):
            waiting += [*node.keys(), *node.values()]
        elif isinstance(node, _COLLECTIONS):
            waiting += node
        else:
            with suppress(Exception):  # what cannot be printed is not shown to anyone
                texts = [str(node)]
                texts.append(repr(node))
            waiting += _attributes(node).values()
            if isinstance(node, BaseException):
                waiting += [node.args, node.__cause__, node.__context__, getattr(node, "exceptions", None)]
        if any(map(scrubber.holds, texts)):
            return True
    return False


def scrubbed_error(error: BaseException, scrubber: Scrubber) -> BaseException:
    """The error itself if it holds no value. Else one of its type, where that can be made, with no cause."""
    traceback.clear_frames(error.__traceback__)
    if not _holds(error, scrubber):
        return error
    message = scrubber.scrub(str(error))
    with suppress(Exception):
        twin = type(error).__new__(type(error))
        twin.args = scrubbed(error.args, scrubber)
        vars(twin).update({name: scrubbed(value, scrubber) for name, value in vars(error).items()})
        if str(twin) != message:  # as an `OSError` is, it was printed from more than its arguments
            twin.args = (message,)
        if not _holds(twin, scrubber) and str(twin) and repr(twin):
            return twin
    return RuntimeError(f"{type(error).__name__}: {message}")
