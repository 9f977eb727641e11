"""The classifier with a sentence embedding among its features. Needs the `semantic` extra."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from memstore.detect.classifier import WEIGHTS, Classifier
from memstore.detect.normalise import MASK
from memstore.embedding import DEFAULT_MODEL, shared_embedder
from memstore.errors import DetectorUnavailable, MemstoreError

# The weights suit one model only. Its embedding of this sentence is saved with them.
PROBE = "Close the valve before the pump is opened."
_SAME_MODEL = 0.95  # a quantised copy passes


class SemanticClassifier(Classifier):
    name = "semantic"

    def __init__(self, model: str) -> None:
        super().__init__("semantic")
        try:
            self._embedder = shared_embedder(model)
        except MemstoreError as error:
            raise DetectorUnavailable(f"the semantic detector cannot run: {error}") from error
        with np.load(WEIGHTS) as arrays:
            self._embedding = arrays["semantic_embedding"].astype(np.float64)
            expected = arrays["semantic_probe"]
        probe = self._embedder.embed([PROBE])[0]
        if probe.shape != expected.shape or probe @ expected < _SAME_MODEL:
            raise DetectorUnavailable(
                f"the semantic detector was trained for {DEFAULT_MODEL}, and {model!r} is another model"
            )

    def _scores(self, passages: Sequence[str]) -> list[list[float]]:
        vectors = self._embedder.embed([passage.replace(MASK, "") for passage in passages])
        return [
            (vector @ self._embedding + scores).tolist()
            for scores, vector in zip(super()._scores(passages), vectors, strict=True)
        ]


@cache
def semantic_classifier(model: str) -> SemanticClassifier:
    return SemanticClassifier(model)
