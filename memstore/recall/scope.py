"""Whether a policy covers a query, and the keys by which it is looked up without reading the others.

Doubt counts for the policy. A term that brings a query into scope matches by any stem that a word may have,
and one that exempts it by the surest alone, so another language can widen a scope and never narrow it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import product

from memstore.recall.analyzer import spellings, term_hash
from memstore.recall.languages import Languages, stems, surest_stem

Governs = Mapping[str, Sequence[str]]
_Words = tuple[str, ...]
_Stems = Callable[[str], tuple[str, ...]]

_KEY_WORDS = 3


@lru_cache(maxsize=1 << 16)
def _any_stem(languages: Languages, word: str) -> tuple[str, ...]:
    return tuple({*stems(word, languages), surest_stem(word)})


@lru_cache(maxsize=1 << 16)
def _surest_stem(word: str) -> tuple[str, ...]:
    return (surest_stem(word),)


def _keys(beginnings: Iterable[_Words], languages: Languages) -> set[int]:
    stems_of = partial(_any_stem, languages)
    readings = {reading for words in beginnings for reading in product(*map(stems_of, words))}
    return {term_hash(" ".join(reading)) for reading in readings}


def _phrases(governs: Governs, name: str, *, split_names: bool) -> list[set[_Words]]:
    return [phrase for term in governs.get(name, ()) if (phrase := spellings(term, split_names=split_names))]


def policy_keys(governs: Governs, languages: Languages = ()) -> set[int]:
    """A query that the policy covers has at least one of these among its `QueryScope.keys`."""
    needed = _phrases(governs, "any_terms", split_names=True)
    if required := _phrases(governs, "all_terms", split_names=True):
        # Any one of these would do. The longest is likely to be the rarest.
        needed = [max(required, key=lambda phrase: max((len("".join(words)), words) for words in phrase))]
    return _keys((words[:_KEY_WORDS] for phrase in needed for words in phrase), languages)


class _Concordance:
    """Where each stem stands in a query."""

    def __init__(self, query: set[_Words], stems_of: _Stems) -> None:
        self._query, self._stems_of = query, stems_of

    @cached_property
    def _places(self) -> dict[str, set[int]]:
        places = defaultdict(set)
        # The gap after each spelling keeps a phrase from running on into the next.
        for place, word in enumerate(word for words in self._query for word in (*words, "")):
            for stem in self._stems_of(word) if word else ():
                places[stem].add(place)
        return places

    def has(self, phrase: set[_Words]) -> bool:
        return any(map(self._has_in_a_row, phrase))

    def _has_in_a_row(self, words: _Words) -> bool:
        starts: set[int] | None = None
        for offset, word in enumerate(words):
            here = {place - offset for stem in self._stems_of(word) for place in self._places.get(stem, ())}
            starts = here if starts is None else starts & here
            if not starts:
                return False
        return True


class _Reading:
    """A query, with names in camelCase either left whole or also split."""

    def __init__(self, query: str, languages: Languages, *, split_names: bool) -> None:
        self.spellings = spellings(query, split_names=split_names)
        self._phrases = partial(_phrases, split_names=split_names)
        self._may_say = _Concordance(self.spellings, partial(_any_stem, languages)).has
        self._says = _Concordance(self.spellings, _surest_stem).has

    def is_covered_by(self, governs: Governs) -> bool:
        any_of, all_of = self._phrases(governs, "any_terms"), self._phrases(governs, "all_terms")
        return (
            bool(any_of or all_of)
            and all(map(self._may_say, all_of))
            and (not any_of or any(map(self._may_say, any_of)))
            and not any(map(self._says, self._phrases(governs, "excluded_terms")))
        )


class QueryScope:
    def __init__(self, query: str, languages: Languages = ()) -> None:
        self._languages = languages
        self._whole = _Reading(query, languages, split_names=False)
        self._split = _Reading(query, languages, split_names=True)

    def keys(self) -> list[int]:
        beginnings = {
            words[start : start + length]
            for words in self._split.spellings
            for start in range(len(words))
            for length in range(1, _KEY_WORDS + 1)
        }
        return list(_keys(beginnings, self._languages))

    def is_covered_by(self, governs: Governs) -> bool:
        """By terms alone: `action_types` never exempts a query.

        Nor does part of a name, where the query is in scope without it: "refund it, noDryRun".
        """
        return self._whole.is_covered_by(governs) or self._split.is_covered_by(governs)
