import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from memstore.recall.ranking import best_in_context

FILLER = [f"Note {number} is about gardening." for number in range(5)]


def write(store, texts, namespace="default"):
    store.add_many([{"text": text} for text in texts], namespace=namespace)


def found(store, query):
    return [hit.text for hit in store.recall(query, namespace="/").hits]


def test_a_match_beside_the_best_one_passes_its_equal_elsewhere(store):
    question, answer, aside = "Which team did Jo sign with?", "Jo: the Wolves!", "Jo: the weather!"
    write(store, [aside, *FILLER, question, answer, "Lovely."])

    assert found(store, "Which team did Jo sign with?") == [question, answer, aside]


def test_context_does_not_cross_from_one_namespace_to_the_next(store):
    write(store, ["Jo: the weather!", *FILLER, "Which team did Jo sign with?"], "a")
    write(store, ["Jo: the Wolves!"], "b")

    _, second, third = store.recall("Which team did Jo sign with?", namespace="/").hits
    assert second.score == third.score


@given(st.lists(st.floats(0.01, 50), min_size=1, max_size=30), st.randoms())
def test_the_best_hit_does_not_depend_on_its_neighbours(scores, chance):
    places = np.array(sorted(chance.sample(range(40), len(scores))))

    _, [best] = best_in_context(np.arange(len(scores)), places, np.array(scores), 1)
    assert best == max(scores)
