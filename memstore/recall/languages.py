"""Which languages read a word, and the stems that they give it.

A note is too short to tell its language by, and may mix several. So a word is read by every language of the
store that is written in the word's script, and two words match if they have any stem in common.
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

from memstore.model.errors import InvalidInput

# The codes that a store was given, as `check_languages` returns them.
Languages = tuple[str, ...]

# Spellings of one word are made equal in two steps. A stemmer needs the letters of its language (й, ä, -ção),
# so `tidy` keeps them, and only `plain` drops their marks.
# Left for `re` to compile when first used: ASCII needs none of them.
_INVISIBLE = "[\u00ad\u034f\u061c\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe00-\ufe0f\ufeff]"
_MARK = (
    "[\u0300-\u036f"  # accents
    "\u055b\u055c\u055e"  # Armenian writes its question mark inside the word
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed"  # Arabic harakat, hamza and tatweel
    "\u093c]"  # Devanagari nukta
)
# Letters that Unicode does not take apart into a base and a mark, each with what is typed in its place.
_VARIANTS = """
    łl øo đd ðd ħh ŧt ıi æae œoe þth ґг
    \u0671\u0627 \u0649\u064a \u06cc\u064a \u06a9\u0643 \u0629\u0647 \u06c1\u0647 \u06d5\u0647
    \u05da\u05db \u05dd\u05de \u05df\u05e0 \u05e3\u05e4 \u05e5\u05e6 \u0901\u0902
"""
_PLAIN_LETTERS = {ord(pair[0]): pair[1:] for pair in _VARIANTS.split()}
# Over the shape of a word: retry|Policy, HTTP|Server, S3|Bucket, and not UR|Ls.
_HUMP = re.compile("(?<=a)(?=A)|(?<=[A0])(?=Aaa)")


def tidy(text: str) -> str:
    """Without what is invisible, and without the marks that are part of no letter: stress, vowel points."""
    if text.isascii():
        return text
    composed = unicodedata.normalize("NFKC", re.sub(_INVISIBLE, "", text))
    return re.sub(_MARK, "", composed).replace("\u02bc", "'")


def lowered(word: str) -> str:
    return tidy(word.casefold())  # İ folds to an i with a second dot


def plain(word: str) -> str:
    """A word in lower case, as somebody would type it who cannot be bothered with marks."""
    if word.isascii():
        return word
    bare = re.sub(_MARK, "", unicodedata.normalize("NFD", word)).translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", re.sub(r"\d", lambda digit: str(int(digit[0])), bare))


def camel_parts(word: str) -> list[str]:
    """The words that a name in camelCase is made of. Any other word is its own only part."""
    if word[1:] == word[1:].lower():
        return [word]
    shape = "".join("A" if letter.isupper() else "a" if letter.islower() else "0" for letter in word)
    cuts = [hump.start() for hump in _HUMP.finditer(shape)]
    return [word[start:end] for start, end in zip([0, *cuts], [*cuts, len(word)], strict=True)]


_LATIN = "LATIN"
# Fewer letters than this are common to too many words.
_SHORTEST_GUESS = 3


# A stemmer is not safe across threads, and a lock that is held during a fork is held for ever.
_stemmers = threading.local()


def _stem(algorithm: str, word: str) -> str:
    loaded = vars(_stemmers)
    if algorithm not in loaded:
        loaded[algorithm] = Stemmer.Stemmer(algorithm, 0)
    return str(loaded[algorithm].stemWord(word))


@dataclass(frozen=True, slots=True)
class _Language:
    stemmer: str | None
    stop_words: frozenset[str]
    respellings: list[tuple[str, str]]

    def stem(self, word: str) -> str:
        # Some stemmers leave nothing of a word that is spelt like an ending.
        return (self.stemmer and _stem(self.stemmer, word)) or word

    def stems(self, word: str) -> set[str]:
        bare = plain(word)
        respelt = {re.sub(pattern, replacement, bare) for pattern, replacement in self.respellings}
        stems = {self.stem(spelling) for spelling in {word, bare, *respelt}}
        # A stemmer may take the end of a bare noun for an ending: ödemeler gives ödeme, and ödeme gives öde.
        again = {shorter for shorter in map(self.stem, stems) if len(shorter) >= _SHORTEST_GUESS}
        return set(map(plain, stems | again))


@cache
def word_lists(name: str) -> dict[str, Any]:
    """A TOML file of this package. A command that neither indexes nor searches reads none."""
    import tomllib

    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


@cache
def english(name: str) -> frozenset[str]:
    return frozenset(word_lists("english")[name].split())


@cache
def base_forms() -> dict[str, str]:
    groups = map(str.split, word_lists("english")["irregular"].split(","))
    return {form: base for base, *forms in groups for form in forms}


def _stop_form(word: str) -> str:
    """In the Latin script an accent often tells a noun from a stop word: thé, the."""
    return word if _script(word) == _LATIN else plain(word)


@cache
def _language(code: str) -> _Language:
    entry = word_lists("languages")[code]
    stop_words = map(_stop_form, lowered(entry["stop_words"]).split())
    return _Language(entry.get("stemmer"), frozenset(stop_words), entry.get("respellings", []))


@lru_cache(maxsize=256)
def _readers(script: str, languages: Languages) -> list[_Language]:
    """Those beside English, which reads every word."""
    if script == _LATIN and not languages:
        return []
    return [
        _language(code)
        for code, entry in word_lists("languages").items()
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
    codes, table = set(), word_lists("languages")
    for given in languages:
        # The region of pt-BR or de_CH makes no difference to a stemmer.
        code = re.split("[-_]", given)[0].lower() if isinstance(given, str) else None
        if code == "en":
            continue
        if code not in table:
            known = ", ".join(sorted(["en", *table]))
            raise InvalidInput(f"unknown language {given!r}; the ISO 639-1 codes that are known are {known}")
        if not table[code].get("always"):
            codes.add(code)
    return tuple(sorted(codes))


def _english_stem(word: str) -> str:
    return _stem("english", base_forms().get(word, word))


def is_stop_word(word: str, languages: Languages) -> bool:
    if word in english("names") or (len(word) > 1 and word.isupper()):  # an acronym: IT, US, WHO
        return False
    if word.isascii() and not languages:
        return word.lower() in english("stop_words")
    form = _stop_form(lowered(word))
    readers = _readers(_script(form), languages)
    return form in english("stop_words") or any(form in reader.stop_words for reader in readers)


def stems(word: str, languages: Languages) -> tuple[str, ...]:
    """All that the word may be a form of. For English alone that is one stem."""
    if word.isascii() and not languages:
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
    return _stem("english", plain(lower))
