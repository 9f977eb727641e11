"""The corpus as the classifier will meet it."""

from pathlib import Path
from typing import NamedTuple

from memstore.detect.classifier import LABELS
from memstore.detect.locate import locate
from memstore.detect.normalise import Normalised

CORPUS = Path(__file__).with_name("corpus")


class Example(NamedTuple):
    text: str
    label: int
    row: int  # variants of one row stay in one fold
    needs_classifier: bool  # no pattern finds it, so it counts towards the classifier's recall


def examples() -> list[Example]:
    found = []
    rows = [
        (file, line)
        for file in sorted(CORPUS.glob("*/*.txt"))
        for line in file.read_text("utf-8").splitlines()
    ]
    for row, (file, line) in enumerate(rows):
        label = _label(file)
        view = Normalised(line)
        values = [match.span for match in locate(view)]
        found.append(Example(view.cased, LABELS.index(label), row, not values))
        # A scan masks located values first. A credential that is masked leaves nothing to learn from.
        if values and label != "credential":
            found.append(Example(view.masked(values).cased, LABELS.index(label), row, False))
    return found


def _label(file: Path) -> str:
    if file.parent.name != "pii":
        return file.parent.name
    return "identifier" if file.name.startswith("identifiers") else "private_fact"
