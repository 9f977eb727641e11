"""Recall in a store with `semantic=True`, with the real model."""

import subprocess
import sys

import pytest

from memstore import ConfigurationError, MissingExtra
from memstore.recall.embedding import DEFAULT_MODEL, Embedder, shared_embedder

NOTES = [
    "I drive a blue Prius.",
    "He plays the cello.",
    "Her dog is called Biscuit.",
    "The backend runs on Postgres 16.",
]


@pytest.fixture
def store(open_store):
    try:
        shared_embedder(DEFAULT_MODEL)
    except (MissingExtra, ConfigurationError) as error:
        pytest.skip(str(error))
    store = open_store(semantic=True, mode="repair")
    store.add_many([{"text": text} for text in NOTES])
    return store


def found(handle, query, **options):
    return [hit.text for hit in handle.recall(query, **options).hits]


def test_a_memory_is_found_by_its_meaning_alone(store):
    assert found(store, "what car do I own?") == ["I drive a blue Prius."]
    assert found(store, "musical instrument") == ["He plays the cello."]


def test_without_the_setting_it_is_not(store):
    store.configure(semantic=False)

    assert found(store, "musical instrument") == []


@pytest.mark.parametrize("query", ["tectonic plates", "", " ", '"', "\ud800", "\0"])
def test_an_unrelated_or_empty_query_finds_nothing(store, query):
    assert store.recall(query).action is None


def test_meaning_reorders_the_memories_that_share_a_word(store):
    store.add_many([{"text": "Ana often cooks spicy noodles for dinner."}, {"text": "Ana is tall."}])

    assert found(store, "What does Ana eat?", k=1) == ["Ana often cooks spicy noodles for dinner."]
    store.configure(semantic=False)
    assert found(store, "What does Ana eat?", k=1) == ["Ana is tall."]


def test_only_live_memories_within_reach_are_candidates(store):
    bot = store.agent("bot")
    bot.add("She plays the violin.", status="archived")
    bot.add("She plays the flute.", expires_at="2020-01-01")
    bot.forget(bot.add("She plays the oboe.").id)
    bot.add("She plays the piano.")

    assert found(bot, "musical instrument") == ["She plays the piano."]


def test_an_old_memory_is_found_by_meaning_among_many_later_ones(store):
    store.add_many({"text": f"Shelf {number} holds boxes."} for number in range(150))
    assert found(store, "musical instrument")[0] == "He plays the cello."


def test_a_long_memory_is_found_by_one_of_its_passages(store):
    filler = " ".join(f"The meeting on day {day} covered the release plan." for day in range(60))
    store.add(f"{filler}\n\nOn holiday she snorkels over coral reefs and swims with turtles.", id="long")
    assert store.recall("ocean activities").hits[0].id == "long"


def test_a_cleared_reader_finds_a_private_fact_by_its_meaning(store):
    store.add("Zed has asthma.", id="zed", resource_sensitivity="pii")
    cleared = store.agent("aide", namespace="default", clearance=["pii"])
    assert found(cleared, "wheezing lungs")[0] == "Zed has asthma."
    assert found(store, "wheezing lungs") == []


def test_no_credential_reaches_the_model_even_for_a_cleared_reader(store, monkeypatch):
    cleared = store.agent("assistant", namespace="default", clearance=["credential"])
    read, token_ids = [], Embedder._token_ids
    monkeypatch.setattr(Embedder, "_token_ids", lambda self, text: read.append(text) or token_ids(self, text))
    store.add("The VPN password is plum7Kettle-zq")

    assert found(cleared, "vpn password")[0] == "The VPN password is plum7Kettle-zq"
    assert any("The VPN password is" in text for text in read)
    assert not any("plum7" in text for text in read)


def test_a_process_without_the_extra_fails_and_does_not_fall_back(store, location):
    code = (
        "import sys; sys.modules['onnxruntime'] = None; import memstore;"
        "memstore.Store(sys.argv[1]).recall('cello')"
    )
    result = subprocess.run([sys.executable, "-c", code, str(location)], capture_output=True, text=True)

    assert result.stderr.splitlines()[-1].endswith(str(MissingExtra.named("semantic")))
