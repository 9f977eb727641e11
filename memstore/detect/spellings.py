"""Find a known value also where it is spaced, punctuated or URL-encoded in another way."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from urllib.parse import quote, quote_plus

from memstore.detect.normalise import Normalised, fold
from memstore.detect.values import find_values

# Put between texts that are searched as one: no match runs across it.
BARRIER = "\n\ufffd\n"

_RUN = re.compile(r"%[0-9a-f]{2}|([^\W_]+|\ufffd)")
# Words stay as they are written: without their spaces they would turn up inside other words.
_IDENTIFIER = re.compile(r"[\d@]")
_SHORTEST_BARE, _LONGEST_VALUE = 6, 200


def find_spellings(text: str, values: Sequence[str]) -> list[tuple[int, int, int]]:
    """As `find_values`, and `536221847` for `536-22-1847`, or a phone number without its country code."""
    short = [(index, value) for index, value in enumerate(values) if len(value) <= _LONGEST_VALUE]
    written = list(enumerate(values))
    if "%" in text or "+" in text:
        written += [
            (i, form) for i, value in short for form in {quote(value, ""), quote_plus(value)} - {value}
        ]
    found = [(start, end, written[at][0]) for start, end, at in find_values(text, [v for _, v in written])]
    bare = [
        (index, form) for index, value in short if _IDENTIFIER.search(value) for form in _bare_forms(value)
    ]
    if bare:
        found += [(start, end, bare[at][0]) for start, end, at in _find_bare(text, [v for _, v in bare])]
    return sorted(_outermost(found))


def _bare_forms(value: str) -> set[str]:
    bare = "".join(_RUN.findall(fold(value)))
    forms = {bare}
    if bare.isdecimal() and value.lstrip("( ").startswith(("+", "0")):
        forms.add(_national_number(value, bare))
    return {form for form in forms if len(form) >= _SHORTEST_BARE}


def _national_number(value: str, digits: str) -> str:
    import phonenumbers

    if "+" in value or digits.startswith("00"):
        with suppress(phonenumbers.NumberParseException):
            return str(phonenumbers.parse("+" + digits.lstrip("0")).national_number)
    return digits.removeprefix("0")


def _find_bare(text: str, needles: list[str]) -> Iterator[tuple[int, int, int]]:
    """Matches in the text's letters and digits alone, with their places in the text itself."""
    view = Normalised(text)
    runs = [run for run in _RUN.finditer(view.lower) if run[1]]
    offsets = [0, *accumulate(len(run[1]) for run in runs)]
    for start, end, index in find_values("".join(run[1] for run in runs), needles):
        first, last = bisect_right(offsets, start) - 1, bisect_right(offsets, end - 1) - 1
        # The shortest could be part of any long number.
        if end - start > _SHORTEST_BARE or (start, end) == (offsets[first], offsets[last + 1]):
            place = runs[first].start() + start - offsets[first], runs[last].start() + end - offsets[last]
            yield *view.original(*place), index


def _outermost(matches: list[tuple[int, int, int]]) -> Iterator[tuple[int, int, int]]:
    reach: dict[int, int] = {}
    for start, end, index in sorted(matches, key=lambda match: (match[0], -match[1])):
        if end > reach.get(index, 0):
            reach[index] = end
            yield start, end, index
