"""Every write is judged with no lock held, and saved only if what it was judged on still stands."""

import subprocess
import sys

import pytest

from memstore import AdmissionRefused, Gate, InvalidMemory, Put, VersionConflict
from memstore.model.limits import MAX_PINNED
from tests.samples import RESTRICTED, VPN_NOTE, VPN_WITHHELD


class Meanwhile:
    """A detector that lets somebody else write while it runs, as a slow one would."""

    def __init__(self):
        self.actions = []

    def __call__(self, text):
        if self.actions and " " in text:
            self.actions.pop(0)()
        return []


def bot(store, **options):
    return store.agent("bot", namespace="default", **options)


@pytest.fixture
def meanwhile():
    return Meanwhile()


@pytest.fixture
def store(open_store, meanwhile):
    store = open_store(detectors=[meanwhile])
    bot(store).add("Version one.", id="a")
    bot(store).update("a", text="Version two.")
    bot(store).add("Before the edit.", id="held")
    bot(store, mode="quarantine").update("held", text=VPN_NOTE)
    return store


@pytest.fixture
def rival(store, open_store):
    """It does not wait for the lock, so it fails if the detector holds that."""
    return open_store(detectors=[Meanwhile()], timeout=0.2)


WRITES = {
    "add": lambda store: store.add("A new note."),
    "add_many": lambda store: store.add_many([{"text": "A new note."}, {"text": "And another."}]),
    "update": lambda store: store.update("a", text="Version three."),
    "rollback": lambda store: store.rollback("a", 1),
    "approve": lambda store: store.approve("held", text="After the review.", **RESTRICTED),
    "reject": lambda store: store.reject("held"),
    "waive": lambda store: store.waive("held", "credential", reason="a sample"),
    "waive a new one": lambda store: store.waive({"text": VPN_NOTE}, "credential", reason="a sample"),
    "import": lambda store: store.import_many([{"text": "An old note."}]),
    "put": lambda store: bot(store).keyed.put([Put("default", "a", {"text": "Version three."})]),
    "rename": lambda store: bot(store).keyed.rename("default", {"a": "b"}),
}


@pytest.mark.parametrize("verb", WRITES)
def test_a_running_detector_blocks_no_other_writer(store, rival, meanwhile, verb):
    meanwhile.actions = [lambda: rival.add("From a rival.", id="rival")]
    WRITES[verb](store)
    assert store.get("rival").text == "From a rival."
    assert store.log(outcome="refused") == []


def test_an_edit_is_judged_again_on_what_a_rival_wrote(store, rival, meanwhile):
    meanwhile.actions = [lambda: rival.update("a", source="rival")]
    store.update("a", text="Version three.")
    assert (store.get("a").text, store.get("a").source, store.get("a").version) == (
        "Version three.",
        "rival",
        4,
    )

    meanwhile.actions = [lambda: rival.update("a", source="again")]
    with pytest.raises(VersionConflict):
        store.update("a", text="Too late.", expected_version=4)


def test_a_write_is_judged_again_under_new_settings(store, rival, meanwhile):
    meanwhile.actions = [lambda: rival.configure(mode="quarantine")]
    assert store.add(VPN_NOTE).outcome == "quarantined"


def test_an_edit_gets_its_turn_among_busy_rivals(store, rival, meanwhile):
    done = []

    def interfere():
        done.append(rival.update("a", source=f"rival-{len(done)}"))

    meanwhile.actions = [interfere] * 3
    store.update("a", text="Version three.")
    assert (len(done), store.get("a").text, store.get("a").source) == (3, "Version three.", "rival-2")


def test_a_keyed_call_does_all_or_nothing_and_logs_its_refusal(store):
    pins = [Put("default", f"pin{n}", {"text": "A pin.", "pinned": True}) for n in range(MAX_PINNED + 1)]
    for puts, rule in (
        (pins, "pinned-limit"),
        ([Put("default", "b", {"text": VPN_NOTE})], "sensitive-needs-authority"),
    ):
        with pytest.raises(AdmissionRefused, match=rule):
            bot(store).keyed.put([Put("default", "a", None), *puts])
        assert [memory.id for memory in store.list()] == ["a"]
        assert store.log(limit=1)[0].detail["rules"][0] == rule
    assert store.verify().problems == []


@pytest.mark.parametrize("mode", ["enforce", "repair", "quarantine", "shadow"])
@pytest.mark.parametrize("memory", [{"text": VPN_WITHHELD}, {"text": "Wifi.", "source": "[pii withheld]"}])
def test_the_gate_alone_decides_on_a_marker_as_a_store_does(open_store, mode, memory):
    checked, [added] = Gate(mode=mode).check(memory), open_store(mode=mode).add_many([memory])
    assert (checked.outcome, checked.violations, checked.warnings) == (
        added.outcome,
        added.violations,
        added.warnings,
    )
    assert (checked.outcome == "refused") == (mode != "shadow" and (mode != "repair" or "source" in memory))


def test_repair_stores_a_quoted_marker_as_plain_text_that_can_be_edited(open_store):
    agent = bot(open_store(mode="repair"))
    quoting = {"text": "We will write to [pii withheld]."}
    assert [warning.rule for warning in agent.add(**quoting, id="a").warnings] == ["withheld-marker"]
    agent.update("a", text="On Monday we will write to [pii withheld].")
    assert (agent.get("a").text, agent.get("a").withheld) == (
        "On Monday we will write to [pii withheld].",
        False,
    )

    agent.add(VPN_NOTE, id="vpn", **RESTRICTED)
    with pytest.raises(InvalidMemory, match="marker"):
        agent.keyed.put([Put("default", "moved", {"text": VPN_WITHHELD}), Put("default", "vpn", None)])


def test_a_process_that_only_reads_loads_no_detector(store, location):
    code = (
        "import sys, memstore; store = memstore.Store(sys.argv[1]); store.recall('version'); store.list(); "
        "store.agent('bot', namespace='default').keyed.peek('default', 'a'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, str(location)], text=True).split()
    assert "memstore.store.recalling" in loaded
    assert [name for name in loaded if name.startswith(("memstore.detect", "memstore.admission.judge"))] == []
