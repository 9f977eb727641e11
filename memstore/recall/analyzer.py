"""Text to terms, the same for memories, queries and policies, on every back end."""

import hashlib
import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from memstore.recall.english import BASE_FORMS, NAMES, STOP_WORDS
from memstore.recall.needs import EVERYTHING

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
_ACCENT_OR_INVISIBLE = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")


class _Stemmers(threading.local):
    """A stemmer is not safe across threads, and a lock that is held during a fork is held for ever."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0)


_stemmers = _Stemmers()


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    return str(_stemmers.english.stemWord(word.casefold()))


def term_hash(term: str) -> int:
    digest = hashlib.blake2b(term.encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True) & ~EVERYTHING


@lru_cache(maxsize=1 << 16)
def _word_term(word: str) -> int | None:
    folded = word.casefold()
    # In capitals it is an acronym: IT, US, WHO.
    if folded in STOP_WORDS and not (word in NAMES or (len(word) > 1 and word.isupper())):
        return None
    return term_hash(stem(BASE_FORMS.get(folded, folded)))


def _fold(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT_OR_INVISIBLE.sub("", unicodedata.normalize("NFKD", text)))


def _tokens(folded: str) -> list[str]:
    if folded.isascii() and "+" not in folded and "#" not in folded:
        return folded.translate(_ASCII_SEPARATORS).split()  # what `_TOKEN` finds, much sooner
    return re.findall(_TOKEN, folded)


def _is_unspaced(token: str) -> bool:
    return not token.isascii() and re.match(_ONE_UNSPACED, token) is not None


def _terms(text: str, *, every_character: bool) -> list[int]:
    folded = _fold(text)
    if "n't" in folded or "n\u2019t" in folded:
        # Or "won't" would be a win, and "Don't" a name.
        folded = _NEGATED_VERB.sub("", folded)
    tokens = _tokens(folded)
    if "-" in folded or "\u2010" in folded:
        # Wi-Fi is also wifi.
        hyphenated = " ".join([word for word in folded.split() if "-" in word or "\u2010" in word])
        tokens += [_HYPHEN.sub("", compound) for compound in _COMPOUND.findall(hyphenated)]
    if all(map(str.isascii, tokens)):
        return [term for term in map(_word_term, tokens) if term is not None]
    terms: list[int] = []
    for token in tokens:
        if _is_unspaced(token):
            # Pairs of characters stand in for words. One Han character is often a word by itself.
            singles = token if every_character or len(token) == 1 else re.findall(_ONE_HAN, token)
            pairs = (token[start : start + 2] for start in range(len(token) - 1))
            terms += map(term_hash, [*singles, *pairs])
        elif (term := _word_term(token)) is not None:
            terms.append(term)
    return terms


def memory_terms(text: str) -> list[int]:
    """With repeats."""
    return _terms(text, every_character=True)


def query_terms(query: str) -> list[int]:
    """Each once."""
    shouted = query.isupper() and " " in query.strip()
    return list(dict.fromkeys(_terms(query.lower() if shouted else query, every_character=False)))


def readings(text: str) -> set[tuple[str, ...]]:
    """The text as consecutive stems, stop words included, with its hyphens read as spaces and as nothing."""
    folded = _fold(text)
    return {
        tuple(
            unit for token in _tokens(variant) for unit in (token if _is_unspaced(token) else [stem(token)])
        )
        for variant in {folded, _HYPHEN.sub("", folded)}
    } - {()}
