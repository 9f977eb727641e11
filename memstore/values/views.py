"""Decode a text in each way that a program may have encoded it, with a map back to where each part stood.

The text is decoded, and not the value encoded, because encoders differ in what they escape and can be
nested, so that a value has too many spellings to list. A map is built only when a match needs it.
"""

import binascii
import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

# Put between texts that are searched as one: no match runs across it.
BARRIER = "\ufffd"
# Base64 of JSON, in a URL, is three deep.
_DEPTH = 3
_NOT_A_BYTE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_CONTROLS = dict(zip(b"abfnrtv0", b"\a\b\f\n\r\t\v\0", strict=True))
# Padding, and what stands between two runs, decodes to bytes that are no text.
_STANDARD_BASE64 = bytes.maketrans(b"-_=", b"+//")
_LINE_BREAK, _NOT_HEX = re.compile(rb"[\r\n]\s*"), re.compile(rb"0x|[x\s:,-]")


class View:
    """`data` is text or bytes that were made from `source`. This base class keeps every offset."""

    def __init__(self, data: Any, source: "View | None" = None) -> None:
        self.data, self.source = data, source
        # Any run of letters decodes as base64 to something, so a few bytes of it prove nothing.
        self.is_guess: bool = source is not None and source.is_guess

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        return start, end

    def original(self, start: int, end: int) -> tuple[int, int]:
        """The part of the first text that a non-empty span of this view came from."""
        return self.source.original(*self.in_source(start, end)) if self.source else (start, end)


class Replaced(View):
    """With each match of a pattern decoded, or else left out."""

    def __init__(self, source: View, pattern: re.Pattern[Any], decode: Callable[[Any], Any] | None = None):
        super().__init__(pattern.sub(decode or source.data[:0], source.data), source)
        self._pattern, self._decode, self._before = pattern, decode, source.data

    @cached_property
    def _changes(self) -> list[tuple[int, int, int, int]]:
        """The start and end of each, here and in the source."""
        changes = [(0, 0, 0, 0)]
        for match in self._pattern.finditer(self._before):
            start = changes[-1][1] + match.start() - changes[-1][3]
            changes.append((start, start + (len(self._decode(match)) if self._decode else 0), *match.span()))
        return changes

    def _origin(self, at: int) -> tuple[int, int]:
        _, end, first, last = self._changes[bisect_left(self._changes, (at + 1,)) - 1]
        return (first, last) if at < end else (last + at - end, last + at - end + 1)

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        return self._origin(start)[0], self._origin(end - 1)[1]


class _Runs(View):
    """Only the matches of a pattern, with `gap` after each."""

    def __init__(self, source: View, pattern: re.Pattern[bytes], gap: bytes) -> None:
        self._runs, self._gap = list(pattern.finditer(source.data)), len(gap)
        super().__init__(b"".join([run[0] + gap for run in self._runs]), source)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(run[0]) + self._gap for run in self._runs)]

    def _origin(self, at: int) -> int:
        run = bisect_right(self._starts, at) - 1
        return min(self._runs[run].start() + at - self._starts[run], self._runs[run].end() - 1)

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        return self._origin(start), self._origin(end - 1) + 1


class Recoded(View):
    """Bytes as text, or text as bytes. A byte that is not UTF-8 is a surrogate, as in a file's name."""

    def __init__(self, source: View, codec: str = "utf-8") -> None:
        self._codec = codec, "surrogateescape" if codec == "utf-8" else "surrogatepass"
        if isinstance(source.data, str):
            self._text = source.data if source.data.isascii() else _NOT_A_BYTE.sub(BARRIER, source.data)
            super().__init__(self._text.encode(*self._codec), source)
        else:
            self._text = source.data.decode(*self._codec)
            super().__init__(self._text, source)
        self._is_one_for_one = len(self.data) == len(source.data)

    @cached_property
    def _offsets(self) -> list[int]:
        return [0, *accumulate(len(char.encode(*self._codec)) for char in self._text)]

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        if self._is_one_for_one:
            return start, end
        if isinstance(self.data, str):
            return self._offsets[start], self._offsets[end]
        return bisect_right(self._offsets, start) - 1, bisect_left(self._offsets, end)


class _Unpacked(View):
    """Base64 (6 bits a digit) or hex (4). Which digit starts a byte is not known, so each is tried."""

    def __init__(self, source: View, bits: int) -> None:
        group, filler, decode = (4, b"/", binascii.a2b_base64) if bits == 6 else (2, b"f", binascii.a2b_hex)
        # One digit over a whole number of groups, so that each copy starts one digit later in its group.
        self._digits, self._bits = source.data + filler * ((1 - len(source.data)) % group), bits
        super().__init__(decode(self._digits.translate(_STANDARD_BASE64) * group), source)
        self.is_guess = True

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        first, last = start * 8 // self._bits, -(-end * 8 // self._bits)
        start = first % len(self._digits)
        end = min(start + last - first, len(self._digits))
        after = self._digits[end : end + 2]
        return start, end + len(after) - len(after.lstrip(b"="))


