"""Text in bounded pieces, with each bad byte marked so that its record can be reported."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TextIO

from memstore.audit.values import BAD_BYTE

# The longest line, and the longest document of a format that must be read whole.
MAX_CHARS = 256 * 1024 * 1024

MARK_BAD_BYTES = "memstore.mark"
codecs.register_error(MARK_BAD_BYTES, lambda error: (BAD_BYTE, getattr(error, "end", 0)))

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class TooLarge(Exception):
    """A line or a document is longer than `MAX_CHARS`."""


def decode(data: bytes, encoding: str = "utf-8") -> str:
    return data.decode(encoding, MARK_BAD_BYTES).removeprefix("\ufeff")


def is_binary(text: str, encoding: str = "utf-8") -> bool:
    """One byte in ten of ciphertext is a control character. Text may hold a stray one."""
    # Read two or four bytes at a time it has few of those, and bad units instead. One may be a cut character.
    if encoding.endswith(("-le", "-be")) and text.count(BAD_BYTE) > 1:
        return True
    controls = len(_CONTROL.findall(text))
    return controls > 1 and controls > len(text) / 25


def open_text(stream: BinaryIO, encoding: str) -> TextIO:
    """Lines end at LF, CRLF or CR, and not at U+2028, which JSON writers leave raw."""
    return io.TextIOWrapper(stream, encoding, MARK_BAD_BYTES, newline=None)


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
