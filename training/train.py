"""Train both tiers of the classifier and write `memstore/detect/weights.npz`.

    pip install '.[semantic]' scikit-learn
    python -m training.train

Only `training/corpus/` is read. Run `training.word_vectors` once before this.
"""

import argparse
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
from training.examples import FOLDS, Example, examples
from training.word_vectors import english_vectors, translations, unit

SEED = 0
CLUSTERS = 512
CLUSTERS_PER_WORD = 6
UNRELATED = 0.2  # a similarity up to this counts as none
# The share of the corpus's ordinary rows that each label may flag in cross-validation. Half of them
# are near misses, so everyday text is flagged less often.
FALSE_ALARMS = {
    "credential": 0.004,
    "identifier": 0.002,
    "private_fact": 0.006,
    "money_movement": 0.005,
    "safety_critical": 0.009,
    "export": 0.0045,
}


def build_vocabulary(texts: list[str]) -> tuple[Vocabulary, np.ndarray, dict[str, np.ndarray]]:
    english, vectors = english_vectors()
    rows = {word: row for row, word in enumerate(english)}
    rows |= {word: rows[target] for word, target in sorted(translations(set(english)).items())}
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


def fit(blocks: dict, corpus: list[Example], held_out: int | None = None) -> dict[str, np.ndarray]:
    labels, importance, folds = map(
        np.array, zip(*((e.label, e.weight, e.fold) for e in corpus), strict=True)
    )
    return model.fit(blocks, labels, importance, np.flatnonzero(folds != held_out))


def cross_validate(blocks: dict, corpus: list[Example]) -> np.ndarray:
    """Each example's scores from a model that did not see its row."""
    scores = np.zeros((len(corpus), len(LABELS)))
    for fold in range(FOLDS):
        held = np.flatnonzero([example.fold == fold for example in corpus])
        scores[held] = model.scores(blocks, fit(blocks, corpus, fold), held)
    return scores


def choose_margins(tier: str, scores: np.ndarray, corpus: list[Example]) -> np.ndarray:
    """For each label, the log-odds of being sensitive above which a passage is flagged by default."""
    scored = [example.scored for example in corpus]
    scores, labels = scores[scored], np.array([example.label for example in corpus])[scored]
    log_odds = logsumexp(scores[:, 1:], axis=1) - scores[:, 0]
    likeliest = scores[:, 1:].argmax(axis=1) + 1
    margins = np.zeros(len(LABELS))
    for label, name in enumerate(LABELS[1:], start=1):
        alarms = np.where(likeliest == label, log_odds, log_odds.min())[labels == 0]
        margins[label] = max(np.quantile(alarms, 1 - FALSE_ALARMS[name]), 0)
    flagged = log_odds > margins[likeliest]
    print(f"{tier}: flagged in cross-validation, of the rows that no pattern finds")
    for label, name in enumerate(LABELS):
        rows = labels == label
        print(f"  {name:16} {flagged[rows].mean():6.1%} of {rows.sum():5}, margin {margins[label]:.2f}")
    return margins


def encoded(lines: list[str]) -> np.ndarray:
    return np.frombuffer("\n".join(lines).encode(), dtype=np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()

    corpus = examples(SEED)
    texts = [example.text for example in corpus]
    vocabulary, vectors, arrays = build_vocabulary(texts)
    design = model.design(texts, vocabulary, vectors)
    embeddings = Embedder().embed([PROBE, *(text.replace(MASK, "") for text in texts)])
    arrays |= {"named": encoded(design.phrases + design.concepts), "semantic_probe": embeddings[0]}
    for tier, blocks in (
        ("core", design.blocks),
        ("semantic", design.blocks | {"embedding": embeddings[1:]}),
    ):
        arrays[f"{tier}_margins"] = choose_margins(tier, cross_validate(blocks, corpus), corpus)
        weights = fit(blocks, corpus)
        arrays |= {f"{tier}_{name}": array for name, array in model.shipped(weights, vectors).items()}
    np.savez_compressed(options.output, **arrays)


if __name__ == "__main__":
    main()
