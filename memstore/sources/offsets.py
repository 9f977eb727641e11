"""A file's text as the strings that it stands for, each of which knows where it is written.

A value seldom stands in a file as a model reads it: JSON and YAML escape it, and CSV doubles its quotes. So
a reader gives each entry the `Region` that it came from, and a region decodes into `Fragment`s with a map
back to the file. That is done only when somebody asks, so a clean record pays nothing for it.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, islice
from os.path import commonprefix
from typing import Any

from memstore.values.views import BARRIER, View, substituted

# The escapes of a syntax, and a function that gives what one of them stands for.
Escapes = tuple[re.Pattern[str], Callable[[re.Match[str]], str]]

LINE_END = re.compile(r"\r\n?|\n")

_JSON = json.JSONDecoder(strict=False)
_JSON_ESCAPES: Escapes = (
    re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\."),
    lambda escape: _parsed(f'"{escape[0]}"') or escape[0],
)
_NOT_A_GAP = re.compile(r"[^\s,:]")
_TOKENS = r"""(?P<string>"(?:[^"\\%s]++|\\.)*+")(?P<colon>\s*+:)?
    | (?P<number>-?[0-9][0-9.eE+-]*+)(?![^\s,\]}])
    | (?P<open>[{\[]) | (?P<close>[}\]]) | (?:,|true|false|null|NaN|-?Infinity|\ufeff)
    | (?P<rest>\S[^\r\n]*)"""
# In a file, a stray quote must not swallow the next line. JSON that has been parsed has none.
_TOKEN, _VALID_TOKEN = (re.compile(_TOKENS % line_ends, re.VERBOSE) for line_ends in (r"\r\n", ""))

# So much of a value's first line tells it from the others of its record.
_HEAD_CHARS = 48
_MOST_CANDIDATES = 1000


class Lines:
    """Some or all lines of a file, as they are written. Lines and columns count from 1."""

    def __init__(self, text: str, first: int = 1) -> None:
        self.text, self.first = text, first

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(end.end() for end in LINE_END.finditer(self.text))]

    def line_at(self, offset: int) -> int:
        return self.first + (offset and bisect_right(self._starts, offset) - 1)

    def start_of(self, line: int) -> int:
        index = line - self.first
        return self._starts[index] if index < len(self._starts) else len(self.text)


@dataclass(repr=False, eq=False)
class Fragment:
    """One string with its escapes undone: plain text, a YAML scalar, or a JSON key, string or number."""

    text: str
    # As it stands in `outer`'s text, from `start` on. With no outer fragment, that is the file's text.
    written: str
    start: int = 0
    # The JSON string that holds the JSON that this is a part of.
    outer: "Fragment | None" = None
    # The last few keys above it, outermost first.
    keys: tuple["Fragment", ...] = ()
    # The strings of the same JSON object, and of the lists in it, less the keys.
    siblings: Sequence["Fragment"] = ()
    is_key: bool = False
    is_number: bool = False
    escapes: Escapes = _JSON_ESCAPES

    @property
    def key(self) -> str | None:
        return self.keys[-1].text if self.keys and not self.is_key else None

    def in_file(self, at: int) -> int:
        """The offset in the file of an offset in `text`."""
        if len(self.text) != len(self.written):
            at = self._decoded.original(at, at + 1)[0]
        return self.outer.in_file(self.start + at) if self.outer else self.start + at

    def spelling(self, ref: str) -> str:
        """A ref in the place of a number needs quotes, escaped once for each string that it is in."""
        written, outer = f'"{ref}"' if self.is_number else ref, self.outer
        while outer:
            written, outer = json.dumps(written)[1:-1], outer.outer
        return written

    @cached_property
    def _decoded(self) -> View:
        return substituted(View(self.written), *self.escapes)


class Joined:
    """Fragments as one text, so that they can be searched at once. A `BARRIER` stands before each."""

    def __init__(self, fragments: Iterable[Fragment]) -> None:
        self.fragments = list(fragments)
        self.text = "".join(BARRIER + fragment.text for fragment in self.fragments)
        self.starts = list(accumulate((len(one.text) + 1 for one in self.fragments), initial=1))

    def at(self, offset: int) -> tuple[Fragment, int]:
        """The fragment that an offset in `text` falls in, and the offset within it."""
        index = max(bisect_right(self.starts, offset) - 1, 0)
        return self.fragments[index], max(offset - self.starts[index], 0)


class Region:
    """The part of a file that an entry was read from. This base class is one string, plain or escaped."""

    def __init__(
        self, lines: Lines, start: int = 0, end: int | None = None, escapes: Escapes | None = None
    ) -> None:
        self.lines, self.start, self.end = lines, start, len(lines.text) if end is None else end
        self._escapes = escapes

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """It may keep a whole file in memory, and a worker process has no use for it."""
        return type(None), ()

    @property
    def line(self) -> int:
        return self.lines.line_at(self.start)

    def child(self, step: str | int) -> "Region":
        """The region of the member with this key or index. If it has none of its own, this one."""
        return self

    def without(self, steps: Iterable[str]) -> "Region":
        """This region less some of its members, where that saves decoding them."""
        return self

    def fragments(self) -> Iterator[Fragment]:
        written = self.lines.text[self.start : self.end]
        pattern, decode = self._escapes or _JSON_ESCAPES
        text = pattern.sub(decode, written) if self._escapes else written
        yield Fragment(text, written, self.start, escapes=(pattern, decode))

    def position(self, value: str, before: str = "", skip: int = 0) -> tuple[int, int] | None:
        """The line and column of a value that the gate found in the entry, with `before` to its left.

        The gate judges a memory that may be put together from several fragments, so its own offsets are
        not theirs. `before` tells the value from the same characters elsewhere in the region. A long
        passage is judged in pieces, and `skip` is where the value's piece starts.
        """
        head = value.strip().partition("\n")[0][:_HEAD_CHARS].rstrip()
        if not head or (offset := _find(self._joined.text, head, before, skip)) is None:
            return None
        fragment, at = self._joined.at(offset)
        line = self.lines.line_at(offset := fragment.in_file(at))
        return line, offset - self.lines.start_of(line) + 1

    @cached_property
    def _joined(self) -> Joined:
        """A string may hold JSON, which the gate may have judged as it stands or with its escapes undone."""
        fragments = list(self.fragments())
        pattern, decode = _JSON_ESCAPES
        escaped = (one for one in fragments if "\\" in one.text)
        inner = [Fragment(pattern.sub(decode, one.text), one.text, outer=one) for one in escaped]
        return Joined([*fragments, *inner, *dict.fromkeys(one.outer for one in fragments if one.outer)])


def _find(text: str, head: str, before: str, skip: int) -> int | None:
    # With nothing before it on its line, it most likely begins a fragment or a line.
    for lead in [before] if before else [BARRIER, "\n"]:
        if (exact := text.find(lead + head, skip)) >= 0:
            return exact + len(lead)

    def agreement(start: int) -> int:
        sides = (before, text[max(start - 2 * len(before), 0) : start])
        return len(commonprefix(["".join(side.split())[::-1] for side in sides]))  # noqa: RUF071 (no paths)

    # Any white space will do, since YAML folds lines and the Markdown reader drops indents.
    matches = re.finditer(r"\s+".join(map(re.escape, head.split())), text)
    return max((match.start() for match in islice(matches, _MOST_CANDIDATES)), key=agreement, default=None)


class Nested(Region):
    """Made of other regions, as a YAML mapping or sequence is. An alias is the region of its anchor."""

    def __init__(
        self, lines: Lines, start: int, end: int, parts: Sequence[Region], members: Mapping[Any, Region]
    ) -> None:
        super().__init__(lines, start, end)
        self._parts, self._members = parts, members

    def child(self, step: str | int) -> Region:
        return self._members.get(step, self)

    def fragments(self) -> Iterator[Fragment]:
        pending: list[Region] = [self]
        while pending:  # Aliases can nest deeper than Python can recurse.
            if isinstance(part := pending.pop(), Nested):
                pending += reversed(part._parts)
            else:
                yield from part.fragments()


class JsonRegion(Region):
    """A value that is valid JSON. A member of an object starts at its key, and its value at `body`."""

    def __init__(self, lines: Lines, start: int = 0, end: int | None = None, body: int = 0) -> None:
        super().__init__(lines, start, end)
        self._body = body or start

    @property
    def line(self) -> int:
        return self.lines.line_at(self._body)

    def child(self, step: str | int) -> Region:
        return JsonRegion(self.lines, *self._members[step]) if step in self._members else self

    def without(self, steps: Iterable[str]) -> Region:
        left_out = sorted(self._members[step][:2] for step in steps if step in self._members)
        edges = [self._body, *chain(*left_out), self.end]
        parts = [JsonRegion(self.lines, *span) for span in zip(edges[::2], edges[1::2], strict=True)]
        return Nested(self.lines, self._body, self.end, parts, {})

    def fragments(self) -> Iterator[Fragment]:
        return _json_fragments(_VALID_TOKEN.finditer(self.lines.text, self.start, self.end), None)

    @cached_property
    def _members(self) -> dict[str | int, tuple[int, int, int]]:
        """`json` gives no offsets, but it says where a value ends, and so steps over each member."""
        text, members = self.lines.text, dict[str | int, tuple[int, int, int]]()

        def next_token(at: int) -> int:
            return next(_NOT_A_GAP.finditer(text, at)).start()

        opening = next_token(self._body)
        end = opening + 1
        with suppress(RecursionError):  # it was parsed, but higher up the stack
            while text[opening] in "{[" and text[start := next_token(end)] not in "]}":
                step, end = _JSON.raw_decode(text, start) if text[opening] == "{" else (len(members), start)
                end = _JSON.raw_decode(text, body := next_token(end))[1]
                members[step] = start, end, body
        return members


def json_fragments(text: str) -> Iterator[Fragment]:
    """Of a whole JSON or JSON Lines file. From whatever is not JSON, the rest of the line is plain text."""
    return _json_fragments(_TOKEN.finditer(text), None)


def _json_fragments(tokens: Iterable[re.Match[str]], outer: Fragment | None) -> Iterator[Fragment]:
    # The keys above the object that is open, and those above its next value.
    outside = keys = outer.keys if outer else ()
    siblings: list[Fragment] = []
    opened: list[tuple[tuple[Fragment, ...], tuple[Fragment, ...], list[Fragment]]] = []
    for token in tokens:
        if token["open"]:
            opened.append((outside, keys, siblings))
            if token["open"] == "{":
                outside, siblings = keys, []
        elif token["close"] and opened:
            outside, keys, siblings = opened.pop()
        elif token["rest"]:
            yield Fragment(token[0], token[0], token.start(), outer)
        elif token["number"]:
            yield Fragment(token[0], token[0], token.start(), outer, keys, siblings, is_number=True)
        elif string := token["string"]:
            written = string[1:-1]
            meant = (_parsed(string) or written) if "\\" in written else written
            fragment = Fragment(meant, written, token.start() + 1, outer, keys, siblings)
            if token["colon"]:
                fragment.is_key, fragment.keys, keys = True, outside, (*outside[-2:], fragment)
            if meant.lstrip().startswith(("{", "[")) and _parsed(meant):
                yield from _json_fragments(_VALID_TOKEN.finditer(meant), fragment)
                continue
            if not fragment.is_key:
                siblings.append(fragment)
            yield fragment


def _parsed(text: str) -> Any:
    try:
        return _JSON.decode(text)
    except (ValueError, RecursionError):
        return None
