"""The training rows, as the classifier will meet them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memstore.detect.classifier import LABELS
from memstore.detect.keywords import WORDS, Keywords
from memstore.detect.scanner import locate
from memstore.detect.sentences import is_prose, sentences
from memstore.values.normalise import Normalised

CORPUS = Path(__file__).with_name("corpus")
# To calibrate, these public sources are left out of training, with one in four of the corpus's files.
LEFT_OUT = """
    18F/handbook BurntSushi/ripgrep GITenberg/A-Plain-Cookery-Book-for-the-Working-Classes_22114
    RasaHQ/STAR RasaHQ/financial-demo cambridgeltl/xcopa cicl-stanford/procedural-evals-tom encode/httpx
    global-asp/asp-source google-research-datasets/Synthetic-Persona-Chat ku-nlp/ja-vicuna-qa-benchmark
    lm-sys/FastChat wyim/aci-bench yizhongw/self-instruct
"""
# Public rows are ordinary by their source, but personas and word problems do tell of illness and wages.
ABOUT_PEOPLE = ("persona", "dialogue", "word_problem", "story", "fiction")
_PRIVATE = Keywords(
    {
        "private": f"""{WORDS["health"]}, {WORDS["private_life"]},
        allerg*, pill*, doctor*, hospital*, surgery, transplant, sick, ill, illness,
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


def rows(public: Path) -> list[Row]:
    return [row for row in (*_corpus(), *_public(public)) if row.sentences or row.unmasked]


def split(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Those to train on, and those to calibrate on."""
    files = sorted({row.source for row in rows if not row.public and "/lang_" not in row.source})
    sources = {*files[::4], *LEFT_OUT.split()}
    parts: tuple[list[Row], list[Row]] = [], []
    for index, row in enumerate(rows):
        name = row.source.partition("/")[2] if row.public else row.source
        # Another language has few files. Without one of them there would be nothing to test, so they are cut.
        parts[index // 5 % 4 == 0 if "/lang_" in name else name in sources].append(row)
    return parts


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
            elif "care_instructions" in file.stem:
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
