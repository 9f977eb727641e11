"""Put refs in the place of known values, in a text or a stream that a tool or a program gives back."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from memstore.model.classes import marker
from memstore.values.matcher import Matcher
from memstore.values.spans import overlapping, replaced
from memstore.values.views import LONGEST_ESCAPE

_SHORTEST_LINE, _REMEMBERED = 12, 16
# A stream holds back its last word, and in some encodings a word goes on past white space.
_WORD = re.compile(
    r"""(?: (?: \0 | x00 ) [^\n]*                                # UTF-16
        | (?<= .{70} [^=] = ) \r?\n [^\n=]*                      # a line of an e-mail that is continued
        | \S
        | (?<= [\w+/-]{60} ) [\r\n]+ [ ]*                        # a full line of base64
        | (?: (?<= \bHH ) | (?<= 0xHH, ) ) [ ] | (?<= [ ]HH[ ]HH ) \s+  # bytes in hex
    )++""".replace("H", "[0-9a-fA-F]"),
    re.VERBOSE,
)


def _lines(value: str) -> list[str]:
    """Of a key, say, which a log or YAML prints with something before each line. Its armour is no secret."""
    lines = [line.strip() for line in value.splitlines()]
    several = len(lines) > 1
    return [line for line in lines if several and len(line) >= _SHORTEST_LINE and line[:5] != "-----"]


class Scrubber:
    """`values` maps each ref to its value. `secrets` have no ref, and leave a marker."""

    def __init__(self, values: Mapping[str, str], secrets: Iterable[str] = ()) -> None:
        # Many a tool trims what it is given.
        parts = [
            (ref, part) for ref, text in values.items() for part in (text.strip() or text, *_lines(text))
        ]
        parts += [(marker("credential"), secret) for secret in secrets]
        self._refs, self._parts = [ref for ref, _ in parts], [part for _, part in parts]
        self.matcher = Matcher(self._parts, anywhere=True)
        self._longest = LONGEST_ESCAPE * max(
            (len(p.encode(errors="replace")) + 2 for _, p in parts), default=0
        )

    def __repr__(self) -> str:
        return f"Scrubber({list(dict.fromkeys(self._refs))})"

    def holds(self, text: str) -> bool:
        return bool(self.matcher.find(text))

    def scrub(self, text: str) -> str:
        return replaced(text, self._edits(text))

    def stream(self, chunks: Iterable[str]) -> Iterator[str]:
        """For each chunk, what is now safe to pass on, scrubbed; and then the rest."""
        # The end of what was passed on is searched again, since a value may have begun there after all.
        passed = held = ""
        for chunk in chain(chunks, [None]):
            text = passed + held + (chunk or "")
            edits = [(max(a, len(passed)), b, ref) for a, b, ref in self._edits(text) if b > len(passed)]
            cut = len(text) if chunk is None else max(self._settled(text), len(passed))
            cut = min([cut, *(start for start, end, _ in edits if end > cut)])
            edits = [edit for edit in edits if edit[0] < cut]
            yield replaced(text[:cut], edits)[len(passed) :]
            unchanged = text[edits[-1][1] if edits else 0 : cut]
            passed, held = re.sub(r"(\s)\s+", r"\1", unchanged)[-_REMEMBERED:], text[cut:]

    def _settled(self, text: str) -> int:
        """Where the end of the text starts that may yet become a value."""
        cut = window = max(len(text) - self._longest, 0)
        for word in _WORD.finditer(text, window):
            cut = word.start()
            if word.end() == len(text):
                break
        else:
            cut = len(text)
        return window + self.matcher.unfinished(text[window:cut])

    def _edits(self, text: str) -> list[tuple[int, int, str]]:
        edits = []
        for start, end, found in overlapping(self.matcher.find(text), lambda match: match[:2]):
            # One value may be a part of another, or differ from it only in case.
            best = max(found, key=lambda m: (m[1] - m[0], text[m[0] : m[1]] == self._parts[m[2]]))
            ref, written = self._refs[best[2]], text[start:end]
            if "\0" in written.strip("\0"):  # UTF-16 stays UTF-16
                ref = written.replace(written.strip("\0"), "\0".join(ref))
            edits.append((start, end, ref))
        return edits
