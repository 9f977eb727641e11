"""The corpus as the classifier will meet it."""

import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from memstore.detect.classifier import LABELS
from memstore.detect.locate import locate
from memstore.detect.normalise import Normalised

CORPUS = Path(__file__).with_name("corpus")
FOLDS = 5
# Most of what agents store is about software or daily life, so a false alarm there costs the most.
WEIGHT_BY_PREFIX = {"software": 3.0, "life": 2.0}
JOINED_SHARE, JOINED_WEIGHT = 0.4, 0.5


class Example(NamedTuple):
    text: str
    label: int
    weight: float
    fold: int  # shared by everything made from one row
    file: Path
    scored: bool  # a row as written that no pattern finds, so it counts in cross-validation


def examples(seed: int) -> list[Example]:
    rng = random.Random(seed)
    found = []
    for file in sorted(CORPUS.glob("*/*.txt")):
        label = _label(file)
        weight = WEIGHT_BY_PREFIX.get(file.name.split("_")[0], 1.0)
        for line in file.read_text("utf-8").splitlines():
            view = Normalised(line)
            values = [match.span for match in locate(view)]
            found.append(
                Example(view.cased, LABELS.index(label), weight, rng.randrange(FOLDS), file, not values)
            )
            # A scan masks located values first. A credential that is masked leaves nothing to learn from.
            if values and label != "credential":
                found.append(found[-1]._replace(text=view.masked(values).cased))
    return found + _joined(found, rng)


def _joined(rows: list[Example], rng: random.Random) -> list[Example]:
    """Rows with an ordinary clause added, since real sentences of every class are longer than ours."""
    ordinary = defaultdict(list)
    for row in rows:
        if row.label == 0:
            ordinary[row.file, row.fold].append(row.text)
    files = sorted({file for file, _ in ordinary})
    joined = []
    for row in rng.sample(rows, int(len(rows) * JOINED_SHARE)):
        clause = rng.choice(ordinary[row.file if row.label == 0 else rng.choice(files), row.fold])
        text = row.text.rstrip(".") + rng.choice([", and ", "; ", ", "]) + clause[0].lower() + clause[1:]
        joined.append(row._replace(text=text, weight=row.weight * JOINED_WEIGHT, scored=False))
    return joined


def _label(file: Path) -> str:
    if file.parent.name != "pii":
        return file.parent.name
    return "identifier" if file.name.startswith("identifiers") else "private_fact"
