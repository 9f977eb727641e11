"""No edit, review or import swaps a value, loses one, shows one, or brings a memory back to life."""

import json
import re
from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from memstore import AdmissionRefused, Extent, Finding, InvalidMemory, Lifted, Put, Store
from memstore.model.limits import MAX_PINNED
from memstore.values.matcher import Matcher
from tests.authorize.examples import CALL, issue
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, holds

M = "[credential withheld]"
SSN = "536-22-1847"
BLOCK = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["refund"]}}
HOLD_DRAFTS = {
    "id": "hold-drafts",
    "effect": "quarantine",
    "message": "a draft needs review",
    "require": {"properties": {"memory": {"properties": {"source": {"not": {"const": "draft"}}}}}},
    "examples": {"pass": [{"text": "x"}], "fail": [{"text": "x", "source": "draft"}]},
}


def bot(store, **options):
    return store.agent("bot", namespace="default", **options)


def rules_of(violations):
    return [violation.rule for violation in violations]


# Markers

LABELS = {"staging": "stage", "prod": "production", "backup": "standby", "office": "workplace"}
LAYOUTS = [
    "{label} password: {value}",
    "## {label}\nuser: ops\npassword: {value}",
    "password: {value} ({label})",
]
REWORDINGS = [str, str.title, str.upper, "the {}".format, "**{}**".format, LABELS.get]


@given(st.data(), st.sampled_from(LAYOUTS), st.sampled_from(["\n", "; ", list]))
def test_an_edit_keeps_values_with_their_labels(data, layout, joint):
    assume(joint == "\n" or "\n" not in layout or joint is list)
    labels = data.draw(st.lists(st.sampled_from(sorted(LABELS)), min_size=2, unique=True))
    values = {label: f"Tq{number}!vmz2Lp" for number, label in enumerate(labels)}
    kept = data.draw(st.lists(st.sampled_from(labels), min_size=1, unique=True))
    names = {label: data.draw(st.sampled_from(REWORDINGS))(label) for label in kept}

    def fields(names, value_of):
        items = [layout.format(label=name, value=value_of(label)) for label, name in names.items()]
        return (
            {"text": "Logins.", "metadata": {"all": items}} if joint is list else {"text": joint.join(items)}
        )

    with Store(":memory:") as store:
        store.add(**fields({label: label for label in labels}, values.get), id="a", **RESTRICTED)
        markers = re.findall(r"\[credential withheld[ \d]*\]", str(store.get("a").to_dict()))
        store.update("a", **fields(names, dict(zip(labels, markers, strict=True)).get))
        assert fields(names, values.get).items() <= store.reveal("a").to_dict().items()


def test_labels_that_are_recapitalised_and_moved_keep_their_values(store):
    store.add("staging password: Tq1!vmz2Lp\nprod password: Tq2!vmz2Lp", id="a", **RESTRICTED)
    store.update("a", text=f"Prod password: [credential withheld 2]\nStaging password: {M}")
    assert store.reveal("a").text == "Prod password: Tq2!vmz2Lp\nStaging password: Tq1!vmz2Lp"


@pytest.mark.parametrize("mode", ["enforce", "repair", "shadow", "off"])
@pytest.mark.parametrize(
    "change",
    [
        {"text": f"The VPN password is {M}. New."},
        {"text": "The VPN password is [credential\nwithheld]."},
        {"text": r"The VPN password is \[credential withheld\]."},
        {"text": "The VPN password is [Credential Withheld]."},
        {"text": "The VPN password is <credential_withheld>."},
        {"text": f"The VPN password is {quote(M)}."},
        {"text": "The VPN password is &#91;credential&nbsp;withheld&#93;."},
        {"text": "Moved.", "metadata": {"password": M}},
    ],
)
def test_a_marker_that_comes_back_in_any_form_keeps_its_value_or_fails(store, mode, change):
    bot(store).add(VPN_NOTE, id="a", **RESTRICTED)
    store.configure(mode=mode)
    with suppress(InvalidMemory):
        bot(store).update("a", **change)
    assert holds(PASSWORD, store.reveal("a"))


def test_the_size_limit_is_on_what_is_stored_and_not_on_its_markers(store):
    text = "".join(f"pin {1000 + n}\n" for n in range(2000)) + "-" * 1_020_000
    store.add(text, id="a", **RESTRICTED)
    assert len(store.get("a").text) > 2**20
    store.update("a", source="audit")
    assert store.reveal("a").text == text


