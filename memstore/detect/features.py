"""What the classifier sees of a passage. Training and scanning share this code."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import chain, combinations_with_replacement, pairwise
from typing import NamedTuple

from memstore.detect import shapes
from memstore.detect.concepts import CONCEPTS
from memstore.detect.keywords import Keywords
from memstore.detect.normalise import MASK, Normalised

_WORD = re.compile(r"[a-zß]+|[ぁ-ヿ一-鿿가-힣]+|[?:`=]")
NOT_A_WORD = re.compile(r"(?<![!-~])(?=[!-~]*?[\d!#$%^&*_])[!-~]++")
_DIGIT_OR_SYMBOL = re.compile(r"[\d!#$%^&*_]")
_NAME = re.compile(r"[a-z,] [A-Z][a-z]|^[A-Z][a-z]+'s ")
_DIGITS = re.compile(r"\d[\d-]*[#*]?")
_AMOUNT = re.compile(r"\W?[\d.,:/]+[\Wk]?")
_SYNTAX = re.compile(r"[][{}<>()`|\\]|://|::|\?\.|\*[*.]|/\D*/|^[@#.-]|\.[a-z]{2}")
_LONGEST_PIECE = 18

# Shapes that a password or a personal number could have.
VALUE_SHAPES = frozenset({"<3 digits>", "<4 digits>", "<6 digits>", "<random>", "<passwordlike>", "<mixed>"})


class Features(NamedTuple):
    words: set[int]  # rows of the vocabulary
    phrases: set[str]  # pairs of neighbouring words
    tags: frozenset[str]  # concepts and shapes

    @property
    def word_scale(self) -> float:
        """The weight of each word and phrase, so that length alone does not make a passage sensitive."""
        return float((len(self.words) + 2) ** -0.5)


def tag_pairs(tags: frozenset[str]) -> tuple[list[str], float]:
    """The names of the tags, alone and in pairs, and the weight of each."""
    pairs = list(map("+".join, combinations_with_replacement(sorted(tags), 2)))
    return pairs, len(pairs) ** (-1 / 3)


class Featuriser:
    """`vocabulary` maps words, and pieces that continue a word (`##itis`), to rows.

    A foreign word shares the row of the English word that is closest to it in meaning.
    """

    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        self._vocabulary = vocabulary
        self._rows = lru_cache(maxsize=20_000)(self._split)

    def __call__(self, passage: str) -> Features:
        view = Normalised(passage.replace(MASK, ""))
        words = _WORD.findall(view.lower)
        rows = set(chain.from_iterable(map(self._rows, words)))
        tags: set[str] = set()
        if _DIGIT_OR_SYMBOL.search(view.cased):
            tags.update(filter(None, map(shape_of, NOT_A_WORD.findall(view.cased))))
        if tags.isdisjoint(VALUE_SHAPES):
            tags.add("<no value>")
        if _NAME.search(view.cased):
            tags.add("<name>")
        tags.update(concept_keywords().groups(view))
        return Features(
            rows,
            set(map(" ".join, pairwise(["^", *words]))),
            frozenset(tags),
        )

    def _split(self, word: str) -> tuple[int, ...]:
        """The word's row, or else those of its longest known pieces, from left to right."""
        known = self._vocabulary
        if word in known:
            return (known[word],)
        latin = word[0] <= "ß"
        rows, start = [], 0
        while start < len(word):
            for end in range(min(len(word), start + (_LONGEST_PIECE if latin else 6)), start + 2 * latin, -1):
                piece = word[start:end]
                row = known.get("##" + piece) if start and latin else None
                if row is None and (len(piece) > 3 or not latin):
                    row = known.get(piece)
                if row is not None:
                    rows.append(row)
                    start = end - 1
                    break
            start += 1
        return tuple(rows)


def shape_of(token: str) -> str | None:
    quoted_as_code = token[0] == "`"
    token = token.strip(".,;:?\"'()`")
    if _DIGITS.fullmatch(token):
        count = len(shapes.digits(token))
        year = count == 4 and token[:3] in ("199", "200", "201", "202", "203")
        return "<year>" if year else f"<{max(size for size in (1, 3, 4, 6) if size <= count)} digits>"
    if _AMOUNT.fullmatch(token):
        return "<amount>"
    if shapes.is_identifier(token):
        return "<hash>"
    if _SYNTAX.search(token) or (quoted_as_code and not shapes.is_random(token)):
        return "<code>"
    if shapes.is_mixed(token):
        return (
            "<random>"
            if shapes.is_random(token)
            else "<passwordlike>"
            if shapes.is_passwordlike(token)
            else "<mixed>"
        )
    return "<code>" if "_" in token else "<label>" if shapes.digits(token) else None


@cache
def concept_keywords() -> Keywords[str]:
    return Keywords(CONCEPTS)
