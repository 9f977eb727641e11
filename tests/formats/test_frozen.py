"""A store of every format version opens whole."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from memstore import Store
from memstore.cli import cli
from memstore.model.classes import MARKER
from memstore.storage.schema import format_version
from memstore.store.opening import save_configuration
from tests.formats.freeze import CALL, FOLDER, KEYS, embedder, freeze, observe
from tests.samples import VPN_NOTE, VPN_WITHHELD


def as_of(frozen, today):
    """Today's answer, less the keys and the markers' numbers that later releases have added."""
    if isinstance(today, str) and today != frozen:
        return MARKER.sub(r"[\1 withheld]", today)
    if isinstance(frozen, dict) and isinstance(today, dict):
        return {key: as_of(frozen[key], today[key]) for key in frozen if key in today}
    if isinstance(frozen, list) and isinstance(today, list) and len(frozen) == len(today):
        return list(map(as_of, frozen, today))
    return today


@pytest.fixture
def frozen_file(version, name, tmp_path_factory):
    """A format is frozen when it is released. Until then, the store that would be frozen stands in."""
    folder, file = FOLDER, f"{version}-{name}.db"
    if version == format_version() and not (FOLDER / file).exists():
        freeze(folder := tmp_path_factory.mktemp("unreleased"))
    return folder / file


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("version", range(1, format_version() + 1))
def test_a_frozen_store_opens_whole(version, name, frozen_file, tmp_path, location):
    frozen = json.loads(frozen_file.with_suffix(".json").read_text())
    copy = shutil.copy(frozen_file, tmp_path / "frozen.db")
    Store.restore(copy, location, key=KEYS[name]).close()
    with Store(location, key=KEYS[name], embedder=embedder if version > 1 else None) as store:
        assert store.verify(head=frozen["head"]).problems == []
        assert as_of(frozen["holds"], observe(store)) == frozen["holds"]

        assert (store.recall("vpn").hits[0].text, store.reveal("vpn").text) == (VPN_WITHHELD, VPN_NOTE)
        assert store.recall("shelf 129", namespace="bulk").hits[0].id == "n129"
        assert (store.recall("fruit").action, store.recall("회의").hits[0].id) == ("block", "pinned")
        assert [store.authorize(CALL).decision for _ in range(2)] == ["allow", "verify_first"]
        assert store.add("Shelf 7.", namespace="bulk").duplicate
        assert store.add("Visitor BDG-11111.").classes == ("badge",)
        assert store.waive("badge", "badge", reason="a sample").classes == ()
        assert store.approve("held", namespace="agents/bot").outcome == "repaired"
        assert store.verify().problems == []


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("version", range(2, format_version() + 1))
def test_vectors_languages_kinds_refs_and_signed_grants_still_work(name, frozen_file, tmp_path):
    refs = json.loads(frozen_file.with_suffix(".json").read_text())["holds"]["refs"]
    copy = shutil.copy(frozen_file, tmp_path)
    with Store(copy, key=KEYS[name], embedder=embedder) as store:
        reader = store.agent("reader", namespace="home", clearance=["pii:contact"])
        assert [reader.recall(query).hits[0].id for query in ("sofa", "Haus")] == ["couch", "houses"]
        assert not reader.get("contact").withheld
        assert store.resolve(refs[0]) in VPN_NOTE
        assert store.authorize(CALL | {"agent_id": "clerk"}).decision == "allow"
        store.drop_issuer("desk")
        assert store.authorize(CALL | {"agent_id": "clerk"}).decision != "allow"


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("version", [1, 2])
def test_what_was_stored_before_there_were_runs_is_trusted(name, frozen_file, tmp_path):
    with Store(shutil.copy(frozen_file, tmp_path), key=KEYS[name]) as store:
        known = {(m.trusted, m.origins, m.run) for m in store.list(namespace="/", limit=1000)}
        assert known == {(True, (), None)}


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("version", range(3, format_version() + 1))
def test_runs_origins_and_proposals_still_work(name, frozen_file, tmp_path):
    with Store(shutil.copy(frozen_file, tmp_path), key=KEYS[name], embedder=embedder) as store:
        aide, call = store.agent("aide"), CALL | {"agent_id": "aide"}
        assert (len(aide.start_run("friday").origins), len(aide.get("derived").origins)) == (26, 25)
        assert [bool(aide.start_run(day).authorize(call)) for day in ("sunday", "monday")] == [True, False]
        assert store.grants(agent_id="aide")[0].uses == 2
        tea, proposal = aide.recall("four").hits
        store.endorse(proposal.id, namespace=aide.namespace)
        store.undo(origin="email:inbox/0")
        live = {memory.id: memory.text for memory in aide.list(live_only=True)}
        assert live == {"endorsed": "The shop opens at nine.", tea.id: "Tea is at five."}
        assert store.verify().problems == []


def test_an_upgrade_learns_from_the_log_what_was_repaired_and_superseded(tmp_path):
    with Store(shutil.copy(FOLDER / "1-plain.db", tmp_path)) as store:
        known = {record["id"]: record["memstore"] for record in store.export()}
        assert known["old"]["retired_by"] == "host"
        assert [name for name, state in known.items() if "repair" in state] == ["vpn"]
        store.waive("vpn", "pii", reason="a sample")
        store.waive("vpn", "credential", reason="a sample")
        assert (store.get("vpn").action, store.get("vpn").governs) == ("answer", None)
        assert store.verify().problems == []


def test_a_label_that_no_repair_would_have_chosen_is_the_writers(tmp_path):
    with Store(tmp_path / "store.db", mode="repair") as store:
        store.add(VPN_NOTE, id="a", resource_sensitivity="export")
    # Format 1 kept nothing of a repair but its log entry.
    with Store(tmp_path / "store.db") as store, store._engine.writing() as session:
        session.memories.rewrite(replace(session.memories.find("default", "a"), repair=None), ungated=False)
        save_configuration(session, replace(session.configuration, records_format=1), "configure")
    with Store(tmp_path / "store.db") as store:
        assert store.log(event="upgrade")
        assert store.rescan(lift=True).lifted == ()
        assert store.get("a").resource_sensitivity == "export"


def test_looking_at_an_older_store_does_not_upgrade_it(tmp_path):
    old = Path(shutil.copy(FOLDER / "1-plain.db", tmp_path))
    Store.restore(old, tmp_path / "restored.db").close()
    assert CliRunner().invoke(cli, ["check", "Visitor BDG-11111.", "--db", str(old)]).exit_code == 1
    assert CliRunner().invoke(cli, ["rescan", "--lift", "--dry-run", "--db", str(old)]).exit_code == 0
    assert old.read_bytes() == (FOLDER / "1-plain.db").read_bytes()
