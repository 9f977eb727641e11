"""Changes made around the API, with SQL, as somebody with access to the file would."""

import sqlite3
import zlib
from contextlib import closing

import pytest

from memstore import Store, StoreCorrupt
from memstore.storage.log import chain_hash
from memstore.storage.state import revision_of
from tests.samples import RESTRICTED, VPN_NOTE


@pytest.fixture
def path(tmp_path):
    with Store(tmp_path / "store.db") as store:
        store.add("The limit is 50.", id="a")
        store.update("a", source="wiki")
        store.add(VPN_NOTE, id="b", **RESTRICTED)
        store.add("No kiwis.", id="p", memory_type="policy", governs={"any_terms": ["fruit"]})
        store.add("Gone.", id="c")
        store.forget("c")
        store.reveal("b")
        assert store.verify().problems == []
    return tmp_path / "store.db"


def reworded(body):
    data = body[5:].replace(b"50", b"99")
    return body[:1] + zlib.crc32(data).to_bytes(4) + data


def tamper(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.create_function("reworded", 1, reworded)
        connection.executescript(script)


def problems(path, **options):
    with Store(path) as store:
        return " | ".join(store.verify(**options).problems)


COPY_ROW = """
    CREATE TEMP TABLE forged AS SELECT * FROM memories WHERE id = 'a';
    UPDATE forged SET ref = 99, id = 'forged';
    INSERT INTO memories SELECT * FROM forged;
"""


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("UPDATE log SET actor = 'bot' WHERE seq = 3", "log entry 3 was edited"),
        ("UPDATE log SET detail = 'x' WHERE seq = 3", "log entry 3 cannot be read"),
        ("DELETE FROM log WHERE seq = 4", "log entries 4 to 4 were removed"),
        ("DELETE FROM log WHERE seq = 1", "log entries 1 to 1 were removed"),
        ("UPDATE contents SET body = reworded(body) WHERE doc = 2", "number 1 was changed around the gate"),
        (
            "UPDATE contents SET body = reworded(body) WHERE doc = 1",
            "version 1 of memory number 1 was changed",
        ),
        ("UPDATE memories SET classes = '' WHERE id = 'b'", "changed around the gate"),
        ("UPDATE memories SET space = 'rival/' WHERE id = 'b'", "changed around the gate"),
        ("UPDATE memories SET doc = 1, version = 1 WHERE id = 'a'", "changed around the gate"),
        (COPY_ROW, "number 99 was inserted around the gate"),
        ("DELETE FROM memories WHERE id = 'p'", "removed without `forget`"),
        ("DELETE FROM past_versions", "removed without `forget`"),
        ("DELETE FROM index_policies", "search index"),
        ("DELETE FROM index_tail WHERE doc = 2", "search index"),
    ],
)
def test_verify_finds(path, script, problem):
    tamper(path, script)
    assert problem in problems(path)


def test_a_cut_tail_is_found_only_against_a_saved_head(path):
    with Store(path) as store:
        head = store.verify().head
        store.reveal("b")
    assert problems(path, head=head) == ""
    tamper(path, "DELETE FROM log WHERE event = 'reveal'")
    assert (problems(path), "tail was cut" in problems(path, head=head)) == ("", True)


def test_a_rewritten_chain_is_found_only_against_a_saved_head(path):
    with Store(path) as store:
        head = store.verify().head
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE log SET actor = 'bot' WHERE seq = 2")
        previous = ""
        for *row, _ in connection.execute("SELECT * FROM log ORDER BY seq").fetchall():
            previous = chain_hash(previous, row)
            connection.execute("UPDATE log SET hash = ? WHERE seq = ?", (previous, row[0]))
    assert (problems(path), "was rewritten" in problems(path, head=head)) == ("", True)


def test_a_mode_changed_around_configure_is_found(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        document = connection.execute("SELECT document FROM settings").fetchone()[0].replace("enforce", "off")
        connection.execute("UPDATE settings SET document = ?", (document,))
    with pytest.raises(StoreCorrupt, match="configuration"):
        Store(path)
    tamper(path, f"UPDATE settings SET revision = '{revision_of(document)}'")
    assert "without `configure`" in problems(path)


def test_a_rescan_rebuilds_the_index(path):
    tamper(path, "DELETE FROM index_policies; DELETE FROM index_tail")
    with Store(path) as store:
        store.rescan()
        assert (store.verify().problems, store.recall("fruit").governed_by) == ([], ["p"])


@pytest.mark.parametrize("rewrite", [Store.rescan, lambda store: store.rotate_key(bytes(32))])
def test_rewriting_a_forged_memory_does_not_vouch_for_it(path, rewrite):
    tamper(path, "UPDATE contents SET body = reworded(body) WHERE doc = 2")
    with Store(path) as store:
        rewrite(store)
        assert "changed around the gate" in store.verify().problems[0]


def test_a_tampered_backup_is_not_restored(path, tmp_path):
    tamper(path, COPY_ROW)
    with pytest.raises(StoreCorrupt, match="not restored"):
        Store.restore(path, tmp_path / "new.db")
    assert not (tmp_path / "new.db").exists()
