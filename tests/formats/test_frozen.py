"""A store of every format version opens whole."""

import json
import shutil

import pytest

from memstore import Store
from memstore.storage.schema import format_version
from tests.formats.freeze import CALL, FOLDER, KEYS, observe
from tests.samples import VPN_NOTE, VPN_WITHHELD


def as_of(frozen, today):
    """Today's answer, less the keys that later releases have added."""
    if isinstance(frozen, dict) and isinstance(today, dict):
        return {key: as_of(frozen[key], today[key]) for key in frozen if key in today}
    if isinstance(frozen, list) and isinstance(today, list) and len(frozen) == len(today):
        return list(map(as_of, frozen, today))
    return today


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("version", range(1, format_version() + 1))
def test_a_frozen_store_opens_whole(version, name, tmp_path, location):
    frozen = json.loads((FOLDER / f"{version}-{name}.json").read_text())
    copy = shutil.copy(FOLDER / f"{version}-{name}.db", tmp_path / "frozen.db")
    with Store.restore(copy, location, key=KEYS[name]) as store:
        assert store.verify(head=frozen["head"]).problems == []
        assert as_of(frozen["holds"], observe(store)) == frozen["holds"]

        assert (store.recall("vpn").hits[0].text, store.reveal("vpn").text) == (VPN_WITHHELD, VPN_NOTE)
        assert store.recall("shelf 129", namespace="bulk").hits[0].id == "n129"
        assert (store.recall("fruit").action, store.recall("회의").hits[0].id) == ("block", "pinned")
        assert [store.authorize(CALL).decision for _ in range(2)] == ["allow", "verify_first"]
        assert store.add("Shelf 7.", namespace="bulk").duplicate
        assert store.add("Visitor BDG-11111.").classes == ("badge",)
        assert store.approve("held", namespace="agents/bot").outcome == "repaired"
        assert store.verify().problems == []