def test_a_repairs_label_goes_with_its_value(open_store):
    agent = bot(open_store(mode="repair"))
    agent.add(VPN_NOTE, id="a")
    agent.update("a", text="Rotated, and kept in the vault.")
    assert (agent.get("a").text, agent.get("a").action) == ("Rotated, and kept in the vault.", "verify_first")


# Other spellings of a value


@pytest.mark.parametrize(
    ("text", "copy"),
    [
        (f"His SSN is {SSN}.", "536221847"),
        (f"His SSN is {SSN}.", "536 22 1847"),
        ("Her e-mail is ana.reis@mailbox.org", "ana.reis%40mailbox.org"),
        ("Her mobile is +1 415 555 0173.", "4155550173"),
        ("The VPN password is Tq!vmz#Lp7", "Tq%21vmz%23Lp7"),
    ],
)
def test_another_spelling_of_a_value_is_withheld_too(store, text, copy):
    store.add(text, id="a", metadata={"link": f"/find?q={copy}"}, retrieval_terms=[copy], **RESTRICTED)
    with pytest.raises(AdmissionRefused, match="value-in-name"):
        store.add(text, id=f"user-{copy}", **RESTRICTED)
    assert not holds(copy, store.get("a"), store.log())
    assert store.recall(copy).hits == []


def test_numbers_in_separate_fields_do_not_spell_a_value(store):
    store.add(f"His SSN is {SSN}.", id="a", metadata={"sizes": [536, 22, 1847]}, **RESTRICTED)
    assert store.get("a").metadata == {"sizes": [536, 22, 1847]}


def test_a_password_that_is_an_everyday_word_is_not_hunted_through_the_note(store):
    store.add("The wifi password: welcome\nGuests get a welcome drink.", id="welcome-pack", **RESTRICTED)
    assert store.get("welcome-pack").text.endswith("\nGuests get a welcome drink.")


@pytest.mark.parametrize(
    ("text", "sought"),
    [
        ("Her IBAN is DE89 3704 0044 0532 0130 00.", "DE89370400440532013000"),
        ("Her IBAN is DE89370400440532013000.", "de89 3704 0044 0532 0130 00"),
        ("Her mobile is (415) 555-0173.", "+1 415 555 0173"),
        ("Her mobile is +44 7911 123456.", "07911 123456"),
        ("Lunch with Li\r\n  Wei on Monday.", "Li Wei"),
    ],
)
def test_find_knows_a_value_however_it_is_spaced(store, text, sought):
    store.add(text, id="a", **RESTRICTED)
    store.add("Wei and Li carry 415 parcels at gate 555.")
    assert [memory.id for memory in store.find(sought)] == ["a"]


# History and waivers


def test_a_rollback_withholds_what_history_does(store):
    store.add(f"My cat is called {PASSWORD}.", id="a", **RESTRICTED)
    store.update("a", text=VPN_NOTE)
    store.update("a", text="Nothing here.")
    store.rollback("a", 1)
    assert store.get("a").text == store.history("a")[0].text == f"My cat is called {M}."


def test_history_reads_each_version_a_fixed_number_of_times(store, monkeypatch):
    store.import_many(
        [{"id": "a", "text": f"The VPN password is Tq{n}!vmz", **RESTRICTED} for n in range(200)]
    )
    searches = []
    find = Matcher.find
    monkeypatch.setattr(Matcher, "find", lambda *args: searches.append(args) or find(*args))
    assert {version.text for version in store.history("a")} == {f"The VPN password is {M}"}
    assert len(searches) == 1


@pytest.mark.parametrize("stored", [True, False])
def test_a_waivers_reason_holds_no_value_of_the_memory(store, stored):
    memory = {"id": "a", "text": f"{VPN_NOTE} His SSN is {SSN}.", **RESTRICTED}
    store.waive(
        store.add(**memory).id if stored else memory, "pii", reason=f"unlike {PASSWORD}, it is a sample"
    )
    assert store.log(event="waive")[0].detail["reason"] == f"unlike {M}, it is a sample"


@pytest.mark.parametrize("named", [{}, {"id": "a"}])
def test_a_waiver_undoes_the_repair_and_the_same_memory_stays_one(open_store, named):
    store, memory = open_store(mode="repair"), {"text": VPN_NOTE, "priority": "low", **named}
    [imported] = store.import_many([memory])
    store.waive(imported.id, "credential", reason="a sample")
    waived = store.get(imported.id)
    assert (waived.text, waived.action, waived.priority, waived.governs) == (VPN_NOTE, "answer", "low", None)
    assert store.import_many([memory])[0].duplicate
    assert bot(store).add(**memory).duplicate
    assert len(store) == 1


