"""Replace known values with their refs in what a tool or a program gives back.

`Scrubber` handles a text or a stream. `scrubbed` and `scrubbed_error` handle any object that a tool returns
or raises. An object that holds no value is passed on untouched.
"""

import dataclasses
import io
import re
import traceback
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain
from types import MemberDescriptorType, ModuleType
from typing import Any

from memstore.model.classes import marker
from memstore.values.leaves import COLLECTIONS, remade
from memstore.values.matcher import Matcher
from memstore.values.spans import overlapping, replaced
from memstore.values.views import LONGEST_ESCAPE

_SHORTEST_LINE = 12
# How many characters that a stream has passed on are searched again, in case a value began in them.
_REMEMBERED = 16
# A stream holds back its last word, and in some encodings a word goes on past white space.
_WORD = re.compile(
    r"""(?: (?: \0 | x00 ) [^\n]*                                # UTF-16
        | (?<= .{70} [^=] = ) \r?\n [^\n=]*                      # a line of an e-mail that is continued
        | \S
        | (?<= [\w+/-]{60} ) [\r\n]+ [ ]*                        # a full line of base64
        | (?: (?<= \bHH ) | (?<= 0xHH, ) ) [ ] | (?<= [ ]HH[ ]HH ) \s+  # bytes in hex
    )++""".replace("H", "[0-9a-fA-F]"),
    re.VERBOSE,
)
_BYTES = (bytes, bytearray, memoryview)
# These give their content only later, so each is assumed to hold a value.
_UNREAD = (Iterator, AsyncIterator, Awaitable, Future)


def _lines(value: str) -> list[str]:
    """The lines of a key, say, to seek singly, since a log may prefix each. PEM headers are no secret."""
    lines = [line.strip() for line in value.splitlines()]
    several = len(lines) > 1
    return [line for line in lines if several and len(line) >= _SHORTEST_LINE and line[:5] != "-----"]


class Scrubber:
    """`values` maps each ref to its value. `secrets` have no ref, and are replaced with a marker."""

    def __init__(self, values: Mapping[str, str], secrets: Iterable[str] = ()) -> None:
        # Tools often strip what they are given.
        parts = [
            (ref, part) for ref, text in values.items() for part in (text.strip() or text, *_lines(text))
        ]
        parts += [(marker("credential"), secret) for secret in secrets]
        self._refs, self._parts = [ref for ref, _ in parts], [part for _, part in parts]
        self.matcher = Matcher(self._parts, anywhere=True)
        sizes = (len(part.encode(errors="replace")) + 2 for part in self._parts)
        self._longest = LONGEST_ESCAPE * max(sizes, default=0)

    def __repr__(self) -> str:
        return f"Scrubber({list(dict.fromkeys(self._refs))})"

    def scrub(self, text: str) -> str:
        return replaced(text, self._edits(text))

    def stream(self, chunks: Iterable[str]) -> Iterator[str]:
        """After each chunk, yield the scrubbed text that is safe to pass on; at the end, yield the rest."""
        passed = held = ""
        for chunk in chain(chunks, [None]):
            text = passed + held + (chunk or "")
            edits = [(max(a, len(passed)), b, ref) for a, b, ref in self._edits(text) if b > len(passed)]
            cut = len(text) if chunk is None else max(self._settled(text), len(passed))
            cut = min([cut, *(start for start, end, _ in edits if end > cut)])
            edits = [edit for edit in edits if edit[0] < cut]
            yield replaced(text[:cut], edits)[len(passed) :]
            unchanged = text[edits[-1][1] if edits else 0 : cut]
            passed, held = re.sub(r"(\s)\s+", r"\1", unchanged)[-_REMEMBERED:], text[cut:]

    def _settled(self, text: str) -> int:
        """How much of the text is safe to pass on: the rest could still turn out to be a value."""
        cut = window = max(len(text) - self._longest, 0)
        for word in _WORD.finditer(text, window):
            cut = word.start()
            if word.end() == len(text):
                break
        else:
            cut = len(text)
        return window + self.matcher.unfinished(text[window:cut])

    def _edits(self, text: str) -> list[tuple[int, int, str]]:
        edits = []
        for start, end, found in overlapping(self.matcher.find(text)):
            # One value may be a part of another, or differ only in case: prefer the longest, then the exact.
            best = max(found, key=lambda m: (m[1] - m[0], text[m[0] : m[1]] == self._parts[m[2]]))
            ref, written = self._refs[best[2]], text[start:end]
            if "\0" in written.strip("\0"):  # UTF-16 stays UTF-16
                ref = written.replace(written.strip("\0"), "\0".join(ref))
            edits.append((start, end, ref))
        return edits


