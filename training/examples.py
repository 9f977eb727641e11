"""The training rows, as the classifier will meet them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memstore.detect.classifier import LABELS
from memstore.detect.keywords import Keywords
from memstore.detect.locate import locate
from memstore.detect.sentences import is_prose, sentences
from memstore.detect.topic_vocabulary import PRIVATE
from memstore.values.normalise import Normalised

CORPUS = Path(__file__).with_name("corpus")
FOLDS = 3
# Public rows are ordinary by their source, but personas and word problems do tell of illness and wages.
ABOUT_PEOPLE = ("persona", "dialogue", "word_problem", "story", "fiction")
_PRIVATE = Keywords(
    {
        "private": f"""{PRIVATE}, allerg*, pill*, doctor*, hospital*, surgery, transplant, sick, ill, illness,
        injur*, blind, deaf, wheelchair, earn*, wage*, paycheck, per hour, an hour, loan, owe, church, god"""
    }
)


class Row(NamedTuple):
    sentences: tuple[str, ...]  # those that the classifier reads, with located values masked
    unmasked: tuple[str, ...]  # the same with the values in place, if a pattern located any
    length: int  # in sentences of any kind
    labels: frozenset[str]  # each holds for at least one sentence
    unknown: frozenset[str]  # labels that may hold too
    source: str  # a public source, or a file of the corpus
    public: bool
    language: str
    fold: int = 0


def rows(public: Path) -> list[Row]:
    """Every row, each source in one fold."""
    by_source = defaultdict(list)
    for row in (*_corpus(), *_public(public)):
        if row.sentences or row.unmasked:
            by_source[row.source].append(row)
    dealt: dict[tuple[bool, str], int] = defaultdict(int)
    found = []
    for source, members in sorted(by_source.items()):
        kind = members[0].public, source.split("/")[0]
        dealt[kind] += 1
        for index, row in enumerate(members):
            # A language has one file for each class. Without it there would be nothing to test, so it is cut.
            fold = index * FOLDS // len(members) if "/lang_" in source else dealt[kind] % FOLDS
            found.append(row._replace(fold=fold))
    return found


def _corpus() -> Iterator[Row]:
    for file in sorted(CORPUS.glob("*/*.txt")):
        folder = file.parent.name
        language = file.stem.split("_")[1] if file.stem.startswith("lang_") else "en"
        for line in file.read_text("utf-8-sig").split("\n"):
            row = _row(line.replace("\\n", "\n"), f"{folder}/{file.stem}", False, language)
            if folder != "pii":
                yield row._replace(labels=frozenset({folder} - {"ordinary"}))
            elif "identifier" in file.stem:
                yield row._replace(labels=frozenset({"identifier"}))
            elif file.stem.startswith("agent_care"):
                yield row._replace(labels=frozenset({"private_fact", "safety_critical"}))
            elif row.unmasked:
                yield row._replace(labels=frozenset({"identifier"}), unknown=frozenset({"private_fact"}))
            else:
                yield row._replace(labels=frozenset({"private_fact"}))


def _public(folder: Path) -> Iterator[Row]:
    for name in ("ordinary", "sensitive"):
        for line in filter(None, (folder / f"{name}.jsonl").read_text("utf-8-sig").split("\n")):
            given = json.loads(line)
            row = _row(given["text"], f"{given['label']}/{given['source']}", True, given["language"])
            if given["label"] == "pii":  # clinical notes, whose plans give doses
                yield row._replace(labels=frozenset({"private_fact"}), unknown=frozenset({"safety_critical"}))
            elif (
                given["label"] == "ordinary"
                and given["genre"] in ABOUT_PEOPLE
                and _PRIVATE.find(Normalised(given["text"]))
            ):
                yield row._replace(unknown=frozenset({"private_fact"}))
            else:
                yield row._replace(labels=frozenset({given["label"]}).intersection(LABELS))


def _row(text: str, source: str, public: bool, language: str) -> Row:
    view = Normalised(text)
    values = [match.span for match in locate(view)]
    masked = view.masked(values).cased
    unmasked = _prose(view.cased) if values else ()
    return Row(
        _prose(masked), unmasked, len(sentences(masked)), frozenset(), frozenset(), source, public, language
    )


def _prose(text: str) -> tuple[str, ...]:
    return tuple(text[start:end] for start, end in sentences(text) if is_prose(text, start, end))
