"""The word lists in data/, and one pass over a text that finds every listed word."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cache
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation

from memstore.values.normalise import Normalised, Span, fold

Group = TypeVar("Group", bound=Hashable)

_PLAIN_ENTRY = re.compile(r"[a-z](?:[a-zß '-]*[a-z])?")
_CYRILLIC = re.compile("[\u0400-\u045f]")
_HUMP = re.compile(r"[A-Z](?<=[a-z].)")  # the rarer letter first, for speed
_SPACE_FOR_NON_LETTERS = bytes(byte if chr(byte).islower() and byte < 128 else 32 for byte in range(256))
_DATA = Path(__file__).with_name("data")


def read_data(name: str) -> dict[str, Any]:
    return tomllib.loads((_DATA / f"{name}.toml").read_text("utf-8"))


WORDS: dict[str, str] = read_data("words")


class Cue(Enum):
    """A kind of cue word. The value of one that can find a secret is the name of its detector."""

    PASSWORD = "password"  # followed by anything, even a plain word
    PHRASE = "passphrase"  # followed by several words
    KEY = "secret-key"  # followed by anything but a word or a name
    TOKEN = "token"  # a KEY in one of its senses, so its value must be mixed. Reported as a KEY
    ANY_KEY = "random-key"  # too common a word to trust, except before something random
    LOGIN = "login"  # near something that looks like a password
    CODE = "access-code"  # followed by digits
    ANY_CODE = "any-code"  # a CODE, if a LOCK is near
    LOCK = "lock"
    MNEMONIC = "mnemonic"  # followed by the twelve or more words of a wallet
    WALLET = "wallet"  # a hint of them
    HARMLESS = "harmless"  # cancels the cue that it ends with

    __hash__ = object.__hash__  # Enum's own is written in Python, and every scan looks cues up

    @property
    def words(self) -> str:
        return WORDS[self.name.lower()]


def listed(words: str) -> list[str]:
    """The entries of a comma-separated list."""
    return [entry for part in words.split(",") if (entry := " ".join(part.split()))]


def either(name: str) -> str:
    """A regex for any entry of the named list."""
    return f"(?:{'|'.join(map(re.escape, listed(fold(WORDS[name]))))})"


@cache
def word_set(name: str) -> frozenset[str]:
    return frozenset(listed(fold(WORDS[name])))


def is_common_word(value: str) -> bool:
    """Whether it is one everyday word, such as `welcome` or `postgres`.

    Where a password is one, its other occurrences are chance, and withholding them would show what it is.
    """
    is_word = value.isalpha() and (value.islower() or value.istitle())
    return is_word and fold(value) in vocabulary("common_words")


@cache
def vocabulary(name: str) -> frozenset[str]:
    """The words of a text file in data/. `training.common_words` writes the common ones."""
    return frozenset(re.sub("#.*", "", (_DATA / f"{name}.txt").read_text("ascii")).split())


class Keywords(Generic[Group]):
    """Groups of words and phrases, each given as one comma-separated string.

    An entry matches whole words, unless `*` leaves an end open. Digits, underscores and a change to a
    capital end a word, so `password` is found in `DB_PASSWORD` and `dbPassword`. Entries in scripts
    other than Latin and Cyrillic match anywhere.
    """

    def __init__(self, groups: Mapping[Group, str]) -> None:
        # Words are sought in a copy of the text that has a space for everything but letters. With spaces
        # around the entries too, the automaton checks word boundaries itself.
        words: dict[bytes, list[tuple[Group, int, int]]] = {}
        others: dict[str, list[tuple[Group, bool, bool]]] = {}
        for group, entries in groups.items():
            for entry in dict.fromkeys(_spellings(entries)):
                bare = entry.strip("*")
                if _PLAIN_ENTRY.fullmatch(bare):
                    before, after = entry[0] != "*", entry[-1] != "*"
                    padded = b" " * before + letters_only(bare) + b" " * after
                    # The searched copy starts with a space of its own, hence the -1.
                    words.setdefault(padded, []).append((group, before - 1, -after - 1))
                else:
                    ends_word = _is_letter(entry[-1]) and bool(_CYRILLIC.search(entry))
                    others.setdefault(bare, []).append((group, _is_letter(entry[0]), ends_word))
        self._word_uses, self._other_uses = list(words.values()), list(others.values())
        self._words = BytesAhoCorasick(list(words), implementation=Implementation.ContiguousNFA)
        self._others = AhoCorasick(list(others), implementation=Implementation.ContiguousNFA)

    def find(self, view: Normalised) -> dict[Group, list[Span]]:
        """The spans of each group that occurs, in order of their ends."""
        text = view.lower
        letters = b" %b " % letters_only(text)
        hits = self._word_hits(letters)
        if _HUMP.search(view.cased):
            humps = [match.start() for match in _HUMP.finditer(view.cased)]
            # Search again with a space at each hump, and take those spaces off the offsets.
            split = b" ".join(letters[a + 1 : b + 1] for a, b in pairwise([-1, *humps, len(letters)]))
            added = [hump + count for count, hump in enumerate(humps)]
            hits += [
                (end - bisect_left(added, end), start - bisect_left(added, start), group)
                for end, start, group in self._word_hits(split)
            ]
        for index, start, end in self._others.find_matches_as_indexes(text, overlapping=True):
            hits += [
                (end, start, group)
                for group, starts_word, ends_word in self._other_uses[index]
                if not (starts_word and start and _is_letter(text[start - 1]))
                if not (ends_word and _is_letter(text[end : end + 1]))
            ]
        found: dict[Group, list[Span]] = {}
        if not hits:
            return found
        for end, start, group in sorted(dict.fromkeys(hits), key=itemgetter(0)):
            found.setdefault(group, []).append((start, end))
        return found

    def _word_hits(self, letters: bytes) -> list[tuple[int, int, Group]]:
        return [
            (end + to_end, start + to_start, group)
            for index, start, end in self._words.find_matches_as_indexes(letters, overlapping=True)
            for group, to_start, to_end in self._word_uses[index]
        ]


def _spellings(entries: str) -> Iterator[str]:
    """Some Cyrillic capitals have a Latin look-alike that their small letters lack, and so fold otherwise."""
    yield from listed(fold(entries))
    for entry in filter(_CYRILLIC.search, listed(entries)):
        yield from (fold(entry.capitalize()), fold(entry.upper()))


def _is_letter(char: str) -> bool:
    return "a" <= char <= "z" or "\u0430" <= char <= "\u045f"


def letters_only(lower: str) -> bytes:
    """One byte for each character."""
    return lower.encode("ascii", "replace").translate(_SPACE_FOR_NON_LETTERS)


def near(spans: Sequence[Span], start: int, end: int, before: int, after: int) -> bool:
    """Whether one of the spans, sorted by end, ends within reach before or after `start:end`."""
    index = bisect_left(spans, start - before, key=lambda span: span[1])
    return index < len(spans) and spans[index][0] <= end + after