def _backslash(escape: re.Match[bytes]) -> bytes:
    if escape["pair"]:
        return bytes.fromhex(escape[0].replace(b"\\u", b"").decode()).decode("utf-16-be").encode()
    if code := escape["short"] or escape["long"] or escape["braced"]:
        return chr(min(int(code, 16), 0x10FFFF)).encode(errors="replace")
    if escape["other"]:
        return bytes([_CONTROLS.get(escape["other"][0], escape["other"][0])])
    return bytes([int(escape["byte"], 16) if escape["byte"] else int(escape["octal"], 8)])


_BACKSLASH = rb"""\\(?: (?P<pair>u[dD][89abAB]HH\\u[dD][c-fC-F]HH) | u(?P<short>H{4}) | U(?P<long>H{8})
    | u\{(?P<braced>H{1,6})\} | x(?P<byte>HH) | (?P<octal>[0-3][0-7][0-7]) | (?P<other>(?s:.)) )"""
# Each kind is undone alone: a value that was escaped for HTML may have a `%41` of its own.
_ESCAPES: list[tuple[re.Pattern[bytes], Callable[[re.Match[bytes]], bytes]]] = [
    (
        re.compile(_BACKSLASH.replace(b"H", b"[0-9a-fA-F]"), re.VERBOSE),
        _backslash,
    ),  # JSON, Python, C
    (re.compile(rb"%([0-9a-fA-F]{2})"), lambda escape: binascii.a2b_hex(escape[1])),  # a URL
    (re.compile(rb"=(?:([0-9A-F]{2})|\r?\n)"), lambda escape: binascii.a2b_hex(escape[1] or b"")),  # e-mail
    (re.compile(rb"&#?\w{1,31};"), lambda escape: html.unescape(escape[0].decode()).encode()),  # HTML, XML
    (re.compile(rb"'(?:\"'\"|\\')'"), lambda _: b"'"),  # a quote inside a shell's quotes
    (re.compile(rb"''|\"\""), lambda escape: escape[0][:1]),  # SQL, CSV, YAML
]


def _any_of(allowed: bytes) -> bytes:
    return b"[%s]" % re.escape(bytes(sorted(set(allowed))))


class Decoder:
    """Most of what base64, hex or UTF-16 make of a text is noise. Only what could hold a value is kept."""

    def __init__(self, values: Sequence[str], shortest: int) -> None:
        letters = "".join({char for value in values if not value.isascii() for char in value})
        wide = letters.encode("utf-16-be", "surrogatepass")
        high, every = _any_of(b"\0" + wide[::2]), _any_of(b"\0" + wide + letters.encode(errors="replace"))
        self._text = re.compile(rb"[\0-\x7f%s{%d,}" % (every[1:], shortest))
        self._base64 = re.compile(rb"[\w+/=-]{%d,}" % -(-shortest * 4 // 3))
        self._hex = re.compile(rb"[0-9a-fA-Fx\s:,-]{%d,}" % (shortest * 2))
        self._high = re.compile(high)
        self._utf16 = {
            codec: re.compile(rb"(?s:%s){%d,}" % (unit, shortest))
            for codec, unit in (("utf-16-le", b"." + high), ("utf-16-be", high + b"."))
        }

    def views(self, text: str) -> Iterator[View]:
        """The text as UTF-8, and each different thing that it decodes to."""
        level: list[View] = [Recoded(View(text))]
        seen = {b"", level[0].data}
        for _ in range(_DEPTH):
            yield from level
            outer, level = level, []
            for view in chain.from_iterable(map(self._decoded, outer)):
                if view.data not in seen:
                    seen.add(view.data)
                    level.append(view)
        yield from level

    def _decoded(self, view: View) -> Iterator[View]:
        for pattern, decode in _ESCAPES:
            if pattern.search(view.data):
                yield Replaced(view, pattern, decode)
        for codec, pattern in self._utf16.items() if self._high.search(view.data) else ():
            yield Recoded(Recoded(_Runs(view, pattern, BARRIER.encode(codec)), codec))
        if (digits := _Runs(Replaced(view, _LINE_BREAK), self._base64, b"//")).data:
            yield _Runs(_Unpacked(digits, 6), self._text, BARRIER.encode())
        if (digits := _Runs(view, self._hex, b"ffff")).data:
            yield _Runs(_Unpacked(Replaced(digits, _NOT_HEX), 4), self._text, BARRIER.encode())
