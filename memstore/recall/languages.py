"""Which languages read a word, and the stems that they give it.

A note is too short to tell its language by, and may mix several. So a word is read by every language of
the store that is written in the word's script, and two words match if they have any stem in common.
"""

import re
import threading
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import Stemmer

from memstore.errors import InvalidInput
from memstore.recall.english import BASE_FORMS, NAMES, STOP_WORDS
from memstore.recall.folding import lowered, plain

# The codes that a store was given, as `check_languages` returns them.
Languages = tuple[str, ...]

_LATIN = "LATIN"
# Fewer letters than this are common to too many words.
_SHORTEST_GUESS = 3


class _Stemmers(threading.local):
    """A stemmer is not safe across threads, and a lock that is held during a fork is held for ever."""

    def __init__(self) -> None:
        self._loaded: dict[str, Stemmer.Stemmer] = {}

    def stem(self, algorithm: str, word: str) -> str:
        if algorithm not in self._loaded:
            self._loaded[algorithm] = Stemmer.Stemmer(algorithm, 0)
        return str(self._loaded[algorithm].stemWord(word))


_stemmers = _Stemmers()


@dataclass(frozen=True, slots=True)
class _Language:
    stemmer: str | None
    stop_words: frozenset[str]
    respellings: list[tuple[str, str]]

    def stem(self, word: str) -> str:
        # Some stemmers leave nothing of a word that is spelt like an ending.
        return (self.stemmer and _stemmers.stem(self.stemmer, word)) or word

    def stems(self, word: str) -> set[str]:
        bare = plain(word)
        respelt = {re.sub(pattern, replacement, bare) for pattern, replacement in self.respellings}
        stems = {self.stem(spelling) for spelling in {word, bare, *respelt}}
        # A stemmer may take the end of a bare noun for an ending: ödemeler gives ödeme, and ödeme gives öde.
        again = {shorter for shorter in map(self.stem, stems) if len(shorter) >= _SHORTEST_GUESS}
        return set(map(plain, stems | again))


@cache
def _table() -> dict[str, dict[str, Any]]:
    import tomllib

    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _stop_form(word: str) -> str:
    """In the Latin script an accent often tells a noun from a stop word: thé, the."""
    return word if _script(word) == _LATIN else plain(word)


@cache
def _language(code: str) -> _Language:
    entry = _table()[code]
    stop_words = map(_stop_form, lowered(entry["stop_words"]).split())
    return _Language(entry.get("stemmer"), frozenset(stop_words), entry.get("respellings", []))


@lru_cache(maxsize=256)
def _readers(script: str, languages: Languages) -> list[_Language]:
    """Those beside English, which reads every word."""
    if script == _LATIN and not languages:
        return []
    return [
        _language(code)
        for code, entry in _table().items()
        if script in entry["scripts"] and (code in languages or entry.get("always"))
    ]


def _script(word: str) -> str:
    """That of the last letter, which is where the ending is."""
    if word.isascii():
        return _LATIN
    letter = next(filter(str.isalpha, reversed(word)), "a")
    return unicodedata.name(letter, "").partition(" ")[0]


def check_languages(languages: object) -> Languages:
    """In order, each once, and without those that every store has: equal settings compare equal."""
    if isinstance(languages, str | bytes) or not isinstance(languages, Iterable):
        raise InvalidInput(f'languages must be a list of codes, such as ["de", "pt"], not {languages!r}')
    codes = set()
    for given in languages:
        # The region of pt-BR or de_CH makes no difference to a stemmer.
        code = re.split("[-_]", given)[0].lower() if isinstance(given, str) else None
        if code == "en":
            continue
        if code not in _table():
            known = ", ".join(sorted(["en", *_table()]))
            raise InvalidInput(f"unknown language {given!r}; the ISO 639-1 codes that are known are {known}")
        if not _table()[code].get("always"):
            codes.add(code)
    return tuple(sorted(codes))


def _is_english_only(word: str, languages: Languages) -> bool:
    return not languages and word.isascii()


def _english_stem(word: str) -> str:
    return _stemmers.stem("english", BASE_FORMS.get(word, word))


def is_stop_word(word: str, languages: Languages) -> bool:
    if word in NAMES or (len(word) > 1 and word.isupper()):  # an acronym: IT, US, WHO
        return False
    if _is_english_only(word, languages):
        return word.lower() in STOP_WORDS
    form = _stop_form(lowered(word))
    readers = _readers(_script(form), languages)
    return form in STOP_WORDS or any(form in reader.stop_words for reader in readers)


def stems(word: str, languages: Languages) -> tuple[str, ...]:
    """All that the word may be a form of. For English alone that is one stem."""
    if _is_english_only(word, languages):
        return (_english_stem(word.lower()),)
    lower = lowered(word)
    script = _script(lower)
    found = {stem for reader in _readers(script, languages) for stem in reader.stems(lower)}
    if script == _LATIN or not found:
        found.add(_english_stem(plain(lower)))
    return tuple(sorted(found))


def surest_stem(word: str) -> str:
    """By the rules of the script's own language, with no guess. No setting changes it."""
    lower = lowered(word)
    for reader in _readers(_script(lower), ()):
        return plain(reader.stem(lower))
    return _stemmers.stem("english", plain(lower))
