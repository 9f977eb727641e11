"""Spellings that stand for the same word, made equal in two steps.

A stemmer needs the letters of its language (й, ä, -ção), so they outlast `tidy` and go only in `plain`.
"""

import re
import unicodedata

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