def test_a_waiver_of_one_class_keeps_the_repair_for_the_other(open_store):
    store = open_store(mode="repair")
    store.add(f"{VPN_NOTE} His SSN is {SSN}.", id="a")
    store.waive("a", "credential", reason="a sample")
    memory = store.get("a")
    assert (memory.resource_sensitivity, memory.verification_required, memory.held) == ("pii", True, False)
    assert memory.text == f"{VPN_NOTE} His SSN is [pii withheld]."


def test_an_import_finds_its_memory_after_one_class_of_it_was_waived(open_store):
    store, memory = open_store(mode="repair"), {"text": f"{VPN_NOTE} His SSN is {SSN}."}
    store.waive(store.import_many([memory])[0].id, "credential", reason="a sample")
    assert store.import_many([memory])[0].duplicate


@pytest.mark.parametrize("named", [{}, {"id": "a"}])
@pytest.mark.parametrize("waived", ["credential", "pii"])
def test_add_finds_its_memory_after_one_class_of_it_was_waived(open_store, named, waived):
    store, memory = open_store(mode="repair"), {"text": f"{VPN_NOTE} His SSN is {SSN}.", **named}
    store.waive(store.add(**memory).id, waived, reason="a sample")
    assert store.add(**memory).duplicate
    assert len(store) == 1


# Policies


@pytest.mark.parametrize(
    "weakening",
    [
        {"allowed_action_hint": "answer"},
        {"governs": {"any_terms": ["lunch"]}},
        {"governs": None},
        {"status": "archived"},
        {"memory_type": "context"},
        {"expires_at": "2001-01-01"},
    ],
)
@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_policy_blocks_until_the_edit_that_weakens_it_is_approved(open_store, weakening, verb):
    store = open_store(rules=HOLD_DRAFTS)
    store.add("No refunds.", id="p", **BLOCK)
    assert store.update("p", source="draft", **weakening).outcome == "quarantined"
    store.update("p", text="Second thoughts.")
    store.rescan()
    assert store.recall("refund").action == "block"
    assert store.authorize({**CALL, "action_type": "refund"}).decision == "block"
    assert store.verify().problems == []
    getattr(store, verb)("p")
    assert (store.recall("refund").action == "block") == (verb == "reject")
    assert store.verify().problems == []


@pytest.mark.parametrize("verb", ["approve", "reject"])
@pytest.mark.parametrize("weakening", [{"allowed_action_hint": "answer"}, {"memory_type": "context"}])
def test_a_policy_with_a_held_edit_blocks_where_it_is_imported(open_store, weakening, verb):
    store = open_store(rules=HOLD_DRAFTS)
    store.add("No refunds.", id="p", **BLOCK)
    store.update("p", source="draft", **weakening)
    store.update("p", text="Second thoughts.")
    exported = json.loads(json.dumps(list(store.export())))
    with Store(":memory:") as other:
        [decision] = other.import_many(exported, trust_policies=True)
        assert (decision.outcome, other.recall("refund").action) == ("quarantined", "block")
        versions = other.history("p")
        assert other.import_many(exported, trust_policies=True)[0].duplicate
        assert other.history("p") == versions
        getattr(other, verb)("p")
        assert other.import_many(exported, trust_policies=True)[0].duplicate
        assert (other.recall("refund").action == "block") == (verb == "reject")
        assert other.verify().problems == []
    with Store(":memory:") as other:
        other.import_many(exported)
        assert other.recall("refund").action is None


@pytest.mark.parametrize("edit", [{}, {"allowed_action_hint": "answer"}])
def test_a_policy_that_a_rescan_held_blocks_where_it_is_imported(store, edit):
    store.add("No refunds.", id="p", source="draft", **BLOCK)
    store.configure(rules=HOLD_DRAFTS)
    if edit:
        store.update("p", **edit)
    with Store(":memory:") as other:
        other.import_many(store.export(), trust_policies=True)
        assert other.get("p").held
        assert store.recall("refund").action == other.recall("refund").action == "block"
        assert other.verify().problems == []


