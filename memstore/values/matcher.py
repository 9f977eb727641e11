"""Find known values in a text, however they are spelt, in time that is linear in the size of both.

The text is decoded into a few views (see `views`), and each view is searched in up to four forms: its
`bytes`; `folded` to one case and spelling; `unspaced`; and `bare`, with only its letters and digits. A needle
is a value in one of those forms, and one Aho-Corasick pass finds all the needles of a form.

A large text with several kinds of escape would have dozens of views. So it is first searched roughly, for the
last few letters of each value, and then in full only around those places.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import accumulate
from typing import Literal

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from memstore.values import views
from memstore.values.normalise import Normalised, fold
from memstore.values.spans import overlapping
from memstore.values.views import BARRIER, LONGEST_ESCAPE, Decoder, View, without

_Form = Literal["bytes", "folded", "unspaced", "bare"]

# What two of the forms leave out. A URL has `+` for a space.
_LEFT_OUT = {"unspaced": re.compile(r"[\s+]+"), "bare": re.compile(rf"(?:[^\w{BARRIER}]|_)+")}
_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
_DIGIT, _UNUSUAL = re.compile(r"\d"), re.compile(r"[^\t\n\r -~]")
# A shorter match may be chance: _TINY in base64 or hex, _SHORT inside a word, _LONG across several words.
_TINY, _SHORT, _LONG = 4, 6, 12
_SHORT_TEXT, _LARGE_TEXT = 2_000, 20_000
_MOST_MATCHES = 1_000_000
_ascii_decoder = cache(Decoder)


class Matcher:
    """Finds values regardless of case, width, accents, invisible characters, spacing and punctuation.

    By default a value of under six characters counts only as a whole word, or a PIN would be found in every
    longer number. With `anywhere` it also counts inside a word, as it must where a model chose the text.
    """

    def __init__(self, values: Sequence[str], *, anywhere: bool = False) -> None:
        self._values = values
        # By form, and by whether a match may lie inside a word.
        self._needles: dict[tuple[_Form, bool], _Needles] = defaultdict(_Needles)
        shortest = 2 * _LONG
        for index, value in enumerate(values):
            for form, needle, inside_words in _needles(value, anywhere):
                if needle:
                    self._needles[form, inside_words].add(needle, index)
                    shortest = min(shortest, len(needle))
        letters = "".join(set(_UNUSUAL.findall("".join(values))))
        letters += letters.upper() + letters.lower()
        self._decoder = (Decoder if letters else _ascii_decoder)(letters, max(shortest, _TINY))

    def find(self, text: str) -> list[tuple[int, int, int]]:
        """(start, end, index into the values) of each occurrence, in order. They may overlap."""
        if len(text) < _LARGE_TEXT or views.kinds_of_escape(text) < 2 or self._clues is None:
            return self._find(text)
        return [
            (first + start, first + end, index)
            for first, last, _ in overlapping(self._around(self._clues, text))
            for start, end, index in self._find(text[first:last])
        ]

    @cached_property
    def _clues(self) -> "_Needles | None":
        """The needles of the rough search, or None if some value has too few letters to search by."""
        clues = _Needles()
        for index, value in enumerate(self._values):
            for clue in _endings(value):
                clues.add(clue, index)
        return clues if min(map(len, clues.owners), default=0) >= _TINY - 1 else None

    def _around(self, clues: "_Needles", text: str) -> Iterator[tuple[int, int]]:
        """The parts of the text that are near enough to a clue to hold its value."""
        for decoded in self._decoder.views(text, rough=True):
            view = _bare(decoded)
            for start, end, indexes in clues.find(view.data):
                reach = LONGEST_ESCAPE * (max(len(self._values[index]) for index in indexes) + 2)
                start, end = view.original(start, end)
                yield max(start - reach, 0), end + reach

    def _find(self, text: str) -> list[tuple[int, int, int]]:
        found: set[tuple[int, int, int]] = set()
        for needles, inside_words, view, words in self._searches(text):
            for start, end, indexes in needles.find(view.data, may_skip=inside_words):
                is_chance = view.is_guess and end - start < _TINY
                if not is_chance and (inside_words or _is_whole(view, words, start, end)):
                    span = view.original(start, end)
                    found.update((*span, index) for index in indexes)
        # Several forms find the same occurrence, some without its outer punctuation. Keep the widest.
        reach: dict[int, int] = {}
        outermost = []
        for start, end, index in sorted(found, key=lambda match: (match[0], -match[1])):
            if end > reach.get(index, 0):
                reach[index] = end
                outermost.append((start, end, index))
        return sorted(outermost)

    def find_in(self, texts: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
        """As `find`, for many texts in one pass. Each result starts with the index of its text."""
        starts = [0, *accumulate(len(text) + len(BARRIER) for text in texts)]
        for start, end, index in self.find(BARRIER.join(texts)):
            at = bisect_right(starts, start) - 1
            if (start := start - starts[at]) < (end := min(end - starts[at], len(texts[at]))):
                yield at, start, end, index

    def unfinished(self, text: str) -> int:
        """For a stream: where a value may have begun that the text breaks off. If nowhere, its length."""
        first = len(text)
        for needles, _, view, words in self._searches(text):
            data = view.data
            for needle in () if view.is_guess else needles.owners:
                at = max(len(data) - len(needle), -1)
                while (at := data.find(needle[0], at + 1)) >= 0:
                    if not (needle.startswith(data[at : at + _LONG]) and needle.startswith(data[at:])):
                        continue
                    # Any line may end in a value's first letter or two. That must not delay a finished line.
                    start = view.original(at, len(data))[0]
                    is_likely = view is words or len(data) - at >= _TINY
                    if is_likely or _is_whole(view, words, at, len(data)) or "\n" not in text[start:]:
                        first = min(first, start)
                        break
        return first

    def _searches(self, text: str) -> Iterator[tuple["_Needles", bool, View, View]]:
        """Yield needles, whether they count inside words, a view in their form, and that view with spaces."""
        for decoded in self._decoder.views(text) if self._needles else ():
            folded = _Folded(decoded)
            for (form, inside_words), needles in self._needles.items():
                words = View(decoded.data.decode("latin-1"), decoded) if form == "bytes" else folded
                view = without(folded, _LEFT_OUT[form]) if form in _LEFT_OUT else words
                yield needles, inside_words, view, words


class _Folded(View):
    def __init__(self, decoded: View) -> None:
        text = (source := views.as_text(decoded)).data
        # A byte that is not UTF-8 is most likely Latin-1.
        self._normalised = Normalised(text if text.isascii() else text.translate(_LATIN_1))
        super().__init__(self._normalised.lower, source)

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        return self._normalised.original(start, end)


class _Needles:
    def __init__(self) -> None:
        # For each needle, the indexes of the values that it is a form of, as an ordered set.
        self.owners: dict[str, dict[int, None]] = {}
        self._automata: dict[bool, AhoCorasick] = {}

    def add(self, needle: str, index: int) -> None:
        self.owners.setdefault(needle, {})[index] = None

    def find(self, text: str, *, may_skip: bool = False) -> Iterator[tuple[int, int, list[int]]]:
        """Yield each match with its owners. `may_skip` drops overlapping ones if there could be millions."""
        # At most one needle of each length ends at one position.
        at_worst = len(text) * len(set(map(len, self.owners))) * max(map(len, self.owners.values()))
        # In a short text, or one with no match, a few plain searches cost less than building an automaton.
        if len(self.owners) <= 8 and (at_worst < _SHORT_TEXT or not any(map(text.__contains__, self.owners))):
            for needle, indexes in self.owners.items():
                at = -1
                while (at := text.find(needle, at + 1)) >= 0:
                    yield at, at + len(needle), list(indexes)
            return
        every = at_worst <= _MOST_MATCHES or not may_skip
        if every not in self._automata:
            kind = MatchKind.Standard if every else MatchKind.LeftmostLongest
            self._automata[every] = AhoCorasick(
                list(self.owners), kind, store_patterns=False, implementation=Implementation.NoncontiguousNFA
            )
        for _, start, end in self._automata[every].find_matches_as_indexes(text, overlapping=every):
            yield start, end, list(self.owners[text[start:end]])[: None if every else 1]


def _needles(value: str, anywhere: bool) -> Iterator[tuple[_Form, str, bool]]:
    """Yield (form, the value in that form, whether it is distinctive enough to count inside a word)."""
    is_plain = not _UNUSUAL.search(value)
    if anywhere and not is_plain:  # folding drops some characters, and joins others to what follows them
        yield "bytes", value.encode(errors="replace").decode("latin-1"), True
    # The capitals of `ß` and of a Cyrillic letter fold to other letters than they do.
    for folded in dict.fromkeys(map(fold, [value] if is_plain else [value, value.upper(), value.lower()])):
        yield "folded", folded, anywhere or len(folded) >= _SHORT
        unspaced, bare = (pattern.sub("", folded) for pattern in _LEFT_OUT.values())
        if len(folded.split()) > 1:
            yield "unspaced", unspaced, len(unspaced) >= (_SHORT if anywhere else _LONG)
        # In prose, the password `Welcome!` must not match every "welcome".
        if len(bare) >= _SHORT and (anywhere or not (bare.isalpha() and bare in folded)):
            for needle in {bare, _national_number(folded, bare)}:
                is_rare = len(needle) >= _LONG or (len(needle) > _SHORT and bool(_DIGIT.search(needle)))
                if len(needle) >= _SHORT:
                    yield "bare", needle, is_rare or (anywhere and bare not in folded)


def _bare(decoded: View) -> View:
    return without(_Folded(decoded), _LEFT_OUT["bare"])


def _endings(value: str) -> set[str]:
    """The last letters and digits of a value, in each way that the rough view may show them.

    That view also undoes what merely looks like an escape, in the value or across its edge, as in `pin=4821`.
    """
    value = re.sub(r"[%=][0-9a-fA-F]$", "", value)
    cases = {value, value.upper(), value.lower()}
    texts = {text for case in cases for text in (case, case[1:], f"={case}", f"%{case}", f"\\{case}")}
    plain = (View(text.encode(errors="replace")) for text in texts)
    return {_bare(form).data[-_SHORT:] for view in plain for form in (view, views.unescaped(view))}


def _national_number(value: str, digits: str) -> str:
    """A phone number without its country code or its leading zero. Empty for any other value."""
    if not (digits.isdecimal() and value.lstrip("( ").startswith(("+", "0"))):
        return ""
    if "+" in value or digits.startswith("00"):
        import phonenumbers

        with suppress(phonenumbers.NumberParseException):
            return str(phonenumbers.parse("+" + digits.lstrip("0")).national_number)
    return digits.removeprefix("0")


def _is_whole(view: View, words: View, start: int, end: int) -> bool:
    if view is not words:
        start, end = view.in_source(start, end)
    edges = (words.data[max(at - 1, 0) : at + 1] for at in (start, end))
    # Korean and Japanese put no space after a value, so only ASCII continues a word.
    return not any(len(edge) == 2 and edge.isascii() and edge.isalnum() for edge in edges)
