"""Train both tiers of the classifier and write `memstore/detect/weights.npz`.

    pip install '.[training]'
    python -m training.train

Only `training/corpus/` is read. The first run also downloads three public models and embeds their vocabularies.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import logsumexp
from sklearn.cluster import KMeans

from memstore.detect.classifier import LABELS, WEIGHTS, Vocabulary
from memstore.detect.features import Featuriser
from memstore.detect.normalise import MASK
from memstore.detect.semantic import PROBE
from memstore.embedding import Embedder
from training import model
from training.examples import Example, examples
from training.word_vectors import english_vectors, translations, unit

SEED = 0
FOLDS = 5
CLUSTERS = 512
CLUSTERS_PER_WORD = 6
UNRELATED = 0.2  # a similarity up to this counts as none
# The share of the corpus's ordinary rows that may be flagged in cross-validation. Over half of them are near
# misses, so everyday text is flagged less often.
FALSE_ALARMS = {"core": 0.02, "semantic": 0.02}


def build_vocabulary(texts: list[str], cache: Path) -> tuple[Vocabulary, np.ndarray, dict[str, np.ndarray]]:
    english, vectors = english_vectors(cache)
    rows = {word: row for row, word in enumerate(english)}
    rows |= {word: rows[target] for word, target in sorted(translations(set(english), cache).items())}
    featurise = Featuriser(rows)
    used = sorted({row for text in texts for row in featurise(text).words})
    centres = unit(
        KMeans(CLUSTERS, n_init=1, max_iter=30, random_state=SEED).fit(vectors[used]).cluster_centers_
    )
    similarity = vectors @ centres.T
    clusters = np.argsort(-similarity, axis=1)[:, :CLUSTERS_PER_WORD].astype(np.uint16)
    closeness = np.round((np.take_along_axis(similarity, clusters, axis=1) - UNRELATED).clip(0) * 255).astype(
        np.uint8
    )
    arrays = {
        "vocabulary": encoded(list(rows)),
        "vocabulary_rows": np.array(list(rows.values()), dtype=np.uint16),
        "word_clusters": clusters,
        "word_closeness": closeness,
    }
    return Vocabulary(rows, clusters, closeness), vectors, arrays


def cross_validate(blocks: dict, corpus: list[Example]) -> np.ndarray:
    """Each example's scores from a model that did not see its row."""
    labels = np.array([example.label for example in corpus])
    fold_of_row = np.random.default_rng(SEED).integers(FOLDS, size=corpus[-1].row + 1)
    folds = fold_of_row[[example.row for example in corpus]]
    scores = np.zeros((len(corpus), len(LABELS)))
    for fold in range(FOLDS):
        held = np.flatnonzero(folds == fold)
        scores[held] = model.scores(blocks, model.fit(blocks, labels, np.flatnonzero(folds != fold)), held)
    return scores


def choose_margin(tier: str, scores: np.ndarray, corpus: list[Example]) -> float:
    """The log-odds of being sensitive above which a passage is flagged by default."""
    labels = np.array([example.label for example in corpus])
    counted = np.array([example.needs_classifier for example in corpus])
    log_odds = logsumexp(scores[:, 1:], axis=1) - scores[:, 0]
    margin = float(np.quantile(log_odds[labels == 0], 1 - FALSE_ALARMS[tier]))
    print(f"{tier}: margin {margin:.2f}; flagged in cross-validation, of the rows that no pattern finds:")
    for label, name in enumerate(LABELS):
        flagged = log_odds[counted & (labels == label)] > margin
        print(f"  {name:16} {flagged.mean():6.1%} of {len(flagged)}")
    return margin


def encoded(lines: list[str]) -> np.ndarray:
    return np.frombuffer("\n".join(lines).encode(), dtype=np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "memstore-word-vectors"))
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

    corpus = examples()
    texts = [example.text for example in corpus]
    labels = np.array([example.label for example in corpus])
    vocabulary, vectors, arrays = build_vocabulary(texts, options.cache)
    design = model.design(texts, vocabulary, vectors)
    embeddings = Embedder().embed([PROBE, *(text.replace(MASK, "") for text in texts)])
    arrays |= {"named": encoded(design.phrases + design.concepts), "semantic_probe": embeddings[0]}
    for tier, blocks in (
        ("core", design.blocks),
        ("semantic", design.blocks | {"embedding": embeddings[1:]}),
    ):
        arrays[f"{tier}_margin"] = np.array(choose_margin(tier, cross_validate(blocks, corpus), corpus))
        weights = model.fit(blocks, labels, np.arange(len(corpus)))
        arrays |= {f"{tier}_{name}": array for name, array in model.shipped(weights, vectors).items()}
    np.savez_compressed(options.output, **arrays)


if __name__ == "__main__":
    main()