def test_rejecting_an_imported_edit_brings_back_the_version_before_it(open_store):
    store = open_store(mode="quarantine")
    store.add("Tea is at four.", id="a")
    store.update("a", text=VPN_NOTE)
    with Store(":memory:") as other:
        for _ in range(2):
            other.import_many({**memory, "namespace": "moved"} for memory in store.export())
        assert len(other.history("a", namespace="moved")) == 2
        other.reject("a", namespace="moved")
        assert [hit.text for hit in other.recall("tea", namespace="/").hits] == ["Tea is at four."]


@pytest.mark.parametrize("earlier", ["text", [3], {"text": "x"}, [[]]])
def test_malformed_earlier_versions_are_refused(store, earlier):
    [decision] = store.import_many([{"id": "a", "text": "x", "memstore": {"held": True, "earlier": earlier}}])
    assert (rules_of(decision.violations), len(store)) == (["schema"], 0)


def test_a_held_edit_comes_in_with_a_warning_if_the_version_before_it_cannot(store):
    state = {"held": True, "earlier": [{"text": "Tea is at four.", "priority": "soon"}]}
    [decision] = store.import_many([{"id": "a", "text": "Tea is at five.", "memstore": state}])
    assert (decision.outcome, rules_of(decision.warnings)) == ("quarantined", ["earlier-refused"])
    assert len(store.history("a")) == 1


def test_a_policy_in_the_root_binds_every_namespace(store):
    assert store.add("No refunds.", id="p", namespace="/", **BLOCK).warnings == ()
    agents = [store.agent("bot"), store.agent("aide", namespace="acme/support")]
    assert [handle.recall("refund").governed_by for handle in (store, *agents)] == [["p"]] * 3
    assert agents[0].authorize({**CALL, "agent_id": "bot", "action_type": "refund"}).decision == "block"
    with Store(":memory:") as other:
        other.import_many(store.export(), trust_policies=True)
        assert other.agent("bot").recall("refund").action == "block"
    store.update("p", namespace="/", allowed_action_hint="warn")
    assert agents[1].recall("refund").action == "warn"
    assert store.verify().problems == []
    store.forget("p", namespace="/")
    assert agents[1].recall("refund").action is None


def test_the_root_holds_nothing_else(store):
    refused = [
        *store.add_many([{"text": "A note.", "namespace": "/"}]),
        *store.agent("bot").add_many([{"text": "No refunds.", "namespace": "/", **BLOCK}]),
        *store.import_many([{"text": "No refunds.", "namespace": "/", **BLOCK}]),
    ]
    assert [decision.outcome for decision in refused] == ["refused"] * 3


@pytest.mark.parametrize("restriction", ["policy", "grant"])
def test_the_host_is_told_of_a_block_as_the_agent_would_be(store, restriction):
    call = {**CALL, "agent_id": "bot", "action_type": "refund"}
    issue(store, **call)
    if restriction == "policy":
        store.add("No refunds.", namespace="agents", **BLOCK)
    else:
        issue(store, **call, decision="block", namespace="agents/bot")
    assert store.authorize(call).decision == store.agent("bot").authorize(call).decision == "block"
    assert store.authorize(call, namespace="acme").decision == "allow"


# Status


@pytest.mark.parametrize("by", ["host", "bot"])
def test_rejecting_a_held_edit_does_not_undo_a_supersession(store, by):
    bot(store).add("Limit 500.", id="old")
    bot(store, mode="quarantine").update("old", text=VPN_NOTE)
    (store if by == "host" else bot(store)).add("Limit 50.", supersedes="old")
    store.reject("old")
    assert (store.get("old").text, store.get("old").status) == ("Limit 500.", "superseded")


def test_only_the_host_brings_back_what_it_superseded(store):
    store.import_many([{"text": "Limit 500.", "id": "old"}])
    store.add("Limit 50.", supersedes="old")
    store.import_many([{"text": "Limit 5,000.", "id": "old"}])
    with pytest.raises(AdmissionRefused, match="host-owned"):
        bot(store).update("old", status="active")
    with pytest.raises(AdmissionRefused, match="host-owned"):
        bot(store).keyed.put([Put("default", "old", {"status": "provisional"})])
    assert [hit.text for hit in store.recall("limit").hits] == ["Limit 50."]


