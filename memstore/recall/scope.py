"""Whether a policy covers a query, and the keys by which it is looked up without reading the others."""

from collections.abc import Mapping, Sequence

from memstore.recall.analyzer import readings, term_hash

Governs = Mapping[str, Sequence[str]]

_KEY_WORDS = 3


def _key(words: Sequence[str]) -> int:
    return term_hash(" ".join(words[:_KEY_WORDS]))


def _phrases(governs: Governs, name: str) -> list[set[tuple[str, ...]]]:
    return [phrase for phrase in map(readings, governs.get(name, ())) if phrase]


def policy_keys(governs: Governs) -> set[int]:
    """A query that the policy covers has at least one of these among its `QueryScope.keys`."""
    needed = _phrases(governs, "any_terms")
    if required := _phrases(governs, "all_terms"):
        # Any one of these would do. The longest is likely to be the rarest.
        needed = [max(required, key=lambda phrase: max((len("".join(words)), words) for words in phrase))]
    return {_key(words) for phrase in needed for words in phrase}


class QueryScope:
    def __init__(self, query: str) -> None:
        self._readings = readings(query)
        self._lines = [f" {' '.join(words)} " for words in self._readings]

    def keys(self) -> list[int]:
        starts = {
            words[start : start + length]
            for words in self._readings
            for start in range(len(words))
            for length in range(1, _KEY_WORDS + 1)
        }
        return [_key(words) for words in starts]

    def _has(self, phrase: set[tuple[str, ...]]) -> bool:
        return any(f" {' '.join(words)} " in line for words in phrase for line in self._lines)

    def is_covered_by(self, governs: Governs) -> bool:
        """By terms alone: `action_types` never exempts a query."""
        any_of, all_of = _phrases(governs, "any_terms"), _phrases(governs, "all_terms")
        return (
            bool(any_of or all_of)
            and not any(map(self._has, _phrases(governs, "excluded_terms")))
            and all(map(self._has, all_of))
            and (not any_of or any(map(self._has, any_of)))
        )