class _Text(str):
    """Replaces an object and keeps its plain attributes, so that `error.response.status_code` still works."""


def scrubbed(result: Any, scrubber: Scrubber) -> Any:
    """Data keeps its shape. Any other object that holds a value, however deep, becomes its scrubbed text."""
    if type(result) is str:  # the copier would search it twice
        return scrubber.scrub(result)
    try:
        return _Copier(scrubber).copy(result)
    except RecursionError:  # it contains itself
        return scrubber.scrub(str(result))


def scrubbed_error(error: BaseException, scrubber: Scrubber) -> BaseException:
    """The error itself if it holds no value. Otherwise a scrubbed copy, with no cause or context."""
    traceback.clear_frames(error.__traceback__)
    copier = _Copier(scrubber)
    return copier.error(error) if copier.holds(error) else error


class _Copier:
    """Copies the parts of an object that hold a value, with refs in their place, and shares the rest."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        # By id, since a stream can be read only once. Keeping the original stops its id from being reused.
        self._copies: dict[int, tuple[object, Any]] = {}
        self._searched: set[str] = set()
        self._holding: set[str] = set()

    def holds(self, root: object, suspect: tuple[type, ...] = _UNREAD) -> bool:
        """Whether a value is anywhere in `root`. Its texts, maybe thousands, are searched in one pass."""
        if (texts := _texts(root, suspect)) is None:
            return True
        if new := list(texts - self._searched):
            self._holding.update(new[at] for at, *_ in self._scrubber.matcher.find_in(new))
            self._searched.update(new)
        return not self._holding.isdisjoint(texts)

    def copy(self, node: Any) -> Any:
        if id(node) not in self._copies:
            if not self.holds(node):
                return node
            self._copies[id(node)] = node, self._rebuilt(node)
        return self._copies[id(node)][1]

    def _rebuilt(self, node: Any) -> Any:
        if isinstance(node, _BYTES):
            return self._scrubber.scrub(_as_text(node)).encode(errors="surrogateescape")
        if isinstance(node, BaseException):
            return self.error(node)
        if isinstance(node, _UNREAD):
            return self._read(node)
        if isinstance(node, Mapping):
            return {self.copy(key): self.copy(value) for key, value in node.items()}
        if isinstance(node, COLLECTIONS):
            return remade(node, map(self.copy, node))
        if dataclasses.is_dataclass(node) or hasattr(type(node), "__pydantic_validator__"):
            twin = remade(node, [(name, self.copy(value)) for name, value in _attributes(node).items()])
            if not self.holds(twin, ()):
                return twin
        text = self._scrubber.scrub(str(node))
        plain = {
            name: self.copy(value)
            for name, value in _attributes(node).items()
            if isinstance(value, str | bytes | int | float | None) and not name.startswith("_")
        }
        stand_in = _Text(text)
        vars(stand_in).update(plain)
        return stand_in if plain else text

    def _read(self, node: Any) -> Any:
        """A scrubbed file, iterator or future. It is read to its end first: a value may span two items."""
        if isinstance(node, io.IOBase):
            with node:
                content = self.copy(node.read())
            return io.StringIO(content) if isinstance(content, str) else io.BytesIO(content)
        if isinstance(node, Iterator):
            return iter(self._items(list(node)))
        if isinstance(node, AsyncIterator):
            return self._streamed(node)
        if isinstance(node, Awaitable):
            return self._awaited(node)
        done: Future[Any] = Future()
        if error := node.exception():
            done.set_exception(scrubbed_error(error, self._scrubber))
        else:
            done.set_result(self.copy(node.result()))
        return done

    def _items(self, items: list[Any]) -> list[Any]:
        """Scrub each item. Chunks of text are joined into one if a value runs across them."""
        copies = [self.copy(item) for item in items]
        for empty in ("", b""):
            if all(isinstance(item, type(empty)) for item in copies):
                whole = empty.join(copies)
                return [self.copy(whole)] if self.holds(whole) else copies
        return copies

    async def _awaited(self, node: Awaitable[Any]) -> Any:
        try:
            return scrubbed(await node, self._scrubber)
        except BaseException as error:
            if (clean := scrubbed_error(error, self._scrubber)) is error:
                raise
        raise clean  # outside `except`, or the unscrubbed error would be its `__context__`

    async def _streamed(self, node: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async def read() -> Iterator[Any]:
            return iter([item async for item in node])

        for item in await self._awaited(read()):
            yield item

    def error(self, error: BaseException) -> BaseException:
        """A scrubbed error of the same type, or a `RuntimeError` if no clean one can be made."""
        message, kind = self._scrubber.scrub(str(error)), type(error)
        with suppress(Exception):
            if isinstance(error, BaseExceptionGroup):
                twin: BaseException = BaseExceptionGroup(
                    self.copy(error.message), self.copy(error.exceptions)
                )
            else:
                twin = kind.__new__(kind)
                twin.args = self.copy(error.args)
            for name, value in _attributes(error).items():
                if name in vars(error) or value is not None:
                    with suppress(AttributeError):  # it is read-only
                        setattr(twin, name, self.copy(value))
            if str(twin) != message:  # its `__str__` reads more than its arguments
                twin.args = (message,)
            if not self.holds(twin, ()) and repr(twin) and (str(twin) or not message):
                return twin
        return RuntimeError(f"{kind.__name__}: {message}")


def _as_text(data: bytes | bytearray | memoryview) -> str:
    return bytes(data).decode(errors="surrogateescape")


def _attributes(node: object) -> dict[str, Any]:
    """Its `__dict__`, its slots, and the fields of a built-in type, such as an `OSError`'s `errno`."""
    named = {
        name: getattr(node, name)
        for kind in type(node).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and name != "__dict__" and hasattr(node, name)
    }
    return {**getattr(node, "__dict__", {}), **named}


