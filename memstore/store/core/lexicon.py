"""Text to the terms of one store's index. An encrypted store keys them, so no dictionary finds them."""

from collections.abc import Collection

from memstore.recall import analyzer
from memstore.recall.needs import EVERYTHING
from memstore.recall.scope import Governs, QueryScope, policy_keys
from memstore.storage.cipher import Cipher
from memstore.store.core.configuration import Configuration


class Lexicon:
    def __init__(self, configuration: Configuration, cipher: Cipher | None) -> None:
        self._languages, self._cipher = tuple(configuration.languages), cipher

    def memory_terms(self, text: str) -> list[int]:
        return self._keyed(analyzer.memory_terms(text, self._languages))

    def query_terms(self, query: str) -> list[int]:
        return self._keyed(analyzer.query_terms(query, self._languages))

    def policy_keys(self, governs: Governs) -> list[int]:
        return self._keyed(policy_keys(governs, self._languages))

    def scope(self, query: str) -> tuple[QueryScope, list[int]]:
        """A query as policies read it, and the keys under which those that may cover it are filed."""
        scope = QueryScope(query, self._languages)
        return scope, self._keyed(scope.keys())

    def _keyed(self, terms: Collection[int]) -> list[int]:
        if self._cipher is None:
            return list(terms)
        return [term & ~EVERYTHING for term in self._cipher.keyed(list(terms))]
