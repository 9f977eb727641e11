"""What a cosine means. One embedder gives 0.05 for unrelated texts and another 0.75, so each is measured."""

import math
from typing import NamedTuple

import numpy as np

from memstore.recall.segment import Array

# No two share a subject. A query may be about a few of them, so only medians are taken.
UNRELATED = (
    "The glacier retreated two kilometres in a century.",
    "Whisk the yolks until they turn pale.",
    "The defendant was acquitted on appeal.",
    "Copper conducts heat better than steel.",
    "She scored in the last minute of extra time.",
    "The compiler warns about an unused variable.",
    "Wheat prices fell after a record harvest.",
    "A sonnet has fourteen lines.",
    "The ferry is cancelled because of fog.",
    "He apologised for shouting at his cousin.",
    "Owls swallow their prey whole.",
    "The senate rejected the amendment.",
    "I ironed three shirts this morning.",
    "Saturn has dozens of moons.",
    "The wound should be kept clean and dry.",
    "Our warehouse ran out of cardboard boxes.",
    "The cathedral was rebuilt after a fire.",
    "Seven is a prime number.",
    "Tighten the bolt with a spanner.",
    "The drummer left the band during the tour.",
    "Monks copied manuscripts by candlelight.",
    "We laughed all the way home.",
    "The portrait was sold at auction.",
    "Cacti store water in their stems.",
    "Please sign in at reception.",
    "The toddler refused to wear mittens.",
    "Interest is charged on late payments.",
    "The lorry overturned on a roundabout.",
    "Thanks, that sounds fine to me.",
    "The soldiers camped beside the river.",
    "Verbs come last in Turkish.",
    "The sequel got poor reviews.",
)
_DEVIATION_PER_MEDIAN = 1.4826
# A tiny embedder can give every text that it does not know one vector. Rounding is then no likeness.
_LEAST_RANGE = 0.02


class Probe(NamedTuple):
    """A text's unit vector, and how its cosines are to be read."""

    vector: Array
    # Its cosine with a text that has nothing to do with it.
    baseline: float
    # The standard deviation of the likeness of such texts.
    noise: float

    def likeness(self, cosines: Array) -> Array:
        """From 0, for an unrelated text, to 1, for the same one."""
        return ((cosines - self.baseline) / max(1 - self.baseline, _LEAST_RANGE)).clip(0, 1)

    def by_chance(self, texts: int) -> float:
        """The likeness that the nearest of so many unrelated texts seldom passes."""
        return self.noise * max(3, math.sqrt(2 * math.log(texts)))


class Yardstick:
    def __init__(self, vectors: Array) -> None:
        """From an embedder's unit vectors for `UNRELATED`."""
        self._vectors = vectors
        pairs = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
        usual = float(np.median(pairs))
        deviation = _DEVIATION_PER_MEDIAN * float(np.median(np.abs(pairs - usual)))
        self._noise = deviation / max(1 - usual, _LEAST_RANGE)

    @property
    def size(self) -> int:
        return int(self._vectors.shape[1])

    def probe(self, vector: Array) -> Probe:
        return Probe(vector, float(np.median(self._vectors @ vector)), self._noise)
