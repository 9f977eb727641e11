"""The recovery phrase of a crypto wallet: twelve or more words, however they are laid out."""

import re
from collections.abc import Callable, Iterator, Sequence

from memstore.detect.keywords import letters_only, near, vocabulary, word_set
from memstore.values.normalise import Normalised, Span

_FEWEST = 12
_SHORTEST_TEXT = 56  # twelve listed words and their spaces take about 77 characters
_REACH = 60
_WORD = re.compile(r"(?<!\\)[^\W\d_]+|(?<=\\[nrt])[^\W\d_]+")
# Numbers, bullets, quotes and the bars of a table may stand between two words, but no end of a sentence.
_BETWEEN = re.compile(r"(?![.?!] \Z)(?:[\s\d,.;:|/*•#`\"'\\+-]|(?<=\d)[)\]]|[(\[](?=\d)|(?<=\\)[nrt]){1,24}")
_LISTING = re.compile(r"[a-z], |[-*•] ")
# The words of a label may be on the list themselves.
_LABEL = re.compile(r"(?:[a-z]+ ){0,4}[a-z]+[\"'*]{0,2}:(?![a-z])|(?:\w+ ){0,3}(?:seed|secret) phrase")


def is_wallet_phrase(value: str) -> bool:
    """Or one word of it, as in a list."""
    return value in vocabulary("wallet_words") or any(_runs(value.lower(), _could_be_listed))


def find_wallet_phrases(view: Normalised, named: Sequence[Span], hints: Sequence[Span]) -> list[Span]:
    """Words of the standard list need no cue.

    After one of the `hints` a few may be mistyped, and where a phrase is `named` they may be of any list.
    """
    text = view.lower
    if len(text) < _SHORTEST_TEXT:
        return []
    standard = _standard_words(text)
    may_have_run = standard >= _FEWEST - 2 and _has_row(text)
    runs = _runs(text, vocabulary("wallet_words").__contains__) if may_have_run else ()
    # With commas or bullets and no hint, it is more likely a shopping list.
    found = [run for run in runs if hints or not _LISTING.search(text, *run)]
    is_cued = named or (hints and 3 * standard >= 2 * _FEWEST)
    for start, end in _runs(text, _could_be_listed) if is_cued else ():
        mostly_standard = 3 * _standard_words(text[start:end]) >= 2 * len(_WORD.findall(text, start, end))
        is_hinted = mostly_standard and near(hints, start, start, _REACH, 0)
        if is_hinted or near(named, start, start, _REACH // 2, 0):
            found.append((start, end))
    return found


def _standard_words(text: str) -> int:
    return len(vocabulary("wallet_words").intersection(letters_only(text).decode().split()))


def _has_row(text: str) -> bool:
    """Any long text has many of the words, but few have them in a row. This tells faster than `_runs`."""
    words = letters_only(re.sub(r"\\[nrt]", " ", text)).decode().split()
    return b"\1" * (_FEWEST - 1) in bytes(map(vocabulary("wallet_words").__contains__, words))


def _could_be_listed(word: str) -> bool:
    is_plausible = 3 <= len(word) <= 12 and word not in word_set("function_words")
    return is_plausible or word in vocabulary("wallet_words")


def _runs(text: str, is_listed: Callable[[str], bool]) -> Iterator[Span]:
    runs: list[list[re.Match[str]]] = []
    for word in _WORD.finditer(text):
        if is_listed(word[0]):
            if not (runs and _BETWEEN.fullmatch(text, runs[-1][-1].end(), word.start())):
                runs.append([])
            runs[-1].append(word)
    for run in (run for run in runs if len(run) >= _FEWEST):
        label = _LABEL.match(text, run[0].start())
        words = [word for word in run if label and word.start() >= label.end()]
        distinct = {word[0] for word in run}
        # Now and then a sentence has only listed words, but then many are "you", "can" or "have".
        if len(distinct) >= _FEWEST - 2 and 4 * len(distinct & word_set("function_words")) <= len(run):
            yield (words if len(words) >= _FEWEST else run)[0].start(), run[-1].end()
