"""Decode a text in each way that a program may have encoded it. Each result is a view, which maps back.

Decoding the text beats encoding the value: encoders differ in what they escape, and can be nested, so a value
has too many spellings to list. A view's map of offsets is built only when a match needs it.
"""

import binascii
import html
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import Any

# Put between texts that are searched as one: no match runs across it.
BARRIER = "\ufffd"
# An upper bound on how many characters one byte becomes under nested encodings.
LONGEST_ESCAPE = 128
# How many nested encodings are undone. Base64 of JSON, in a URL, is three.
_DEPTH = 3
_NOT_A_BYTE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_WIDE, _EVERY = re.compile("[^\0-\x7f\udc80-\udcff]"), re.compile(".", re.DOTALL)
_CONTROLS = dict(zip(b"abfnrtv0", b"\a\b\f\n\r\t\v\0", strict=True))
# URL-safe digits become standard ones. Padding becomes `/`, whose bits are all set and so are never text.
_STANDARD_BASE64 = bytes.maketrans(b"-_=", b"+//")
_LINE_BREAK, _NOT_HEX = re.compile(rb"[\r\n]\s*"), re.compile(rb"0x|[x\s:,-]")


class View:
    """Text or bytes made from the view `source`. In this base class each offset is the same in both."""

    def __init__(self, data: Any, source: "View | None" = None) -> None:
        self.data, self.source = data, source
        # True once base64 or hex was decoded. Any word decodes to something, so a tiny match is chance.
        self.is_guess: bool = source is not None and source.is_guess

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        return start, end

    def original(self, start: int, end: int) -> tuple[int, int]:
        """The span of the undecoded text that a non-empty span of this view came from."""
        return self.source.original(*self.in_source(start, end)) if self.source else (start, end)


class _Edited(View):
    """Its source with some parts changed. `edits` has the start, end and new length of each, in order."""

    def __init__(self, data: Any, source: View, edits: Iterable[tuple[int, int, int]]) -> None:
        super().__init__(data, source)
        self._edits = edits

    @cached_property
    def _changes(self) -> list[tuple[int, int, int, int]]:
        """For each edit: its start and end in this view, and then in the source."""
        changes = [(0, 0, 0, 0)]
        for first, last, length in self._edits:
            start = changes[-1][1] + first - changes[-1][3]
            changes.append((start, start + length, first, last))
        return changes

    def _origin(self, at: int) -> tuple[int, int]:
        _, end, first, last = self._changes[bisect_left(self._changes, (at + 1,)) - 1]
        return (first, last) if at < end else (last + at - end, last + at - end + 1)

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        return self._origin(start)[0], self._origin(end - 1)[1]


def without(view: View, chars: re.Pattern[Any]) -> View:
    """The view without the runs of characters that `chars` matches. For ASCII a table is much faster."""
    data = view.data
    kept = data.translate(_ascii_table(chars)) if isinstance(data, str) and data.isascii() else None
    edits = ((*match.span(), 0) for match in chars.finditer(data))
    return _Edited(chars.sub(data[:0], data) if kept is None else kept, view, edits)


@cache
def _ascii_table(chars: re.Pattern[str]) -> dict[int, int | None]:
    return {code: None if chars.match(chr(code)) else code for code in range(128)}


def substituted(view: View, pattern: re.Pattern[Any], decode: Callable[[Any], Any]) -> View:
    """The view with each match replaced by `decode(match)`, which must depend only on the matched text."""
    known: dict[Any, Any] = {}

    def meant(escape: re.Match[Any]) -> Any:
        return known.get(escape[0]) or known.setdefault(escape[0], decode(escape))

    edits = ((*escape.span(), len(meant(escape))) for escape in pattern.finditer(view.data))
    return _Edited(pattern.sub(meant, view.data), view, edits)


def _runs(view: View, pattern: re.Pattern[bytes], gap: bytes) -> View:
    """A view of only the matches, with `gap` after each so that they do not run together."""
    runs = list(pattern.finditer(view.data))

    def edits() -> Iterator[tuple[int, int, int]]:
        done = 0
        for run in runs:
            yield done, run.start(), 0
            yield (done := run.end()), done, len(gap)

    return _Edited(b"".join([run[0] + gap for run in runs]), view, edits())


def _as_bytes(view: View) -> View:
    text = view.data if view.data.isascii() else _NOT_A_BYTE.sub(BARRIER, view.data)
    edits = ((*char.span(), len(char[0].encode())) for char in _WIDE.finditer(text))
    return _Edited(text.encode(errors="surrogateescape"), view, edits)


def as_text(view: View, codec: str = "utf-8") -> View:
    """Decode a view of bytes. A byte that is not UTF-8 becomes a surrogate, as in `os.fsdecode`."""
    errors, wide = ("surrogateescape", _WIDE) if codec == "utf-8" else ("surrogatepass", _EVERY)
    text = view.data.decode(codec, errors)

    def edits() -> Iterator[tuple[int, int, int]]:
        extra = 0
        for char in wide.finditer(text):
            start, size = char.start() + extra, len(char[0].encode(codec, errors))
            extra += size - 1
            yield start, start + size, 1

    return _Edited(text, view, edits())


