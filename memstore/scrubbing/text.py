"""Known values in text: as they are, escaped for a URL, JSON, HTML or Python, or in base64."""

import base64
import re
from collections.abc import Iterator, Mapping

_PLAIN = re.compile("[A-Za-z0-9]+")
_PIECE = re.compile(rf"{_PLAIN.pattern}|\\+|.", re.DOTALL)
# Of an escape. The value's own backslashes may have taken it already.
_BACKSLASH = r"\\{0,2}(?<=\\)"
_ESCAPES = {"\n": rf"{_BACKSLASH}n|\r\n", "\r": f"{_BACKSLASH}r", "\t": f"{_BACKSLASH}t", " ": r"\+"}
_BASE64_CHAR = "[A-Za-z0-9+/_-]"
_BASE64_SIGNS = {"+": "(?:[+-]|%2[Bb])", "/": r"(?:\\?/|_|%2[Ff])"}
# Fewer characters of base64 than this would be found in any long run of it.
_SHORTEST_BASE64 = 4
# The most that escaping makes of one character: four bytes, percent-encoded twice.
_LONGEST_ESCAPE = 20
_SHORTEST_LINE = 12
# After a full line of base64, the word goes on.
_FULL_LINE = f"{_BASE64_CHAR}{{60}}"
_LAST_WORD = re.compile(rf"(?<!\S)(?:\S|(?<={_FULL_LINE})(?:\r\n?|\n))*+\Z")


def _written(value: str) -> str:
    """Encoders differ in which characters they escape, so each character may be in any of its forms."""
    parts = []
    for piece in _PIECE.findall(value):
        if piece.isascii() and piece.isalnum():
            parts.append(piece)
            continue
        char, count = piece[0], len(piece)
        utf8, utf16 = char.encode(errors="surrogatepass"), char.encode("utf-16-be", "surrogatepass").hex()
        coded = [
            "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
            "".join(f"{_BACKSLASH}x{byte:02x}" for byte in utf8),
            "".join(f"{_BACKSLASH}u{utf16[at : at + 4]}" for at in range(0, len(utf16), 4)),
        ]
        spelt = rf"(?i:{'|'.join(coded)})|&#?\w{{2,8}};"
        # JSON inside JSON has three backslashes before a quote. A run of them is taken whole, since the
        # ways to share it out grow exponentially.
        if char == "\\":
            parts.append(rf"(?:(?:{spelt}){{{count}}}|\\{{{count},{4 * count + 3}}}+)")
        else:
            forms = [spelt, rf"\\{{0,3}}{re.escape(char)}", _ESCAPES.get(char)]
            parts.append(f"(?:{'|'.join(filter(None, forms))})")
    return "".join(parts)


def _lines(value: str) -> list[str]:
    """Of a key, say, which a log or YAML prints with something before each line. Its armour is no secret."""
    lines = [line.strip() for line in value.splitlines()]
    return [line for line in lines if lines[1:] and len(line) >= _SHORTEST_LINE and line[:5] != "-----"]


def _base64_cores(value: str) -> Iterator[str]:
    """Inside a longer text, such as `user:password`, a value has three encodings, by where it starts."""
    data = value.encode(errors="surrogatepass")
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + data).decode()
        core = encoded[(8 * shift + 5) // 6 : 8 * (shift + len(data)) // 6]
        if len(core) >= _SHORTEST_BASE64:
            yield core


def _in_base64(core: str) -> str:
    """With the character on either side, which holds a few of the value's bits. Lines may be wrapped."""
    inner = r"(?:\r?\n)?".join(_BASE64_SIGNS.get(char, char) for char in core)
    return f"{_BASE64_CHAR}?{inner}{_BASE64_CHAR}?(?:=|%3[Dd]){{0,2}}"


class Scrubber:
    """`values` maps each ref to its value."""

    def __init__(self, values: Mapping[str, str]) -> None:
        # Many a tool trims what it is given.
        values = {ref: value.strip() or value for ref, value in values.items()}
        # The longest first, since one value may be a part of another.
        parts = [(ref, part) for ref, value in values.items() for part in (value, *_lines(value))]
        parts.sort(key=lambda pair: -len(pair[1]))
        self._refs = [ref for ref, _ in parts]
        forms = (
            [_written(part), *map(_in_base64, _base64_cores(part) if part == values[ref] else ())]
            for ref, part in parts
        )
        self._pattern = re.compile("|".join(f"({'|'.join(ways)})" for ways in forms) or "(?!)")
        self._longest = _LONGEST_ESCAPE * (max(map(len, values.values()), default=0) + 2)
        # How a form starts that can have white space inside it.
        self._openers = [
            core[:_SHORTEST_BASE64] for value in values.values() for core in _base64_cores(value)
        ]
        first_words = (value.split()[0] for _, value in parts if len(value.split()) > 1)
        self._openers += [max(_PLAIN.findall(word), key=len, default="") for word in first_words]

    def __repr__(self) -> str:
        return f"Scrubber({list(dict.fromkeys(self._refs))})"

    def holds(self, text: str) -> bool:
        return self._pattern.search(text) is not None

    def scrub(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._refs[(match.lastindex or 1) - 1], text)

    def split(self, text: str) -> tuple[str, str]:
        """For a stream: what is safe to pass on, scrubbed, and an end that may yet become a value."""
        window = max(len(text) - self._longest, 0)
        cut = min([len(text), *(at for opener in self._openers if (at := text.find(opener, window)) >= 0)])
        word = _LAST_WORD.search(text[window:cut])
        cut = window + (word.start() if word else 0)
        for match in self._pattern.finditer(text):
            if match.start() < cut < match.end():
                cut = match.start()
        return self.scrub(text[:cut]), text[cut:]
