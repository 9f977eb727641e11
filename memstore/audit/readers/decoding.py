"""Bytes to text, however the file was saved."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TextIO

from memstore.audit.values import BAD_BYTE

# The longest line, and the longest document of a format that must be read whole.
MAX_CHARS = 256 * 1024 * 1024

_MARK_BAD_BYTES = "memstore.mark"
codecs.register_error(_MARK_BAD_BYTES, lambda error: (BAD_BYTE, getattr(error, "end", 0)))

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class TooLarge(Exception):
    """A line or a document is longer than `MAX_CHARS`."""


def encoding_of(head: bytes, chosen: str | None = None) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if chosen:
        # Without a mark, Python's streams refuse these two instead of assuming a byte order.
        return {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(codecs.lookup(chosen).name, chosen)
    # In UTF-16, every ASCII character has a zero byte, always on the same side.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 16 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def decode(data: bytes, encoding: str = "utf-8") -> str:
    return data.decode(encoding, _MARK_BAD_BYTES).removeprefix("\ufeff")


def is_binary(text: str) -> bool:
    """One byte in ten of ciphertext is a control character. Text may hold a stray one."""
    controls = len(_CONTROL.findall(text))
    return controls > 1 and controls > len(text) / 25


def open_text(stream: BinaryIO, encoding: str) -> TextIO:
    """Lines end at LF, CRLF or CR, and not at U+2028, which JSON writers leave raw."""
    return io.TextIOWrapper(stream, encoding, _MARK_BAD_BYTES, newline=None)


def lines(stream: TextIO) -> Iterator[str]:
    while line := stream.readline(MAX_CHARS):
        if len(line) == MAX_CHARS:
            raise TooLarge
        # Files that were joined with `cat` have a mark at the start of each.
        yield line.removeprefix("\ufeff")


def whole(lines: Iterable[str]) -> str:
    text = io.StringIO()
    for line in lines:
        if text.tell() + len(line) > MAX_CHARS:
            raise TooLarge
        text.write(line)
    return text.getvalue()
