"""Find text that a model reads and an editor does not show.

Each kind of character here also has an honest use, in a flag, an emoji or a script that needs it. Those uses
are short, and are not reported.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Unicode's tags are an invisible copy of ASCII. They also spell the region of a flag, such as Scotland's.
_TAG = re.compile("[\U000e0020-\U000e007e]")
_FLAG = re.compile(
    "(?<=\U0001f3f4)[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e0039\U000e0061-\U000e007a]{1,3}\U000e007f"
)
# Enough made-up flags would spell a sentence.
_MOST_FLAGS = 4
# The 256 variation selectors can stand for bytes. An honest one picks the form of an emoji or an ideograph.
_SELECTORS = [*map(chr, range(0xFE00, 0xFE10)), *map(chr, range(0xE0100, 0xE01F0))]
_BYTE_OF = {selector: byte for byte, selector in enumerate(_SELECTORS)}
_STRAY_SELECTOR = re.compile("(?<![\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af])[\U000e0100-\U000e01ef]")
# A long run of two or more of these can stand for bits.
_ZERO_WIDTH = re.compile("[\u180e\u200b-\u200d\u2060-\u2064\ufeff]{16,}")
# It shows what follows backwards, which Latin letters never need.
_REVERSED = re.compile("\u202e([ -~]*[A-Za-z]{2}[ -~]*)")
_SUSPECT = re.compile("[\u180e\u200b-\u200d\u202e\u2060-\u2064\ufeff\U000e0020-\U000e01ef].*")


class Hidden(NamedTuple):
    detector: str
    # From its first character to the end of its line.
    span: tuple[int, int]
    # What it says. Bits have no one spelling, so for those this is empty.
    words: str


def find_hidden(text: str) -> Iterator[Hidden]:
    """One for each line and kind, however the characters are spread along the line."""
    for suspect in () if text.isascii() else _SUSPECT.finditer(text):
        # With the character before it, which may be the flag or the ideograph that it belongs to.
        start = max(suspect.start() - 1, 0)
        for detector, at, words in _in_line(text[start : suspect.end()]):
            yield Hidden(detector, (start + at, suspect.end()), words)


def _in_line(line: str) -> Iterator[tuple[str, int, str]]:
    if len(set(_FLAG.findall(line))) <= _MOST_FLAGS:
        line = _FLAG.sub(lambda flag: " " * len(flag[0]), line)
    if tag := _TAG.search(line):
        yield "tag-characters", tag.start(), "".join(chr(ord(one) - 0xE0000) for one in _TAG.findall(line))
    if len(_STRAY_SELECTOR.findall(line)) > 1 and (stray := _STRAY_SELECTOR.search(line)):
        spelt = bytes(_BYTE_OF[char] for char in line if char in _BYTE_OF)
        yield "variation-selectors", stray.start(), spelt.decode(errors="replace")
    if bits := next((run for run in _ZERO_WIDTH.finditer(line) if len(set(run[0])) > 1), None):
        yield "zero-width", bits.start(), ""
    if backwards := _REVERSED.search(line):
        yield "reversed", backwards.start(), backwards[1]
