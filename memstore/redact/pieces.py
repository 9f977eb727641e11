"""A file's text as the strings that it means, each of which knows where in the file it is written."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.")
_TOKENS = r"""(?P<string>"(?:[^"\\%s]++|\\.)*+")(?P<colon>\s*+:)?
    | (?P<number>-?[0-9][0-9.eE+-]*+)(?![^\s,\]}])
    | (?P<open>[{\[]) | (?P<close>[}\]]) | (?:,|true|false|null|NaN|-?Infinity|\ufeff)
    | (?P<rest>\S[^\r\n]*)"""
# In a file, a stray quote must not swallow the next line. JSON in a string has been parsed, so has none.
_TOKEN, _NESTED_TOKEN = (re.compile(_TOKENS % line_ends, re.VERBOSE) for line_ends in (r"\r\n", ""))


@dataclass(repr=False, eq=False)
class Piece:
    """All of a text file; or a key, string or number of JSON, with its escapes undone."""

    text: str
    # As it stands in `outer`'s text, from `start` on. Without an outer piece, that is the file's text.
    written: str
    start: int = 0
    outer: "Piece | None" = None
    # The last few keys above it, outermost first.
    keys: tuple["Piece", ...] = ()
    # The strings of the same JSON object, and of the lists in it, less the keys.
    siblings: Sequence["Piece"] = ()
    is_key: bool = False
    is_number: bool = False

    @property
    def key(self) -> str | None:
        return self.keys[-1].text if self.keys and not self.is_key else None

    def in_file(self, at: int) -> int:
        at = self.start + self._offsets[at]
        return self.outer.in_file(at) if self.outer else at

    def spelling(self, ref: str) -> str:
        """A ref in the place of a number needs quotes, escaped once for each string that it is in."""
        written, outer = f'"{ref}"' if self.is_number else ref, self.outer
        while outer:
            written, outer = json.dumps(written)[1:-1], outer.outer
        return written

    @cached_property
    def _offsets(self) -> Sequence[int]:
        if len(self.text) == len(self.written):
            return range(len(self.text) + 1)
        offsets: list[int] = []
        done = 0
        for escape in _ESCAPE.finditer(self.written):
            offsets += range(done, escape.start() + 1)
            done = escape.end()
        return [*offsets, *range(done, len(self.written) + 1)]


def json_pieces(text: str, outer: Piece | None = None) -> Iterator[Piece]:
    """For JSON and JSON Lines alike. From whatever is not JSON, such as a comment, the line is plain text."""
    # Those above the object that is open, and those above its next value.
    outside = keys = outer.keys if outer else ()
    siblings: list[Piece] = []
    opened: list[tuple[tuple[Piece, ...], tuple[Piece, ...], list[Piece]]] = []
    for token in (_NESTED_TOKEN if outer else _TOKEN).finditer(text):
        if token["open"]:
            opened.append((outside, keys, siblings))
            if token["open"] == "{":
                outside, siblings = keys, []
        elif token["close"] and opened:
            outside, keys, siblings = opened.pop()
        elif token["rest"]:
            yield Piece(token[0], token[0], token.start(), outer)
        elif token["number"]:
            yield Piece(token[0], token[0], token.start(), outer, keys, siblings, is_number=True)
        elif string := token["string"]:
            written = string[1:-1]
            meant = (_parsed(string) or written) if "\\" in written else written
            piece = Piece(meant, written, token.start() + 1, outer, keys, siblings)
            if token["colon"]:
                piece.is_key, piece.keys, keys = True, outside, (*outside[-2:], piece)
            if meant.lstrip().startswith(("{", "[")) and _parsed(meant):
                yield from json_pieces(meant, piece)
                continue
            if not piece.is_key:
                siblings.append(piece)
            yield piece


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
