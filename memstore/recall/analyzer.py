"""Turn text into terms, in the same way for memories, queries and policies, on every back end.

A term is the 64-bit hash of a word's stem. Its low bits say what a reader must be cleared for to find it, and
are 0 for a word that is not withheld. The index keeps the same bits beside each vector.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, partial
from itertools import chain

from memstore.model.classes import PII_CLEARANCES
from memstore.model.record import Span
from memstore.recall.languages import Languages, camel_parts, is_stop_word, stems, tidy

# The low bits of a term. A class that gets no bit is left out of the index, as a credential always is.
_BITS = 16
ALL_BITS = (1 << _BITS) - 1


class ClearanceBits:
    """Gives each class of a store, and each kind of personal data, its bit."""

    def __init__(self, classes: Iterable[str]) -> None:
        names = [*PII_CLEARANCES, *(name for name in classes if name not in ("credential", "pii"))]
        self._bits = {name: 1 << place for place, name in enumerate(names[:_BITS])}
        self._bits["pii"] = (1 << len(PII_CLEARANCES)) - 1

    def required_by(self, spans: Iterable[Span]) -> int | None:
        """For text that lies under all of these spans. None if nobody may find it."""
        required = 0
        for span in spans:
            bits = self._bits.get(f"{span.sensitivity}:{span.kind}" if span.kind else span.sensitivity)
            if bits is None:
                return None
            required |= bits
        return required

    def of_reader(self, clearance: Collection[str]) -> int:
        cleared = 0
        for name in clearance:
            cleared |= self._bits.get(name, 0)
        return cleared

    def hidden(self, spans: Iterable[Span], cleared: int) -> list[Span]:
        """The spans that a search does not look behind, for a reader who has these bits."""
        return [span for span in spans if (bits := self.required_by([span])) is None or bits & ~cleared]


# Raise this with any change to the terms that a text gives, or to the layout of a segment:
# a store that was indexed under another version is reindexed when it is opened.
INDEX_VERSION = 4

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
# Thai, Lao, kana, Hangul and Han: written without spaces, or with particles joined to their words.
_UNSPACED = f"\u0e00-\u0eff\u1100-\u11ff\u3041-\u30fa\u30fc-\u30ff\u3131-\u318e\uac00-\ud7a3{_HAN}"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # Indic vowel signs are not \w
# Left for `re` to compile when first used: classes this wide take milliseconds, and ASCII needs none of them.
_TOKEN = rf"[{_UNSPACED}]+|{_LETTER}+(?:(?:\+\+|#)(?!\w))?"
_ONE_UNSPACED, _ONE_HAN = f"[{_UNSPACED}]", f"[{_HAN}]"

_ASCII_SEPARATORS = "".join(c if c.isalnum() else " " for c in map(chr, range(128)))
_HYPHEN = re.compile(r"(?<=[^\W\d_])[-\u2010](?=[^\W\d_])")
_COMPOUND = re.compile(r"(?<![^\W\d_])[^\W\d_]+(?:[-\u2010][^\W\d_]+)+")
_NEGATED_VERB = re.compile(r"\b[A-Za-z]{1,6}n['\u2019]t\b")
# A longer run of letters in both cases is encoded data, not a name.
_LONGEST_NAME = 64


def term_hash(term: str) -> int:
    digest = hashlib.blake2b(term.encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True) & ~ALL_BITS


def _tokens(text: str) -> list[str]:
    if text.isascii() and "+" not in text and "#" not in text:
        return text.translate(_ASCII_SEPARATORS).split()  # what `_TOKEN` finds, much sooner
    return re.findall(_TOKEN, text)


def _is_unspaced(token: str) -> bool:
    return not token.isascii() and re.match(_ONE_UNSPACED, token) is not None


def _word_terms(languages: Languages, word: str) -> tuple[int, ...]:
    # RetryPolicy is also retry and policy.
    parts = camel_parts(word) if len(word) <= _LONGEST_NAME else []
    terms: list[int] = []
    for form in dict.fromkeys([word, *parts]):
        if (len(form) > 1 or form == word) and not is_stop_word(form, languages):
            terms += map(term_hash, stems(form, languages))
    return tuple(terms)


@lru_cache(maxsize=8)
def _cached_word_terms(languages: Languages) -> Callable[[str], tuple[int, ...]]:
    """A cache for each setting, since one that is keyed by a string alone is much the quickest."""
    return lru_cache(maxsize=1 << 16)(partial(_word_terms, languages))


def _terms_by_word(text: str, languages: Languages, *, every_character: bool) -> Iterable[tuple[int, ...]]:
    text = tidy(text)
    if "n't" in text or "n\u2019t" in text:
        # Or "won't" would be a win, and "Don't" a name.
        text = _NEGATED_VERB.sub("", text)
    tokens = _tokens(text)
    if "-" in text or "\u2010" in text:
        # Wi-Fi is also wifi. In lower case, or its parts would count a second time as those of a name.
        hyphenated = " ".join([word for word in text.split() if "-" in word or "\u2010" in word])
        joined = (_HYPHEN.sub("", compound) for compound in _COMPOUND.findall(hyphenated))
        tokens += [word if word.isupper() else word.lower() for word in joined]
    word_terms = _cached_word_terms(languages)
    if all(map(str.isascii, tokens)):
        return map(word_terms, tokens)
    words: list[tuple[int, ...]] = []
    for token in tokens:
        if _is_unspaced(token):
            # Pairs of characters stand in for words. One Han character is often a word by itself.
            singles = token if every_character or len(token) == 1 else re.findall(_ONE_HAN, token)
            pairs = (token[start : start + 2] for start in range(len(token) - 1))
            words += [(term_hash(unit),) for unit in (*singles, *pairs)]
        else:
            words.append(word_terms(token))
    return words


def memory_terms(text: str, languages: Languages = ()) -> list[int]:
    """With repeats."""
    terms: list[int] = []
    for word in _terms_by_word(text, languages, every_character=True):
        terms += word  # quicker than `chain`, and this runs for every word that is stored
    return terms


def query_words(query: str, languages: Languages = ()) -> list[tuple[int, ...]]:
    """The terms of each word that has any, each word once."""
    shouted = query.isupper() and " " in query.strip()
    words = _terms_by_word(query.lower() if shouted else query, languages, every_character=False)
    return list(dict.fromkeys(filter(None, words)))


def query_terms(query: str, languages: Languages = ()) -> list[int]:
    """Each once."""
    return list(dict.fromkeys(chain.from_iterable(query_words(query, languages))))


def _units(text: str) -> tuple[str, ...]:
    """Words, or characters in a script without spaces."""
    if text.isascii():
        return tuple(_tokens(text))
    return tuple(unit for token in _tokens(text) for unit in (token if _is_unspaced(token) else [token]))


def spellings(text: str, *, split_names: bool) -> set[tuple[str, ...]]:
    """The text as consecutive words, stop words included, with its hyphens read as spaces and as nothing.

    With `split_names`, also with each name in camelCase read as its parts.
    """
    text = tidy(text)
    text = _NEGATED_VERB.sub(lambda verb: verb[0][:-2] + "t", text)  # "won't" holds no "won"
    found = set(map(_units, {text, _HYPHEN.sub("", text)}))
    if split_names:
        found |= {tuple(chain.from_iterable(map(camel_parts, words))) for words in found}
    return found - {()}
