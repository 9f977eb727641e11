"""What the classifier's two stages see of a sentence: pieces of words, and the shapes of everything else."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, product

from memstore.values.normalise import MASK

_SIGNS = "?!:,;\"'()[{`=#%$€£¥₩₹°<>+-/*|@&、「"
_NUMBERS = ("small", "3 digits", "4 digits", "year", "6 digits", "many digits", "amount", "groups", "time")
_MIXTURES = map("".join, product(("", "a"), ("", "A"), ("", "9"), ("", "!", "_", "-"), ("<", "=", ">")))
EDGE = 0  # the row of the first shape, which stands before and after a sentence
SHAPES = tuple(
    f"<{name}>" for name in ("", "masked", "unknown", "capital", "hex", *_SIGNS, *_NUMBERS, *_MIXTURES)
)

_RUN = re.compile(rf"(?P<latin>[!-~ß]+)|(?P<asian>[가-힣]+|[ぁ-ヿ一-鿿]+)|{MASK}+|[^\W\x00-\x7fぁ-힣]+|.")
_LEADING, _TRAILING = "\"'`([{<*_$#~+-", "\"'`)]}>*_.,;:?!%#"
_WORDS = re.compile(r"(?:[A-Z]?[a-zß]+|[A-Z]+s?)(?:['/.-]{1,3}(?:[A-Z]?[a-zß]+|[A-Z]+))*")
_LETTERS = re.compile(r"[A-Z]?[a-zß]+|[A-Z]+(?![a-z])")
_QUANTITY = re.compile(r"(\d(?:[\d,.:/-]*\d)?)((?:[/-]?[a-z]+)?(?:[/-][A-Za-z]+){0,2}|[A-Z]{1,3}|m[LG])")
_BERT_WORD = re.compile(rf"[a-z0-9]+|{MASK}+|\S")
_LONGEST_PIECE = 18
_MOST_PIECES = 6  # of one word: the rest of a hash says nothing more
MOST_TOKENS = 256  # no sentence of prose has more, since a long one is cut in several
_SYNTAX = re.compile(r"[][{}<>()`|\\=_/:\"]|\.[A-Za-z]{2}")


class Tokeniser:
    """Turns normalised text into rows of `SHAPES` followed by `pieces`. `##itis` continues a word."""

    def __init__(self, pieces: Sequence[str]) -> None:
        self._rows = {piece: row for row, piece in enumerate((*SHAPES, *pieces))}
        self._chunk = lru_cache(maxsize=30_000)(self._rows_of)

    def __call__(self, sentence: str) -> list[int]:
        return list(chain.from_iterable(map(self._chunk, sentence.split()))) or [self._rows["<unknown>"]]

    def _rows_of(self, chunk: str) -> tuple[int, ...]:
        word = chunk.rstrip(".").lower()
        if word.isalpha() and chunk.isascii() and word in self._rows:  # most chunks, and at far less cost
            return (self._rows[word],)
        if word.isdigit() and chunk.isascii():  # too many for the cache
            return (self._rows[_number(word)],)
        return tuple([self._rows[token] for token in self._tokens(chunk) if token in self._rows])

    def _tokens(self, chunk: str) -> Iterator[str]:
        for run in _RUN.finditer(chunk):
            text = run[0]
            if run.lastgroup == "latin":
                opened = text.lstrip(_LEADING)
                core = opened.rstrip(_TRAILING)
                yield from (f"<{sign}>" for sign in dict.fromkeys(text[: len(text) - len(opened)]))
                yield from self._latin(core) if core else ()
                yield from (f"<{sign}>" for sign in dict.fromkeys(opened[len(core) :]))
            elif run.lastgroup == "asian":
                yield from self._pieces(text)
            else:
                yield "<masked>" if text[0] == MASK else "<unknown>" if text.isalpha() else f"<{text}>"

    def _latin(self, core: str) -> Iterator[str]:
        if core.isalpha() and core.lower() in self._rows:
            yield core.lower()
        elif _WORDS.fullmatch(core) and "." not in core.replace("..", "")[2:]:
            for word in _LETTERS.findall(core):
                if word[0].isupper() and word.lower() not in self._rows:
                    yield "<capital>"
                yield from self._pieces(word.lower())
        elif quantity := _QUANTITY.fullmatch(core):
            yield _number(quantity[1])
            for unit in _LETTERS.findall(quantity[2]):
                yield from self._pieces(unit.lower())
        else:
            yield _mixture(core)
            # The words of `transfer_funds(amount=40)` say something. Those of a password do not.
            if _SYNTAX.search(core):
                yield from [word.lower() for word in _LETTERS.findall(core) if len(word) > 2][:4]

    def _pieces(self, word: str) -> Iterator[str]:
        """The longest known pieces, from left to right."""
        latin = word[0] <= "ß"
        start = 0
        while start < len(word):
            for end in range(min(len(word), start + (_LONGEST_PIECE if latin else 6)), start, -1):
                piece = word[start:end]
                if start and "##" + piece in self._rows:
                    yield "##" + piece
                    break
                # A whole word may stand inside a compound.
                if piece in self._rows and (not start or not latin or len(piece) > 4):
                    yield piece
                    break
            start = end


def _number(text: str) -> str:
    if not text.isdigit():
        if re.fullmatch(r"\d\d?:\d\d.*|\d{4}([/.-])\d\d?\1\d\d?|\d\d?([/.-])\d\d?\2\d{2,4}", text):
            return "<time>"
        return "<amount>" if re.fullmatch(r"[\d,.]+|\d{1,3}[/-]\d{1,3}", text) else "<groups>"
    if len(text) == 4:
        return "<year>" if "1900" < text < "2040" else "<amount>" if text.endswith("00") else "<4 digits>"
    if len(text) > 4 and text.endswith("000"):
        return "<amount>"
    return ("<small>", "<3 digits>", "<6 digits>", "<many digits>")[bisect((3, 4, 8), len(text))]


def _mixture(text: str) -> str:
    """Which kinds of character a token has, and whether it is short, middling or long."""
    if re.fullmatch(r"[\da-f-]{7,}", text):
        return "<hex>"
    joint = "_" if _SYNTAX.search(text) else "!" if re.search(r"[!#$%^&*@+?~]", text) else "-" * ("-" in text)
    signs = {"a": "[a-z]", "A": "[A-Z]", "9": r"\d"}
    kinds = "".join(kind for kind, chars in signs.items() if re.search(chars, text))
    return f"<{kinds}{joint}{'<=>'[bisect((6, 19), len(text))]}>"


class WordPieces:
    """BERT's tokeniser, for normalised text. A located value is one `[MASK]`."""

    def __init__(self, pieces: Sequence[str]) -> None:
        self._rows = {piece: row for row, piece in enumerate(pieces)}

    def __call__(self, sentence: str) -> list[int]:
        pieces = [piece for word in _BERT_WORD.findall(sentence.lower()) for piece in self._pieces(word)]
        return [self._rows[piece] for piece in ("[CLS]", *pieces[: MOST_TOKENS - 2], "[SEP]")]

    def _pieces(self, word: str) -> Iterator[str]:
        """The longest known pieces, from left to right. Every ASCII letter and digit is one."""
        if not word.isascii() or word[0] == MASK or word[0] not in self._rows:
            yield "[MASK]" if word[0] == MASK else word if word in self._rows else "[UNK]"
            return
        for joint in ("", *["##"] * (_MOST_PIECES - 1)):
            end = min(len(word), _LONGEST_PIECE)
            while joint + word[:end] not in self._rows:
                end -= 1
            yield joint + word[:end]
            if not (word := word[end:]):
                return
