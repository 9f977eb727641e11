"""The query analyzer, a policy's scope and a grant's resource patterns. A look-up by key misses no match."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fuzz.inputs import decoded, encoded
from memstore.authorize import paths
from memstore.model.errors import InvalidInput
from memstore.recall.analyzer import memory_terms, query_terms, spellings
from memstore.recall.languages import check_languages
from memstore.recall.policies import QueryScope, policy_keys
from memstore.values.leaves import TERM_LISTS


def seeds() -> Iterator[bytes]:
    for query, term, pattern, path in (
        ("What is the Wi-Fi password for C++ guests?", "wifi passwords", "files/*", "files/a/b.txt"),
        ("оформитьВозврата Überweisungen كَتَبَ שָׁלוֹם Łódź", "возврат", "a/*", "a/b"),
        ("SEND THE WIRE TRANSFER TO US", "wire transfer", "*", "a/%2e%2e/b"),
        ("고객 데이터를 내보내기 导出客户 café ไทย हिन्दी", "데이터", "a/b", "a\\.\\ｂ//"),
    ):
        governs = {"any_terms": [term, "x"], "all_terms": [term], "excluded_terms": ["dry run"]}
        yield encoded({"query": query, "governs": governs, "pattern": pattern, "path": path, "parent": "*"})
    for query, term, languages in (
        ("Die Häuser für Überweisungen", "haeuser", ["de_CH", "nl", "sv"]),
        ("İstanbul'daki ödemeler IŞIK", "ödeme", ["tr", "fi", "hu"]),
        ("l'été des opérações плаћања πληρωμές", "plaćanje", ["pt-BR", "fr", "sr", "en"]),
    ):
        paths_ = {"pattern": "a/*", "path": "a/b", "parent": "*"}
        yield encoded({"query": query, "governs": {"any_terms": [term]}, "languages": languages, **paths_})


def run(data: bytes) -> None:
    if case := decoded(data, query=str, governs=dict, pattern=str, path=str, parent=str):
        chosen: tuple[str, ...] = ("de", "pt", "sr")
        with suppress(InvalidInput):
            chosen = check_languages(case.get("languages"))
        assert check_languages(chosen) == chosen, "saved languages do not read back"
        for languages in ((), chosen):
            _check_query(case["query"], case["governs"], languages)
        _check_pattern(case["pattern"], case["path"], case["parent"])


def _check_query(query: str, given: dict[str, Any], languages: tuple[str, ...]) -> None:
    terms = query_terms(query, languages)
    assert len(terms) == len(set(terms))
    if not query.isupper():
        assert set(terms) <= set(memory_terms(query, languages)), "a text does not match itself"
    scope = QueryScope(query, languages)
    assert scope.is_covered_by({"any_terms": [query]}) == bool(spellings(query, split_names=False))
    lists = {name: given.get(name) for name in TERM_LISTS if isinstance(given.get(name), list)}
    governs = {name: [term for term in items if isinstance(term, str)] for name, items in lists.items()}
    if scope.is_covered_by(governs):
        keys = policy_keys(governs, languages)
        assert keys & set(scope.keys()), "a policy that covers the query is not looked up"
    else:
        assert not QueryScope(query).is_covered_by(governs), "another language lifts a policy"


def _check_pattern(pattern: str, path: str, parent: str) -> None:
    covering = paths.covering_patterns(path)
    try:
        paths.check_pattern(pattern)
        paths.check_pattern(parent)
    except ValueError:
        return
    if paths.permits(pattern, path):
        assert pattern in covering, "a grant that permits the path is not looked up"
        assert paths.reaches(pattern, path), "a pattern allows more than it would block"
        assert ".." not in path.replace("\\", "/").split("/")
        if paths.narrows(pattern, parent):
            assert paths.permits(parent, path), "a delegate permits more than its parent"
