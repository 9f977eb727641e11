"""Tokens that their vendor's format gives away. The formats are in data/vendors.toml.

One pass finds every prefix, and a format's regex is compiled and tried only where its prefix stands, so the
number of formats costs nothing. The file is not even read until a text holds a word as long as a token.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from ahocorasick_rs import AhoCorasick, Implementation

from memstore.detect.keywords import is_common_word, read_data
from memstore.values.normalise import Normalised, Span

CONFIDENCE = 0.99

_LONGEST_LEAD = 80
_SHORTEST_TOKEN = b"x" * 16
_X_FOR_VISIBLE = bytes(ord("x") if 32 < byte < 127 else 32 for byte in range(256))
# A word starts after punctuation, an escape such as `\n` or `%20`, or what is left of a colour code.
_STARTS_WORD = re.compile(
    r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9a-fA-F]{4})|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)"
)
_STAND_IN = re.compile(r"(?i)x{8}|(?<![a-z])(?:your|placeholder|redacted)[_-]|[_-]here$")
_WORDS_ONLY = re.compile(r"(?:(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14})(?:[_./-]|$)){3,}+")
_compiled = cache(partial(re.compile, flags=re.ASCII))


@dataclass(frozen=True, kw_only=True, eq=False)
class Format:
    """The file explains the fields."""

    id: str
    lead: str = ""
    prefixes: Sequence[str]
    body: str
    hit: str
    miss: str

    def around(self, view: Normalised, start: int, end: int) -> Span | None:
        """The token whose prefix is at `start:end`."""
        if not (self.lead or _starts_token(view, start, end)):
            return None
        if not (body := _compiled(rf"(?:{self.body})(?<!\.)").match(view.cased, end)):
            return None
        if not self.lead:
            return start, body.end()
        lead = _compiled(rf"(?:{self.lead})\Z").search(view.cased, max(start - _LONGEST_LEAD, 0), start)
        return (lead.start(), body.end()) if lead else None


def _starts_token(view: Normalised, start: int, end: int) -> bool:
    """A short or everyday prefix also occurs inside words and base64, so it must start its word."""
    prefix = view.lower[start:end]
    if len(prefix) > 3 and prefix[-1] in "_-" and not is_common_word(prefix[:-1]):
        return True
    # What normalising took out, such as a colour code, also parts two words.
    return bool(_STARTS_WORD.match(view.cased, start)) or (
        view.original(start - 1, start)[1] < view.original(start, end)[0]
    )


class Vendors:
    def __init__(self) -> None:
        data = read_data("vendors")
        public = "|".join(map(re.escape, data["publishable"]))
        self.publishable = re.compile(rf"\b(?:{public})[\w.-]{{14,}}(?<!\.)")
        self.formats = {name: Format(id=name, **fields) for name, fields in data["formats"].items()}
        prefixes = [(prefix, form) for form in self.formats.values() for prefix in form.prefixes]
        # Where two formats fit, the one with the longer prefix names the finding.
        self._prefixes = sorted(prefixes, key=lambda pair: -len(pair[0]))
        needles = [prefix for prefix, _ in self._prefixes]
        self._automaton = AhoCorasick(needles, implementation=Implementation.ContiguousNFA)

    def find(self, view: Normalised) -> Iterator[tuple[str, Span]]:
        places = self._automaton.find_matches_as_indexes(view.cased, overlapping=True)
        reached: dict[Format, int] = {}  # no format reads a character twice
        for start, index, end in sorted((start, index, end) for index, start, end in places):
            form = self._prefixes[index][1]
            if start >= reached.get(form, 0) and (span := form.around(view, start, end)):
                reached[form] = span[1]
                token = view.cased[slice(*span)]
                # Not a stand-in from documentation, nor a name such as `sk-learn-style-estimators`.
                if not (_STAND_IN.search(token) or _WORDS_ONLY.fullmatch(token)):
                    yield form.id, span


vendors = cache(Vendors)


def _has_long_word(view: Normalised) -> bool:
    return _SHORTEST_TOKEN in view.cased.encode().translate(_X_FOR_VISIBLE)


def find_tokens(view: Normalised) -> list[tuple[str, Span]]:
    """The detector and the span of each token."""
    return list(vendors().find(view)) if _has_long_word(view) else []


def find_publishable(view: Normalised) -> list[Span]:
    """Keys that are made to be public."""
    return [key.span() for key in vendors().publishable.finditer(view.cased)] if _has_long_word(view) else []
