"""What is left in SQLite's files. docs/postgres.md says what can be promised there."""

import random
import re
import sqlite3
import struct
from contextlib import closing

import pytest

from memstore import Store
from memstore.recall.analyzer import memory_terms
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, files_holding, holds

CANARY = "zqcanary77"


@pytest.fixture
def file_store(tmp_path):
    with Store(tmp_path / "store.db") as store:
        yield store


def test_a_forgotten_word_is_in_no_file(file_store, tmp_path):
    file_store.add(
        f"first {CANARY}", id="a", retrieval_terms=[CANARY], metadata={CANARY: CANARY}, memory_type=CANARY
    )
    file_store.update("a", text=f"second {CANARY} " + "long " * 5000)
    assert files_holding(CANARY, tmp_path)
    assert file_store.forget("a").complete
    assert files_holding(CANARY, tmp_path) == []
    assert file_store.verify().problems == []


@pytest.mark.parametrize("seed", range(2))
def test_nothing_is_left_in_any_page_after_much_churn(file_store, tmp_path, seed):
    rng = random.Random(seed)

    def text(number):
        return f"zq{number}x " * rng.choice([1, 3, 20, 90])

    file_store.add_many({"id": str(n), "text": text(n), "namespace": f"n{n % 4}"} for n in range(600))
    for number in rng.sample(range(600), 100):
        file_store.update(str(number), namespace=f"n{number % 4}", text=text(number))
    gone = set(rng.sample(range(600), 120))
    for position, number in enumerate(sorted(gone, key=lambda _: rng.random())):
        file_store.forget(str(number), namespace=f"n{number % 4}")
        if position == 60:
            file_store.compact()
    file_store.forget_namespace("n3")
    data = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert {n for n in range(600) if b"zq%dx" % n in data} == {n for n in range(600) if n % 4 != 3} - gone


def test_erasing_most_of_a_large_store_leaves_no_stale_copy(file_store, tmp_path):
    """With DELETE, this many scattered rows would make SQLite move some and leave copies behind."""
    rng = random.Random(0)
    names = rng.sample(range(6000), 6000)
    file_store.add_many(
        {"id": str(n), "text": f"zq{n}x " * rng.choice([1, 20, 60]), "namespace": "gone" if n % 5 else "kept"}
        for n in names
    )
    file_store.forget_namespace("gone")
    data = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert {int(n) for n in re.findall(rb"zq(\d+)x", data)} == set(range(0, 6000, 5))


def test_compact_gives_space_back_and_leaves_no_hash_of_a_word(file_store, tmp_path):
    file_store.add_many({"text": f"{CANARY} {n} " + "filler " * 300, "namespace": "big"} for n in range(200))
    file_store.add("Kept.")
    file_store.forget_namespace("big")
    before = (tmp_path / "store.db").stat().st_size
    assert file_store.compact().complete
    data = (tmp_path / "store.db").read_bytes()
    assert len(data) < before / 2
    assert struct.pack("<q", *memory_terms(CANARY)) not in data
    assert (len(file_store.recall("kept").hits), file_store.verify().problems) == (1, [])


@pytest.mark.parametrize(
    "finish", [lambda store, path: store.add("next"), lambda store, path: Store(path).close()]
)
def test_a_reader_holds_erasure_up_and_it_is_finished_later(file_store, tmp_path, finish):
    file_store.add(CANARY, id="a")
    with closing(sqlite3.connect(tmp_path / "store.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM log").fetchall()
        assert not file_store.forget("a").complete
        assert file_store.recall(CANARY).hits == []
        reader.rollback()
        finish(file_store, tmp_path / "store.db")
        assert files_holding(CANARY, tmp_path) == []


def test_the_log_cannot_confirm_a_guess(store):
    for _ in range(2):
        store.add("The door PIN is 4821.", id="a", **RESTRICTED)
        store.forget("a")
    first, second = (entry.detail["digests"] for entry in store.log(event="add"))
    assert first != second


def test_find_looks_in_every_field_and_version_and_shows_no_value(store):
    store.add(VPN_NOTE, id="text", **RESTRICTED)
    store.add(
        "Notes.", id="metadata", namespace="other", metadata={"password": PASSWORD.upper()}, **RESTRICTED
    )
    store.add(VPN_NOTE, id="earlier", **RESTRICTED)
    store.update("earlier", text="Rotated.")
    store.agent("bot", mode="quarantine").add(VPN_NOTE, id="held")
    store.add("Call my mobile on +44 7700 900418.", id="phone", **RESTRICTED)
    found = store.find(PASSWORD)
    assert {memory.id for memory in found} == {"text", "metadata", "earlier", "held"}
    assert [memory.id for memory in store.find("7700-900-418")] == ["phone"]
    assert not holds(PASSWORD, found, store.log())