@pytest.mark.parametrize("ids", [("a", "b"), ("b", "a")])
@pytest.mark.parametrize(
    "reactivate", [lambda s, id: s.update(id, status="active"), lambda s, id: s.rollback(id, 1)]
)
@pytest.mark.parametrize("review", ["approve", "reject"])
def test_a_memory_that_the_host_reactivated_stays_active(store, ids, reactivate, review):
    old, new = ids
    bot(store).add("Limit 500.", id=old)
    bot(store).add("Limit 50.", id=new, supersedes=old)
    bot(store, mode="quarantine").update(new, text=f"Limit 50. {VPN_NOTE}")
    reactivate(store, old)
    getattr(store, review)(new)
    exported = json.loads(json.dumps(list(store.export())))
    assert [memory.status for memory in store.list()] == ["active", "active"]
    for batches in ([exported], [[record] for record in exported]):
        with Store(":memory:") as other:
            for batch in batches:
                other.import_many(batch, trust_policies=True)
            assert list(other.export()) == exported


def test_a_held_memory_can_be_approved_after_its_target_became_the_hosts(store):
    bot(store).add("Limit 500.", id="old")
    bot(store, mode="quarantine").add(VPN_NOTE, id="new", supersedes="old")
    store.update("old", source="checked")
    assert "nothing-superseded" in rules_of(store.approve("new").warnings)
    assert store.get("old").status == "active"


def test_a_held_edit_can_be_rejected_after_others_took_its_pin(store):
    bot(store).add("Pinned.", id="a", pinned=True)
    bot(store, mode="quarantine").update("a", text=VPN_NOTE)
    bot(store).add_many({"text": f"Pin {n}.", "pinned": True} for n in range(MAX_PINNED))
    store.reject("a")
    assert store.get("a").text == "Pinned."


# Times


def test_an_older_import_leaves_the_newer_memory(store):
    store.import_many([{"id": "a", "text": "Newer.", "updated_at": "2024-01-01"}])
    [decision] = store.import_many([{"id": "a", "text": "Older.", "updated_at": "2023-01-01"}])
    assert (rules_of(decision.warnings), store.get("a").text) == (["older-than-stored"], "Newer.")


@pytest.mark.parametrize("moment", ["1969-07-20T20:17:00Z", "0001-01-01T00:00:00Z"])
def test_a_time_before_1970_is_kept(store, moment):
    store.import_many([{"id": "a", "text": "Landed.", "created_at": moment}])
    assert store.get("a").to_dict()["created_at"] == next(store.export())["created_at"] == moment


# Lifting


def jumpy(text):
    """An older detector, which takes a colleague for a private fact."""
    return [Finding("jumpy", "pii", (0, len(text)), Extent.UNSURE)] if "colleague" in text else []


def test_a_lift_takes_back_what_only_an_older_detector_gave(open_store):
    store = open_store(detectors=[jumpy], mode="repair")
    note = "Tom is a colleague."
    store.add(note, id="repaired", priority="low")
    store.update("repaired", source="chat")
    store.add("Sam is a team-mate.", id="replaced")
    store.add(note, id="declared", resource_sensitivity="pii")
    store.add(f"{VPN_NOTE} Ask a colleague.", id="both")
    store.add(VPN_NOTE, id="edited")
    store.update("edited", text=f"My cat is called {M}.")
    store.import_many([{"id": "old", "text": "Tom is new."}])
    store.import_many([{"id": "held", "text": note, "supersedes": "old"}], mode="quarantine")
    store.configure(detectors=[])
    before = list(store.export())

    lifted = tuple(Lifted(name, "default", ("pii",)) for name in ("repaired", "both", "held"))
    assert store.rescan().lifted == ()
    assert store.rescan(lift=True, dry_run=True).lifted == lifted
    assert (list(store.export()), store.log(event="lift")) == (before, [])
    assert store.rescan(lift=True).lifted == lifted

    seen = {memory.id: (memory.text, memory.action) for memory in store.list()}
    assert seen["repaired"] == seen["held"] == (note, "answer")
    assert seen["both"] == (f"{VPN_WITHHELD} Ask a colleague.", "verify_first")
    assert seen["declared"] == ("[pii withheld]", "verify_first")
    assert seen["edited"] == (f"My cat is called {M}.", "verify_first")
    assert (store.get("repaired").priority, store.get("old").status) == ("low", "superseded")
    assert [version.text for version in store.history("repaired")] == [note, note]
    assert {hit.id for hit in store.recall("ask").hits} == {"both"}
    assert store.log(event="lift", memory_id="both")[0].detail["lifted"] == ["pii"]
    assert (store.verify().problems, store.rescan(lift=True).lifted) == ([], ())
