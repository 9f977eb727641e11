import pytest

from memstore import Store, WrongKey
from memstore.storage.cipher import generate_key
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, files_holding

KEY, OTHER = generate_key(), generate_key()


def test_no_memory_is_in_any_file_as_plain_text(tmp_path):
    with Store(tmp_path / "store.db", key=KEY) as store:
        store.add(VPN_NOTE, id="a", **RESTRICTED)
        store.update("a", source="chat")
        store.agent("bot", mode="quarantine").add(VPN_NOTE)
        store.add("Close valve two.", resource_sensitivity="safety_critical", **RESTRICTED)
        store.add("Prefers tabs.")
        store.backup(tmp_path / "backup.db")
        assert [files_holding(word, tmp_path) for word in (PASSWORD, "valve", "tabs")] == [[], [], []]


def test_an_encrypted_store_works_as_any_other(open_store):
    open_store(key=KEY).add(VPN_NOTE, id="a", **RESTRICTED)
    store = open_store(key=KEY)
    assert (store.recall("vpn").hits[0].text, store.reveal("a").text) == (VPN_WITHHELD, VPN_NOTE)
    assert store.add(VPN_NOTE, **RESTRICTED).duplicate


def test_the_key_comes_from_the_environment_or_a_file(open_store, tmp_path, monkeypatch):
    (tmp_path / "key").write_text(KEY + "\r\n", encoding="utf-8-sig")
    open_store(key=tmp_path / "key")
    for name, value in (("MEMSTORE_KEY", KEY), ("MEMSTORE_KEY_FILE", str(tmp_path / "key"))):
        with monkeypatch.context() as environment:
            environment.setenv(name, value)
            assert open_store().configuration()["encrypted"]


@pytest.mark.parametrize(
    ("key", "message"),
    [(None, "the store is encrypted"), (OTHER, "not the one"), ("correct horse", "32 random bytes")],
    ids=["none", "another", "passphrase"],
)
def test_a_wrong_key_is_a_clear_error(open_store, key, message):
    open_store(key=KEY)
    with pytest.raises(WrongKey, match=message) as error:
        open_store(key=key)
    assert str(key) not in str(error.value)


def test_a_key_for_a_plain_store_is_not_ignored(store, open_store):
    with pytest.raises(WrongKey, match="not encrypted"):
        open_store(key=KEY)


@pytest.mark.parametrize("first_key", [None, KEY], ids=["plain", "encrypted"])
def test_rotation(open_store, tmp_path, first_key):
    store, stale = open_store(key=first_key), open_store(key=first_key)
    store.add(VPN_NOTE, id="a", **RESTRICTED)
    store.update("a", source="chat")
    store.add("Prefers tabs.")
    store.recall("vpn")
    assert store.rotate_key(OTHER) == 2
    assert files_holding(PASSWORD, tmp_path) == []
    with pytest.raises(WrongKey):
        stale.add("Written under the old key.")
    for handle in (store, open_store(key=OTHER)):
        assert (handle.reveal("a").text, len(handle.history("a"))) == (VPN_NOTE, 2)
        assert (handle.recall("vpn").hits[0].id, handle.add("Prefers tabs.").duplicate) == ("a", True)
        assert handle.verify().problems == []
