"""Whether a policy covers a query, and the keys by which it is looked up without reading the others.

Doubt counts for the policy. A term that brings a query into scope matches by any stem that a word may have,
and one that exempts it by the surest alone, so another language can widen a scope and never narrow it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain, product, starmap

from memstore.recall.analyzer import memory_terms, query_words, spellings, term_hash
from memstore.recall.languages import Languages, stems, surest_stem
from memstore.values.leaves import TERM_LISTS

Governs = Mapping[str, Sequence[str]]
_Words = tuple[str, ...]
_Stems = Callable[[str], tuple[str, ...]]

# A policy is filed under at most this many words of a phrase.
_KEY_WORDS = 3
# How many of the best matches are searched for policies with no scope, whatever `k` is.
LEADERS = 5
# One or two words in common are often chance: a project's name, and "team".
SHARED_WORDS = 3


def states_a_scope(governs: Mapping[str, object] | None) -> bool:
    return any((governs or {}).get(name) for name in TERM_LISTS)


def covers_by_wording(wording: str, query: str, languages: Languages) -> bool:
    """For a policy with no terms. Pass its text less its values, so that a query cannot confirm a guess."""
    # Words are counted, not terms: one word may have several. So may two forms of it, which overlap.
    unmatched, shared = set(memory_terms(wording, languages)), 0
    for terms in query_words(query, languages):
        shared += not unmatched.isdisjoint(terms)
        unmatched.difference_update(terms)
    return shared >= SHARED_WORDS


@lru_cache(maxsize=1 << 16)
def _any_stem(languages: Languages, word: str) -> tuple[str, ...]:
    return tuple({*stems(word, languages), surest_stem(word)})


@lru_cache(maxsize=1 << 16)
def _surest_stem(word: str) -> tuple[str, ...]:
    return (surest_stem(word),)


def _keys(beginnings: Iterable[Sequence[_Words]]) -> set[int]:
    """A beginning is a few words in a row, each as the stems that it may have."""
    return set(map(term_hash, map(" ".join, chain.from_iterable(starmap(product, beginnings)))))


def _phrases(governs: Governs, name: str, *, split_names: bool) -> list[set[_Words]]:
    return [phrase for term in governs.get(name, ()) if (phrase := spellings(term, split_names=split_names))]


def policy_keys(governs: Governs, languages: Languages = ()) -> set[int]:
    """A query that the policy covers has at least one of these among its `QueryScope.keys`."""
    needed = _phrases(governs, "any_terms", split_names=True)
    if required := _phrases(governs, "all_terms", split_names=True):
        # Any one of these would do. The longest is likely to be the rarest.
        needed = [max(required, key=lambda phrase: max((len("".join(words)), words) for words in phrase))]
    beginnings = (words[:_KEY_WORDS] for phrase in needed for words in phrase)
    return _keys([_any_stem(languages, word) for word in words] for words in beginnings)


class _StemPositions:
    """Where each stem stands in a query."""

    def __init__(self, query: set[_Words], stems_of: _Stems) -> None:
        self._stems_of = stems_of
        self._places: dict[str, set[int]] = defaultdict(set)
        # The gap after each spelling keeps a phrase from running on into the next.
        for place, word in enumerate(word for words in query for word in (*words, "")):
            for stem in stems_of(word) if word else ():
                self._places[stem].add(place)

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
        words = spellings(query, split_names=split_names)
        self._phrases = partial(_phrases, split_names=split_names)
        self._may_say = _StemPositions(words, partial(_any_stem, languages)).has
        self._says = _StemPositions(words, _surest_stem).has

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
        self._query, self._languages = query, languages

    def keys(self) -> list[int]:
        beginnings: set[tuple[_Words, ...]] = set()
        for words in spellings(self._query, split_names=True):
            stemmed = [_any_stem(self._languages, word) for word in words]
            for length in range(1, _KEY_WORDS + 1):
                beginnings.update(zip(*(stemmed[start:] for start in range(length)), strict=False))
        return list(_keys(beginnings))

    def is_covered_by(self, governs: Governs) -> bool:
        """By terms alone: `action_types` never exempts a query.

        Nor does part of a name, where the query is in scope without it: "refund it, noDryRun".
        """
        return any(reading.is_covered_by(governs) for reading in self._readings)

    @cached_property
    def _readings(self) -> list[_Reading]:
        """Made when needed: for most queries no policy is filed under any key."""
        return [_Reading(self._query, self._languages, split_names=split) for split in (False, True)]
