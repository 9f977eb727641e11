"""Train both stages of the classifier, and write their weights to `memstore/detect/data/`.

    pip install . torch transformers
    python -m training.train PUBLIC_FOLDER

It reads `training/corpus/` and the folder's `ordinary.jsonl` and `sensitive.jsonl`. Give it an environment
of its own: transformers needs an older `tokenizers` than the `semantic` extra does.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from memstore.detect.classifier import DATA, Classifier
from training.calibration import LENGTH_COST, Line, Sample, Scored, is_doubtful
from training.examples import Row, rows, split
from training.fitting import fit_first, fit_second, scores, taught_by
from training.frames import Frames
from training.minilm import MiniLM
from training.network import Network
from training.word_vectors import word_vectors

SEED = 0
_HOPELESS = -5  # no calibration puts a sentence in doubt that the first stage scores lower


def texts_by_language(corpus: list[Row]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for row in corpus:
        texts[row.language].append(" ".join(row.sentences))
    frames = Frames(random.Random(SEED))
    texts["en"] += [frames.draw()[1] for _ in range(20_000)]
    return texts


def scored(left_out: list[Row], first: Network, second: MiniLM) -> list[Scored]:
    # A row that a pattern flags is no test of the classifier.
    left_out = [row for row in left_out if not row.unmasked]
    sentences = [sentence for row in left_out for sentence in row.sentences]
    alone = scores(first, sentences)
    read = [at for at in np.flatnonzero(alone.max(axis=1) > _HOPELESS) if first.is_english(sentences[at])]
    both = np.stack([alone, np.full_like(alone, np.nan)])
    both[1, read] = scores(second, [sentences[at] for at in read])
    return list(
        map(Scored, left_out, np.split(both, np.cumsum([len(r.sentences) for r in left_out]), axis=1))
    )


def save(first: Network, second: MiniLM, alone: Line, both: Line, folder: Path) -> None:
    """The calibration goes into each stage's last layer, so that their outputs are log-odds."""
    network, transformer = first.shipped(), second.shipped()
    (slope,), offsets = (each.numpy() for each in alone)
    (of_first, of_second), together = (each.numpy() for each in both)
    network["output"] *= slope
    network["output_bias"] = slope * network["output_bias"] + offsets
    network["calibration"] = np.array([LENGTH_COST, of_first / slope])
    transformer["head"] *= of_second
    transformer["head_bias"] = of_second * transformer["head_bias"] + together - of_first / slope * offsets
    np.savez_compressed(folder / "network.npz", **network)
    np.savez_compressed(folder / "transformer.npz", **transformer)


def agreement(
    left_out: list[Row], first: Network, second: MiniLM, alone: Line, both: Line, folder: Path
) -> str:
    """Of the doubtful sentences, how many the saved weights decide on NumPy as PyTorch does."""
    classifier = Classifier(folder)
    sentences = [*filter(first.is_english, {*chain.from_iterable(row.sentences for row in left_out)})]
    sentences.sort()
    firsts = torch.from_numpy(scores(first, sentences))
    doubts = np.flatnonzero(is_doubtful(alone.weights * firsts + alone.offsets))
    sentences = [sentences[at] for at in doubts]
    seconds = torch.from_numpy(scores(second, sentences))
    trained = (both.weights[0] * firsts[doubts] + both.weights[1] * seconds + both.offsets).numpy()
    saved = np.array([classifier.second_opinions([sentence])[0] for sentence in sentences])
    return (
        f"NumPy agrees on {((saved >= 0) == (trained >= 0)).all(axis=1).mean():.2%} of {len(saved):,} doubts"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("public", type=Path, help="the folder of public training rows")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "memstore-training"))
    parser.add_argument("--output", type=Path, default=DATA)
    options = parser.parse_args()
    options.cache.mkdir(exist_ok=True)
    torch.set_num_threads(1)  # sums in one order, so that the seed decides the weights
    torch.manual_seed(SEED)
    rng = random.Random(SEED)

    corpus = rows(options.public)
    most, left_out = split(corpus)
    first, second = Network(*word_vectors(texts_by_language(corpus), options.cache)), MiniLM()
    # The first stage finds hard examples for the second, and then learns from it.
    fit_first(first, most, [], rng, epochs=6)
    fit_second(second, most, first, rng, epochs=3)
    taught = taught_by(second, most, first, rng)
    fit_first(first, most, taught, rng, epochs=8)

    sample = Sample(scored(left_out, first, second), SEED)
    lines = sample.calibrate()
    sample.report(*lines)

    # What was left out is too good to waste. Our own rows of it come twice, to catch up with the rest.
    everything = corpus + [row for row in left_out if not row.public]
    fit_second(second, everything, first, rng, epochs=1)
    fit_first(first, everything, taught, rng, epochs=4)
    save(first, second, *lines, options.output)
    print(agreement(left_out, first, second, *lines, options.output))


if __name__ == "__main__":
    main()
