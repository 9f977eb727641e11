"""Words and meaning in one ranking, whatever the scale of the embedder's cosines."""

import numpy as np
import pytest

from memstore.recall.ranking import fuse
from memstore.recall.vectors import UNRELATED, QueryVector
from tests.recall.embedders import WordEmbedder

NOTES = {"car": "Red car.", "cat": "Grey cat.", "nuts": "Salted peanuts."}
TOPICS = [{"car", "automobile"}, {"cat", "feline"}, {"peanuts"}]


def crowded(texts):
    """Unrelated texts have a cosine of 0.8."""
    vectors = np.array(WordEmbedder()(texts))
    return np.pad(
        vectors / np.linalg.norm(vectors, axis=1, keepdims=True), ((0, 0), (0, 1)), constant_values=2
    )


def by_topic(texts):
    """Gives zeros for a text that it does not know."""
    return [[float(any(word in text.lower() for word in topic)) for topic in TOPICS] for text in texts]


def by_topic_or_other(texts):
    """Gives all such texts one vector."""
    return [[*vector, 0.3] for vector in by_topic(texts)]


def ids(store, query, k=5):
    return [hit.id for hit in store.recall(query, k).hits]


@pytest.mark.parametrize(
    ("embedder", "others"),
    [(WordEmbedder(), 0), (crowded, 0), (crowded, 5000), (by_topic, 0), (by_topic_or_other, 0)],
)
def test_any_embedder_finds_what_is_alike_and_nothing_else(open_store, embedder, others):
    store = open_store(embedder=embedder, mode="off")
    store.add_many({"id": name, "text": text} for name, text in NOTES.items())
    store.add_many({"text": f"w{number} v{number}"} for number in range(others))

    assert (ids(store, "automobile"), ids(store, "feline")) == (["car"], ["cat"])
    assert [ids(store, query) for query in ("tectonics", "Who wrote Hamlet?", "boiling point")] == [[]] * 3


def test_scores_do_not_depend_on_the_scale_of_the_cosines(open_store):
    store = open_store(embedder=WordEmbedder())
    store.add_many({"text": text} for text in ["Red car.", "Old blue automobile, sold.", "Red cat."])
    plain = {hit.text: hit.score for hit in store.recall("red automobile").hits}
    store.configure(embedder=crowded)

    assert len(plain) == 3
    assert {hit.text: hit.score for hit in store.recall("red automobile").hits} == pytest.approx(
        plain, abs=0.05
    )


def test_a_word_that_the_embedder_does_not_know_is_still_found(open_store):
    store = open_store(embedder=by_topic)
    store.add_many([{"id": "invoice", "text": "Invoice ZX4471 is filed."}, {"text": "Red car."}])

    assert ids(store, "ZX4471") == ["invoice"]


def test_words_decide_when_the_query_is_put_in_a_memorys_terms_and_not_when_they_are_chance():
    probe = QueryVector(np.empty(0), baseline=0, noise=0.07)

    assert fuse(np.array([0.8, 0.1]), np.array([0.55, 0.7]), probe, 100).argmax() == 0
    assert fuse(np.array([0.2, 0.0]), np.array([0.15, 0.35]), probe, 100).argmax() == 1


def test_the_embedder_is_measured_once_and_then_sent_only_the_query(open_store):
    store = open_store(embedder=(embedder := WordEmbedder()))
    store.add("Red car.")
    store.recall("automobile")
    store.recall("feline")

    assert embedder.sent == ["Red car.", *UNRELATED, "automobile", "feline"]
