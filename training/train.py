"""Train the classifier and write `memstore/detect/weights.npz`.

    pip install . torch transformers
    python -m training.train PUBLIC_FOLDER

It reads `training/corpus/` and the folder's `ordinary.jsonl` and `sensitive.jsonl`. Give it an environment
of its own: transformers needs an older `tokenizers` than the `semantic` extra does.
"""

import argparse
import pickle
import random
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from memstore.detect.classifier import WEIGHTS
from memstore.detect.tokens import Tokeniser
from training.calibration import Sample, Scored
from training.examples import FOLDS, Row, rows
from training.fitting import fit
from training.frames import Frames
from training.word_vectors import word_vectors

SEED = 0


def texts_by_language(corpus: list[Row]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for row in corpus:
        texts[row.language].append(" ".join(row.sentences))
    frames = Frames(random.Random(SEED))
    texts["en"] += [frames.draw()[1] for _ in range(20_000)]
    return texts


def final_weights(corpus: list[Row], pieces: list[str], pretrained: np.ndarray) -> dict[str, np.ndarray]:
    return fit(corpus, cache(Tokeniser(pieces)), pretrained, SEED).shipped()


def left_out_scores(corpus: list[Row], pieces: list[str], pretrained: np.ndarray, fold: int) -> list[Scored]:
    tokenise = cache(Tokeniser(pieces))
    network = fit([row for row in corpus if row.fold != fold], tokenise, pretrained, SEED)
    # A row that a pattern flags is no test of the classifier.
    held = [row for row in corpus if row.fold == fold and not row.unmasked]
    scores = network.scores([tokenise(sentence) for row in held for sentence in row.sentences])
    return list(map(Scored, held, np.split(scores, np.cumsum([len(row.sentences) for row in held]))))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("public", type=Path, help="the folder of public training rows")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "memstore-training"))
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--jobs", type=int, default=2, help="how many networks to fit at once")
    options = parser.parse_args()
    options.cache.mkdir(exist_ok=True)

    corpus = rows(options.public)
    pieces, pretrained = word_vectors(texts_by_language(corpus), options.cache)
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        shipped = pool.submit(final_weights, corpus, pieces, pretrained)
        folds = [pool.submit(left_out_scores, corpus, pieces, pretrained, fold) for fold in range(FOLDS)]
    scored = [memory for fold in folds for memory in fold.result()]
    (options.cache / "left_out_scores.pickle").write_bytes(pickle.dumps(scored))  # for reading its mistakes
    sample = Sample(scored, SEED)
    calibration = sample.calibrate()
    sample.report(calibration)
    np.savez_compressed(
        options.output,
        pieces=np.frombuffer("\n".join(pieces).encode(), dtype=np.uint8),
        calibration=calibration.numpy(),
        **shipped.result(),
    )


if __name__ == "__main__":
    main()
