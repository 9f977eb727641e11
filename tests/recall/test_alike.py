"""The newer of two near equals comes first, and a write names what it may replace."""

import pytest

from tests.recall.embedders import WordEmbedder

FILLER = [f"Shelf {name} holds boxes." for name in "uvwxyz"]


@pytest.fixture(params=[False, True], ids=["words", "vectors"])
def store(open_store, request):
    return open_store(mode="off", embedder=WordEmbedder() if request.param else None)


def write(store, earlier, later, **fields):
    store.add(earlier, id="earlier")
    store.add_many({"text": text} for text in FILLER)
    return store.add(later, id="later", **fields)


def ids(store, query, k=2):
    return [hit.id for hit in store.recall(query, k).hits]


def test_an_update_passes_the_stale_fact_although_it_is_longer(store):
    decision = write(store, "The choir rehearses on Monday.", "The choir now rehearses on Friday, upstairs.")

    assert (ids(store, "choir rehearses"), ids(store, "choir rehearses", 1)) == (
        ["later", "earlier"],
        ["later"],
    )
    assert decision.similar == ("earlier",)


def test_newer_is_by_date_and_not_by_order_of_writing(store):
    store.import_many(
        [
            {"id": "new", "text": "The choir now rehearses on Friday.", "updated_at": "2026-02-01"},
            {"id": "old", "text": "The choir rehearses on Monday.", "updated_at": "2025-02-01"},
        ]
    )
    assert ids(store, "choir rehearses") == ["new", "old"]


def test_a_newer_look_alike_that_lacks_a_word_of_the_query_stays_behind(store):
    write(store, "Ines takes winter boots in size 33.", "Leo takes winter boots in size 28.")

    assert ids(store, "Ines winter boots size") == ["earlier", "later"]


def test_a_memory_of_another_type_is_no_update(store):
    write(
        store, "The choir rehearses on Monday.", "The choir rehearses on time, always.", memory_type="policy"
    )

    assert ids(store, "choir rehearses") == ["earlier", "later"]


def test_scores_fall_and_the_first_hits_do_not_depend_on_k(store):
    for number in range(35):
        store.add(f"Otter {'seen ' * (number % 4)}at pond {number}.")
    everything = store.recall("otter pond", 35).hits

    assert [hit.score for hit in everything] == sorted((hit.score for hit in everything), reverse=True)
    for k in (1, 4, 10, 13):
        assert ids(store, "otter pond", k) == [hit.id for hit in everything[:k]]


def test_words_that_most_memories_have_make_none_similar(open_store):
    store = open_store(mode="off")
    store.add_many({"text": f"User likes thing{number}."} for number in range(20))
    store.add("User likes green tea.", id="tea")

    assert store.add("User likes jazz.").similar == ()
    assert store.add("User likes green tea no more.").similar == ("tea",)


def test_a_repeat_in_other_words_is_similar_by_its_vector(open_store):
    assert write(open_store(embedder=WordEmbedder()), "The car.", "The automobile.").similar == ("earlier",)
