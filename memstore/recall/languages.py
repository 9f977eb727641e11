"""What the analyzer has to know of English, beyond the stemmer's rules."""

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

STOP_WORDS = frozenset(
    """a about above after again against all am an and any are aren as at be because been before being below
    between both but by can could couldn d did didn do does doesn doing don down during each few for from
    further had hadn has hasn have haven having he her here hers herself him himself his how i if in into is
    isn it its itself just ll m me more most my myself no nor not of off on once only or other our ours
    ourselves out over own re s same she should shouldn so some such t than that the their theirs them
    themselves then there these they this those through to too under until up us ve very was wasn we were
    weren what when where which while who whom whose why will with would wouldn you your yours yourself
    yourselves""".split()  # noqa: SIM905
)
# Stop words in any other case.
NAMES = frozenset({"Don", "Haven", "Will"})

# A question asks "what did she buy", and the memory says "bought". No stemmer joins the two.
# Forms that are more often another word (left, bit, rose, ground) are not listed.
_IRREGULAR = """
    arise arose arisen, awake awoke awoken, beat beaten, become became, begin began begun, bend bent,
    bite bitten, bleed bled, blow blew blown, break broke broken, breed bred, bring brought, build built,
    burn burnt, buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug,
    draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen,
    feed fed, feel felt, fight fought, find found, flee fled, fly flew flown, forbid forbade forbidden,
    forget forgot forgotten, forgive forgave forgiven, freeze froze frozen, get got gotten, give gave given,
    go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept,
    know knew known, lay laid, lead led, learn learnt, lend lent, lose lost, make made, mean meant, meet met,
    overcome overcame, override overrode overridden, overwrite overwrote overwritten, pay paid,
    rebuild rebuilt, rewrite rewrote rewritten, ride rode ridden, ring rang rung, rise risen, run ran,
    say said, see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown,
    shrink shrank shrunk, sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken,
    spend spent, spin spun, stand stood, steal stole stolen, stick stuck, strike struck, swear swore sworn,
    sweep swept, swim swam swum, take took taken, teach taught, tear tore torn, tell told, think thought,
    throw threw thrown, undergo underwent undergone, understand understood, wake woke woken, wear wore worn,
    win won, withdraw withdrew withdrawn, write wrote written,
    analysis analyses, child children, criterion criteria, foot feet, goose geese,
    grandchild grandchildren, half halves, index indices, knife knives, man men, matrix matrices,
    mouse mice, person people, shelf shelves, tooth teeth, wife wives, wolf wolves, woman women
"""
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}


# Spellings that stand for the same word, made equal in two steps.
#
# A stemmer needs the letters of its language (й, ä, -ção), so they outlast `tidy` and go only in `plain`.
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


# Which languages read a word, and the stems that they give it.
#
# A note is too short to tell its language by, and may mix several. So a word is read by every language of the
# store that is written in the word's script, and two words match if they have any stem in common.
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