class _Unpacked(View):
    """Decoded base64 (6 bits a digit) or hex (4). A byte may start at any digit, so each is tried."""

    def __init__(self, source: View, bits: int) -> None:
        group, filler, decode = (4, b"/", binascii.a2b_base64) if bits == 6 else (2, b"f", binascii.a2b_hex)
        # Pad to whole groups plus one digit. Repeating that shifts each copy by one, giving every alignment.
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
# Each kind is undone separately, since a value that was escaped for HTML may itself contain `%41`.
_ESCAPES: list[tuple[re.Pattern[bytes], Callable[[re.Match[bytes]], bytes]]] = [
    (re.compile(_BACKSLASH.replace(b"H", b"[0-9a-fA-F]"), re.VERBOSE), _backslash),  # JSON, Python, C
    (re.compile(rb"%([0-9a-fA-F]{2})"), lambda escape: binascii.a2b_hex(escape[1])),  # a URL
    (re.compile(rb"=(?:([0-9A-F]{2})|\r?\n)"), lambda escape: binascii.a2b_hex(escape[1] or b"")),  # e-mail
    (re.compile(rb"&#?\w{1,31};"), lambda escape: html.unescape(escape[0].decode()).encode()),  # HTML, XML
    (re.compile(rb"'(?:\"'\"|\\')'"), lambda _: b"'"),  # a quote inside a shell's quotes
    (re.compile(rb"''|\"\""), lambda escape: escape[0][:1]),  # SQL, CSV, YAML
]
_ANY_ESCAPE = re.compile(rb"[\\%=&'\"]")


def kinds_of_escape(text: str) -> int:
    data = text.encode(errors="replace")
    return sum(bool(pattern.search(data)) for pattern, _ in _ESCAPES)


def unescaped(view: View) -> View:
    """Undo every kind of escape, repeatedly. It is rough: it also undoes what only looked like one."""
    for _ in range(2 * _DEPTH):
        before = view.data
        for pattern, decode in _ESCAPES:
            view = substituted(view, pattern, decode) if pattern.search(view.data) else view
        if view.data == before:
            break
    return view


def _without_escapes(view: View, rough: bool) -> list[View]:
    if not _ANY_ESCAPE.search(view.data):
        return []
    if rough:
        return [unescaped(view)]
    return [substituted(view, pattern, decode) for pattern, decode in _ESCAPES if pattern.search(view.data)]


def _any_of(allowed: bytes) -> bytes:
    return b"[%s]" % re.escape(bytes(sorted(set(allowed))))


class Decoder:
    """Makes the views of a text. Of decoded base64, hex and UTF-16, it keeps only what could be a value."""

    def __init__(self, letters: str, shortest: int) -> None:
        """`letters` are the values' characters outside printable ASCII; `shortest` is their least length."""
        wide = letters.encode("utf-16-be", "surrogatepass")
        high, every = _any_of(b"\0" + wide[::2]), _any_of(b"\0" + wide + letters.encode(errors="replace"))
        self._text = re.compile(rb"[\t\n\r -~%s{%d,}" % (every[1:], shortest))
        self._base64 = re.compile(rb"[\w+/=-]{%d,}" % -(-shortest * 4 // 3))
        self._hex = re.compile(rb"[0-9a-fA-Fx\s:,-]{%d,}" % (shortest * 2))
        self._high = re.compile(high)
        self._utf16 = {
            codec: re.compile(rb"(?s:%s){%d,}" % (unit, shortest))
            for codec, unit in (("utf-16-le", b"." + high), ("utf-16-be", high + b"."))
        }

    def views(self, text: str, *, rough: bool = False) -> Iterator[View]:
        """Yield the text as UTF-8, and then each distinct decoding of it.

        With `rough`, one `unescaped` view stands in for all the combinations of escapes.
        """
        first = _as_bytes(View(text))
        yield first
        # Undoing escapes in another order often gives the same view, so `seen` drops repeats. Unpacking
        # starts a new set: equal bytes from hex and from base64 stand at different places in the text.
        level: list[tuple[View, set[bytes]]] = [(first, {first.data})]
        for _ in range(_DEPTH):
            outer, level = level, []
            for source, seen in outer:
                for view in _without_escapes(source, rough):
                    if view.data not in seen:
                        seen.add(view.data)
                        level.append((view, seen))
                level += [(view, {view.data}) for view in self._unpacked(source) if view.data]
            yield from (view for view, _ in level)

    def _unpacked(self, view: View) -> Iterator[View]:
        for codec, pattern in self._utf16.items() if self._high.search(view.data) else ():
            yield _as_bytes(as_text(_runs(view, pattern, BARRIER.encode(codec)), codec))
        if self._base64.search((lines := without(view, _LINE_BREAK)).data):
            yield _runs(_Unpacked(_runs(lines, self._base64, b"//"), 6), self._text, BARRIER.encode())
        if self._hex.search(view.data):
            digits = without(_runs(view, self._hex, b"ffff"), _NOT_HEX)
            yield _runs(_Unpacked(digits, 4), self._text, BARRIER.encode())