def _texts(root: object, suspect: tuple[type, ...]) -> set[str] | None:
    """Every text in an object that a framework might show, at any depth. None if a part is `suspect`."""
    texts: set[str] = set()
    seen: dict[int, object] = {}
    waiting: list[Any] = [root]
    while waiting:
        node = waiting.pop()
        if id(node) in seen or node is None or isinstance(node, type | ModuleType):
            continue
        seen[id(node)] = node  # keeping it stops its id from being reused
        if isinstance(node, str | int | float):
            texts.add(str(node))
        elif isinstance(node, _BYTES):
            texts.add(_as_text(node))
        elif isinstance(node, COLLECTIONS):
            waiting += node
        elif isinstance(node, suspect):
            return None
        elif isinstance(node, Mapping):
            try:
                waiting += [*node.keys(), *node.values()]
            except Exception:  # some mappings, such as a connection pool, refuse to be listed
                waiting += _attributes(node).values()
        else:
            with suppress(Exception):  # what cannot be printed is not shown to anyone
                texts.add(str(node))
                texts.add(repr(node))
                # A long array or data frame prints only its ends.
                if hasattr(type(node), "__array__") and (array := node.__array__()).dtype.kind in "OSUT":
                    waiting.append(array.tolist())
            if not callable(node):
                waiting += _attributes(node).values()
            if isinstance(node, BaseException):
                waiting += [node.args, node.__cause__, node.__context__]
    return texts
