"""What the wording of a query or a note shows, and the small models that weigh such signs.

The patterns are in `wording.toml`. The models are logistic regressions, which `training/ranking.py` fits and
writes to `weights.toml`.
"""

import re
from collections.abc import Mapping
from functools import cache

from memstore.recall.languages import word_lists

# Only so much of a text is read, so that a long one costs a recall no more than a short one.
OPENING = 500


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(word_lists("wording")[name], re.VERBOSE | re.DOTALL)


def shows(sign: str, text: str) -> bool:
    return _pattern(sign).search(text[:OPENING].lower().replace("\u2019", "'")) is not None


def picked(kind: str, text: str) -> str:
    """The words of this kind in the text."""
    return " ".join(_pattern(kind).findall(text[:OPENING]))


def is_likely(model: str, signs: Mapping[str, float]) -> bool:
    """A model has one set of weights for a store with vectors, which gives it `likeness`, and one without."""
    weights = word_lists("weights")[model]["vectors" if "likeness" in signs else "words"]
    return bool(weights["bias"] + sum(weights[name] * value for name, value in signs.items()) > 0)
