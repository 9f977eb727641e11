"""Search what is not memory for hidden text, and for credentials that are nearly always real.

`in_chat` is for what an agent read and wrote, where a value after a label such as "password" counts too. Each
search yields a passage of the words around what it finds. The gate then judges that, under the user's rules.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from memstore.detect.hidden import find_hidden
from memstore.detect.keywords import Keywords
from memstore.detect.pattern import PATTERNS
from memstore.detect.scanner import locate
from memstore.detect.shapes import is_chain, is_identifier, is_mixed, is_name, is_random, is_scrambled
from memstore.detect.vendors import find_tokens, vendors
from memstore.sources.entries import Entry, Location, NotMemory, Passage
from memstore.sources.fields import leaves, unwrap_json
from memstore.sources.offsets import Lines, Region
from memstore.values.normalise import Normalised, Span
from memstore.values.spans import overlapping

# Manuals are full of these, and they seldom open anything.
_NEVER_SURE = ("signed-url", "password-hash", "strong-password")
_KEY_BLOCKS = ("private-key", "putty-key")
_PRECISE = (*_KEY_BLOCKS, "webhook-url", "url-password")  # and the vendors' formats
_KEYWORDS = Keywords({PATTERNS[name]: PATTERNS[name].keywords for name in _PRECISE})
_ISSUED = (*_KEY_BLOCKS, "webhook-url", "random-key")

_PIECE_CHARS, _OVERLAP = 1 << 18, 8_000
_LONGEST_TOKEN = 2000
_BEFORE, _AFTER = 100, 40
_LABEL_REACH = 1000
_RIGHT_AFTER = 0.85  # a detector's confidence
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")
_BREAK = re.compile(r"[\s,;]")
_MADE_UP = re.compile(r"(?i)example|sample|fake|dummy|mock|(?<!k_)test|123456|abcdef|qwerty|([^a\W])\1{5}")
_CASE_CHANGE = re.compile(r"[a-z][A-Z](?![a-z]{2})")
_PRINTABLE = bytes(byte if 32 <= byte < 127 else 10 for byte in range(256))
_URL_SAFE = re.compile(r"[\w-]{20}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*")
_NO_VALUE = re.compile(
    r"""(?x) (?i: example | abcdefghij ) | ^ [\d,.]+ m?s $ | ^ \D{,3} $  # a sample, a duration, a scrap
    | [a-z_]{3} [(\[] (?! [^(]* [)\]] ) | [)\]]\( [a-z]{3} | \{ [a-z_]{3} | :!\d  # a cut call, a link, code
    | ^ \W+ [a-z]\w+ \. \D\D  # an attribute"""
)
_OPENS_NOTHING = re.compile(r"(?i)(?:(?:request|lock|change|idempotency|publickey).?token|\d:secret)\W+$")
# Code assigns names and samples to its labels. Prose and `DB_PASSWORD=` mean what they say.
_ASSIGNS = re.compile(r"""[a-z]["'\]]* ?[:=] ?["']?$""")
_SAMPLE = re.compile(r"(?:[a-z]+[_-])?(?:sample|fake|dummy|mock|test)(?:pass|pw|key|token|[\d_-]|$)[^A-Z!#]*")
# Images, sealed reasoning, and the keys that Cursor makes for each conversation.
_ENCODED = re.compile(r"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/]+=*")
_SEALED_KEYS = ("signature", "Signature", "EncryptionKey")
_HEX_JSON = re.compile(r"7b22(?:[0-9a-f]{2})++")  # as in some of Cursor's cells
_SHORTEST_IMAGE = 10_000


def instead(reason: str, found: Iterable[Entry]) -> Iterator[Entry]:
    """What a search finds in a file that is not read as memory, for this reason."""
    return chain([NotMemory(reason, searched=True)], found)


def in_lines(lines: Iterable[str], first_line: int = 1, *, in_chat: bool = False) -> Iterator[Passage]:
    for batch in _batches(lines):
        block = Lines("".join(batch), first_line)
        for start, words in _around_findings(block.text, in_chat):
            yield Passage(Location.of(Region(block, start, start + len(words))), words)
        first_line += len(batch)


def in_value(value: Any, location: Location, *, in_chat: bool = False, judged: str = "") -> Iterator[Passage]:
    """The lines of `judged` have gone to the gate as a memory, and are not found a second time."""
    known, lines = set(judged.split("\n")), []
    for key, text in _strings(value):
        if judged:
            text = "\n".join(line for line in text.split("\n") if line not in known)
        lines.append(f"{key}: {text}" if key and text else text)
    return (Passage(location, words) for _, words in _around_findings("\n".join(lines), in_chat))


def in_bytes(pieces: Iterable[bytes], location: Location, *, in_chat: bool = False) -> Iterator[Passage]:
    """Pickle, MessagePack, Protocol Buffers and SQLite's JSONB all keep their strings as they are."""
    for piece in pieces:
        yield from in_value(piece.translate(_PRINTABLE).decode(), location, in_chat=in_chat)


def _strings(value: Any) -> Iterator[tuple[str, str]]:
    """Each with its key. A tool's arguments and results are often JSON, or JSON Lines, inside a string."""
    for key, leaf in leaves(value):
        text = bytes.fromhex(leaf).decode(errors="replace") if _HEX_JSON.fullmatch(str(leaf)) else str(leaf)
        if text.startswith(("{", "[")):
            whole = unwrap_json(text)
            inner = [*map(unwrap_json, text.strip().split("\n"))] if whole is text else [whole]
            if not any(isinstance(one, str) for one in inner):
                yield from _strings({key: inner})
                continue
        if not ((len(text) > _SHORTEST_IMAGE or key.endswith(_SEALED_KEYS)) and _ENCODED.fullmatch(text)):
            yield key, text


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


def _around_findings(text: str, in_chat: bool) -> Iterator[tuple[int, str]]:
    # In JSON, `\n` would make a token the end of a word. Offsets stay as they are.
    text = _ESCAPE.sub(lambda escape: " " * len(escape[0]), text)
    spans = [_with_neighbours(text, *hidden.span) for hidden in find_hidden(text)]
    for start, end in _credentials(text, in_chat):
        near = _with_neighbours(text, start, end)
        # The gate must see the label too, and that may be on another line, as the head of a column is.
        is_enough = not in_chat or any(_labelled(Normalised(text[slice(*near)])))
        spans.append(near if is_enough else (max(start - _LABEL_REACH, 0), end + _BEFORE))
    return ((start, text[start:end]) for start, end, _ in overlapping(spans, lambda span: span))


def _with_neighbours(text: str, start: int, end: int) -> Span:
    """Whole words of the same line. Half of another value would not be known, and so not withheld."""
    before, after = text[max(start - _BEFORE, 0) : start].rpartition("\n")[2], text[end : end + _AFTER]
    if len(before) == _BEFORE:
        before = before[cut.end() :] if (cut := _BREAK.search(before)) else before.rpartition('"')[2]
    after = after.partition("\n")[0]
    if len(after) == _AFTER:
        cuts = [cut.start() for cut in _BREAK.finditer(after)]
        after = after[: cuts[-1]] if cuts else after.partition('"')[0]
    return start - len(before), end + len(after)


def _credentials(text: str, in_chat: bool) -> Iterator[Span]:
    for offset in range(0, len(text), _PIECE_CHARS):
        piece = text[offset : offset + _PIECE_CHARS + _OVERLAP]
        # A label may be in any language. A token is ASCII, and ASCII needs no normalising.
        view = Normalised(piece if in_chat else piece.encode("ascii", "replace").decode())
        for span in _labelled(view) if in_chat else _tokens(view):
            start, end = view.original(*span)
            yield offset + start, offset + end


def _tokens(view: Normalised) -> Iterator[Span]:
    precise = [(pattern.id, span) for pattern in _KEYWORDS.find(view) for span, _ in pattern.find(view)]
    return (span for name, span in find_tokens(view) + precise if _looks_issued(name, view.cased, *span))


def _labelled(view: Normalised) -> Iterator[Span]:
    """Tokens too. People choose passwords, so one need not look random, as a token or a key must."""
    for span, detector, sensitivity, confidence in locate(view, for_secrets=True):
        if sensitivity != "credential" or detector in _NEVER_SURE:
            continue
        value, before = view.cased[slice(*span)], view.cased[max(span[0] - 24, 0) : span[0]]
        if detector in _ISSUED or detector in vendors().formats:
            # Agents' records are full of hashes and ids that are called a key. A variable is in capitals.
            is_id = detector == "random-key" and is_identifier(value) and "KEY" not in before[-8:]
            if not is_id and _looks_issued(detector, view.cased, *span):
                yield span
        elif not (_NO_VALUE.search(value) or _OPENS_NOTHING.search(before)):
            is_odd = is_scrambled(value) or is_chain(value) or (is_mixed(value) and not is_name(value))
            is_made_up = _SAMPLE.fullmatch(value) or (detector == "secret-key" and not is_odd)
            is_near_enough = confidence >= _RIGHT_AFTER or (is_odd and not re.search(r"\D\.[a-z_]", value))
            if is_near_enough and not (is_made_up and _ASSIGNS.search(before)):
                yield span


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
