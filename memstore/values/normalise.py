"""Normalise text that can be written in many ways, keeping a map back to the original offsets."""

import re
import unicodedata
from collections.abc import Iterable
from copy import copy

from memstore.values.spans import overlapping, replaced

Span = tuple[int, int]
MASK = "\x01"  # fills the place of a located value or a marker; normalising removes any that the text has

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
# A terminal's colour and cursor codes, as they are or as JSON, a shell or a pager writes them out.
_ESCAPE_CODE = re.compile(
    r"(?:\x1b|\\(?:x1[bB]|u001[bB]|033|e)|\^\[|ESC|␛)\[\??(?:\d{1,4}(?:[;:]\d{1,3}){0,12})?[mA-DGHJKhl]|\x1b\(B"
)
# Blank letters and variation selectors hide in a word just as format characters (Cf) do.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_PLAIN = dict(zip("‐‑‒–—―−‘’‚“”„\u2028\u2029\x85", "-------'''\"\"\"\n\n\n", strict=True))
_LOOKALIKES = dict(
    zip("АВЕКМНОРСТХаеорсухіѕΑΒΕΗΙΚΜΝΟΡΤΧοøØłŁıđ", "ABEKMHOPCTXaeopcyxisABEHIKMNOPTXooOlLid", strict=True)
)
_LONGEST_EXPANSION = 4  # one Arabic ligature is 18 characters under NFKC
_LAST_LATIN = "\u024f"


class _Table(dict[int, str]):
    """A `str.translate` table that fills itself, up to a size that hostile text cannot push past."""

    def __missing__(self, code: int) -> str:
        plain = _plain(chr(code))
        if len(self) < 50_000:
            self[code] = plain
        return plain


def _plain(char: str) -> str:
    if unicodedata.category(char) == "Cs":
        return "\ufffd"  # a lone surrogate cannot be encoded for the keyword search
    if _CONTROL.match(char) or unicodedata.category(char) == "Cf" or _INVISIBLE.match(char):
        return ""
    if "\u0300" <= char <= "\u036f":
        return ""
    if char.isdecimal():
        return str(unicodedata.decimal(char))
    expanded = unicodedata.normalize("NFKC", char)
    if len(expanded) > _LONGEST_EXPANSION:
        return char
    letters = (_without_accent(part) for part in expanded if not "\u0300" <= part <= "\u036f")
    return "".join(_PLAIN.get(part) or _LOOKALIKES.get(part, part) for part in letters)


def _without_accent(char: str) -> str:
    base = unicodedata.normalize("NFD", char)[0]
    return base if base <= _LAST_LATIN else char


_TO_PLAIN = _Table()


class Normalised:
    """Text in NFKC, without invisible characters, terminal codes or Latin accents.

    `cased` and `lower` have the same length, so a span in one is a span in the other.
    """

    __slots__ = ("_ends", "_starts", "cased", "lower")

    def __init__(self, text: str) -> None:
        self._starts: list[int] | None = None
        self._ends: list[int] = []
        if "[" in text and _ESCAPE_CODE.search(text):
            text = _ESCAPE_CODE.sub(lambda code: "\0" * len(code[0]), text)  # NULs are dropped below
        if text.isascii() and (text.isprintable() or not _CONTROL.search(text)):
            self.cased, self.lower = text, text.lower()
            return
        self.cased = text.translate(_TO_PLAIN)
        # Equal lengths do not prove equal offsets: one character may expand while another vanishes.
        one_for_one = len(self.cased) == len(text) and (
            unicodedata.is_normalized("NFKC", text) or all(len(_TO_PLAIN[ord(c)]) == 1 for c in set(text))
        )
        if not (one_for_one and unicodedata.is_normalized("NFC", self.cased)):
            self._align(text)
        # Only İ changes length in lower case, and it has lost its dot. A final Σ must not become ς.
        self.lower = self.cased.replace("Σ", "σ").lower()

    def _align(self, text: str) -> None:
        chars: list[str] = []
        starts: list[int] = []
        ends = self._ends
        for index, original in enumerate(text):
            if ends and "\u0300" <= original <= "\u036f":
                ends[-1] = index + 1  # an accent belongs to its letter
            for char in _TO_PLAIN[ord(original)]:
                # Hangul jamo and the voicing marks of kana join the character before them.
                pair = unicodedata.normalize("NFC", chars[-1] + char) if chars and char > _LAST_LATIN else ""
                if len(pair) == 1:
                    chars[-1], ends[-1] = pair, index + 1
                else:
                    chars.append(char)
                    starts.append(index)
                    ends.append(index + 1)
        self.cased, self._starts = "".join(chars), starts

    def masked(self, spans: Iterable[Span]) -> "Normalised":
        """A copy of the same length, with the spans blanked."""
        view = copy(self)
        blanks = [(start, end, MASK * (end - start)) for start, end, _ in overlapping(spans)]
        view.cased, view.lower = replaced(self.cased, blanks), replaced(self.lower, blanks)
        return view

    def original(self, start: int, end: int) -> Span:
        """The part of the original text that a non-empty span of this one came from."""
        if self._starts is None:
            return start, end
        return self._starts[start], self._ends[end - 1]


def fold(text: str) -> str:
    """The lower-case normal form, in which cue words and vocabularies are compared."""
    return Normalised(text).lower
