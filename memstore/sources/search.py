"""Search what is not memory for credentials, with only the patterns that are nearly always right.

Each yields a passage of the words around what it finds. The gate then judges that, under the user's rules.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from memstore.detect.keywords import Keywords
from memstore.detect.locate import locate
from memstore.detect.pattern import PATTERNS, Pattern
from memstore.detect.shapes import is_random
from memstore.detect.vendors import find_tokens
from memstore.sources.entries import Location, Passage
from memstore.sources.fields import as_text
from memstore.sources.offsets import Lines, Region
from memstore.values.normalise import Normalised, Span
from memstore.values.spans import overlapping

# Manuals are full of these, and they seldom open anything.
_NEVER_SURE = ("signed-url", "password-hash", "strong-password")
_KEY_BLOCKS = ("private-key", "putty-key")
_PRECISE = (*_KEY_BLOCKS, "webhook-url", "url-password")  # and the vendors' formats

_PIECE_CHARS, _OVERLAP = 1 << 18, 8_000
_LONGEST_TOKEN = 2000
_BEFORE, _AFTER = 100, 40
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")
_BREAK = re.compile(r"[\s,;]")
_MADE_UP = re.compile(r"(?i)example|sample|fake|dummy|mock|(?<!k_)test|123456|abcdef|qwerty|([^a\W])\1{5}")
_CASE_CHANGE = re.compile(r"[a-z][A-Z](?![a-z]{2})")
_PRINTABLE = bytes(byte if 32 <= byte < 127 else 10 for byte in range(256))
_URL_SAFE = re.compile(r"[\w-]{20}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*")


def in_lines(lines: Iterable[str], first_line: int = 1, *, in_chat: bool = False) -> Iterator[Passage]:
    """`in_chat` is for what an agent read and wrote, where any random value after a cue counts too."""
    for batch in _batches(lines):
        block = Lines("".join(batch), first_line)
        for start, words in _around_credentials(block.text, in_chat):
            yield Passage(Location.of(Region(block, start, start + len(words))), words)
        first_line += len(batch)


def in_value(value: Any, location: Location, *, in_chat: bool = False) -> Iterator[Passage]:
    for _, words in _around_credentials(as_text(value), in_chat):
        yield Passage(location, words)


def in_bytes(pieces: Iterable[bytes], location: Location) -> Iterator[Passage]:
    """Pickle, MessagePack and SQLite's JSONB all keep their strings as they are."""
    for piece in pieces:
        yield from in_value(piece.translate(_PRINTABLE).decode(), location)


def _batches(lines: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size, in_armour = 0, False
    for line in lines:
        batch.append(line)
        size += len(line)
        if "-----" in line:
            in_armour = line.rfind("-----BEGIN") > line.rfind("-----END")
        if size > _PIECE_CHARS + _OVERLAP * in_armour:
            yield batch
            batch, size = [], 0
    yield batch


def _around_credentials(text: str, in_chat: bool) -> Iterator[tuple[int, str]]:
    # In JSON, `\n` would make a token the end of a word. Offsets stay as they are.
    text = _ESCAPE.sub(lambda escape: " " * len(escape[0]), text)
    spans = [_with_neighbours(text, *span) for span in _credentials(text, in_chat)]
    return ((start, text[start:end]) for start, end, _ in overlapping(spans, lambda span: span))


def _with_neighbours(text: str, start: int, end: int) -> Span:
    """Whole words of the same line. Half of another value would not be known, and so not withheld."""
    before, after = text[max(start - _BEFORE, 0) : start].rpartition("\n")[2], text[end : end + _AFTER]
    if len(before) == _BEFORE:
        before = before[cut.end() :] if (cut := _BREAK.search(before)) else before.rpartition('"')[2]
    after = after.partition("\n")[0]
    if len(after) == _AFTER and (cuts := [cut.start() for cut in _BREAK.finditer(after)]):
        after = after[: cuts[-1]]
    elif len(after) == _AFTER:
        after = after.partition('"')[0]
    return start - len(before), end + len(after)


def _credentials(text: str, in_chat: bool) -> Iterator[Span]:
    for offset in range(0, len(text), _PIECE_CHARS):
        # Tokens are ASCII, and without the rest there is nothing to normalise.
        view = Normalised(text[offset : offset + _PIECE_CHARS + _OVERLAP].encode("ascii", "replace").decode())
        found = find_tokens(view) + [
            (pattern.id, span) for pattern in _keywords().find(view) for span, _ in pattern.find(view)
        ]
        if in_chat:
            cued = (match for match in locate(view) if match.sensitivity == "credential")
            found += [(match.detector, match.span) for match in cued if match.detector not in _NEVER_SURE]
        for detector, span in found:
            if _looks_issued(detector, view.cased, *span):
                start, end = view.original(*span)
                yield offset + start, offset + end


@cache
def _keywords() -> Keywords[Pattern]:
    return Keywords({PATTERNS[name]: PATTERNS[name].keywords for name in _PRECISE})


def _looks_issued(detector: str, text: str, start: int, end: int) -> bool:
    """Not typed for a manual or a test, and not a stretch of an encoded image that begins as a token does."""
    value = text[start:end]
    if detector in _KEY_BLOCKS:
        return bool(re.search(r"[A-Za-z0-9+/]{40}", value)) and (len(value) > 110 or detector == "putty-key")
    if _MADE_UP.search(value) or (len(value) > _LONGEST_TOKEN and detector != "jwt"):
        return False
    sides = (text[max(start - 20, 0) : start], text[end : end + 20])
    is_amid = any(len(side) == 20 and _BASE64.fullmatch(side) for side in sides)
    # Padding follows encoded data, and its zero bytes are runs of A.
    if _BASE64.fullmatch(value) and (is_amid or sides[1].startswith("=") or "A" * 6 in value):
        return False
    # The same in base64's alphabet for URLs, where only a prefix of letters can come by chance.
    if value[:8].isalnum() and _URL_SAFE.fullmatch(sides[0]) and is_random(sides[0]):
        return False
    if detector == "aws-token":  # it may have no digit
        return len(value) == 20
    return is_random(value) or len(_CASE_CHANGE.findall(value)) > 2
