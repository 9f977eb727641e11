"""Vectors are derived: made outside the lock, kept in step, erased, encrypted and rebuilt."""

import shutil

import pytest

from memstore import ConfigurationError, EmbeddingFailed, Put, Store
from memstore.storage.cipher import generate_key
from tests.at_rest import bytes_at_rest
from tests.formats.freeze import FOLDER
from tests.recall.embedders import WordEmbedder
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture
def store(open_store, embedder):
    store = open_store(embedder=embedder)
    store.agent("bot", namespace="default").add("Red car.", id="car")
    store.add("Grey cat.", id="cat")
    return store


def ids(handle, query, **options):
    return [hit.id for hit in handle.recall(query, **options).hits]


def stored_vectors(store, name):
    with store._engine.reading() as session:
        doc = session.memories.find("default", name).doc
        return session.vectors.load([doc])[doc]


def test_the_hosts_embedder_finds_a_memory_that_shares_no_word(store, embedder, open_store):
    assert (ids(store, "automobile"), ids(store, "tectonics")) == (["car"], [])
    embedder.sent.clear()
    assert ids(open_store(embedder=embedder), "feline") == ["cat"]
    assert "Grey cat." not in embedder.sent


def test_a_process_without_it_reads_by_id_and_does_nothing_quietly_different(store, open_store):
    other = open_store()
    assert other.get("car").text == "Red car."
    for call in (lambda: other.recall("car"), lambda: other.add("A note."), lambda: open_store(embedder=len)):
        with pytest.raises(ConfigurationError, match=r"embedder|semantic"):
            call()
    other.configure(semantic=False)
    assert (ids(store, "automobile"), ids(store, "car"), store.verify().problems) == ([], ["car"], [])


def test_vectors_follow_each_change_and_unchanged_text_is_not_sent_again(store, embedder):
    embedder.sent.clear()
    store.agent("bot", namespace="default").keyed.rename("default", {"car": "renamed"})
    store.update("renamed", source="chat")
    store.agent("bot", namespace="default").keyed.put([Put("default", "absent", None)])
    store.rescan()
    assert "Red car." not in embedder.sent
    store.update("cat", text="Blue car.")
    store.update("renamed", status="archived")
    assert (ids(store, "automobile"), ids(store, "feline")) == (["cat"], [])
    store.rollback("cat", 1)
    assert (ids(store, "feline"), store.verify().problems) == (["cat"], [])


def test_embedding_blocks_no_other_writer(store, embedder, open_store):
    rival, waiting = open_store(embedder=WordEmbedder(), timeout=0.2), ["first", "second"]
    embedder.before_each_call = lambda: waiting and rival.add("From a rival.", id=waiting.pop())
    store.add("A note.")
    store.update("cat", text="Black cat.")
    assert {"first", "second"} <= {memory.id for memory in store.list()}


def raises(texts):
    raise RuntimeError(f"cannot embed {texts}")


@pytest.mark.parametrize(
    "broken",
    [
        raises,
        lambda texts: None,
        lambda texts: [],
        lambda texts: [[float("nan")] * 256 for _ in texts],
        lambda texts: [[1.0] * 3 for _ in texts],
        lambda texts: [["a"] for _ in texts],
    ],
)
def test_a_failing_embedder_fails_the_write_and_nothing_is_stored(store, embedder, monkeypatch, broken):
    head = store.verify().head
    monkeypatch.setattr(WordEmbedder, "__call__", lambda self, texts: broken(texts))
    for call in (
        lambda: store.add_many([{"text": "zqcanary one"}, {"text": "Two."}]),
        lambda: store.recall("zqcanary"),
    ):
        with pytest.raises(EmbeddingFailed) as raised:
            call()
        assert "zqcanary" not in str(raised.value) and raised.value.__context__ is None
    assert store.verify().head == head


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_no_credential_is_sent_to_the_embedder(open_store, embedder, mode):
    store = open_store(embedder=embedder, mode=mode)
    store.add(f"{VPN_NOTE} Ask ana.reis@mailbox.org about {PASSWORD}.", **RESTRICTED)
    store.rescan()
    assert "mailbox" in str(embedder.sent)
    assert PASSWORD not in str(embedder.sent)


def test_vectors_are_erased_with_their_memory(store, location):
    first = stored_vectors(store, "cat")
    store.update("cat", text="Black cat.")
    second = stored_vectors(store, "cat")
    assert second in bytes_at_rest(location)
    assert store.forget("cat").complete
    assert first not in bytes_at_rest(location) and second not in bytes_at_rest(location)


def test_vectors_are_encrypted_and_outlast_a_new_key(store, embedder, location):
    pytest.importorskip("cryptography")
    plain = stored_vectors(store, "car")
    embedder.sent.clear()
    store.rotate_key(generate_key())
    assert plain not in bytes_at_rest(location)
    assert (ids(store, "automobile"), store.verify().problems) == (["car"], [])
    assert "Red car." not in embedder.sent


def test_another_embedder_builds_them_again(store):
    store.configure(embedder=WordEmbedder(size=128))
    assert (ids(store, "automobile"), store.verify().problems) == (["car"], [])


def test_a_build_that_fails_half_way_is_finished_by_the_next_recall(tmp_path, embedder):
    with Store(shutil.copy(FOLDER / "1-plain.db", tmp_path)) as store:
        store.add("Red car.", id="car")
        embedder.before_each_call = lambda: embedder.sent and 1 / 0
        with pytest.raises(EmbeddingFailed):
            store.configure(embedder=embedder)
        embedder.before_each_call = lambda: None
        assert (ids(store, "automobile"), store.verify().problems) == (["car"], [])
