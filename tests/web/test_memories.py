import pytest

from memstore.web.visit import PAGE_SIZE
from tests.web.support import (
    ADDRESS,
    CONTACT_NOTE,
    NAME,
    PASSWORD,
    SECRET_NOTE,
    signed,
)

VPN = "/memory?namespace=default&id=vpn"
WITHHELD = "The VPN password is [credential withheld]."


@pytest.fixture
def backend():
    """The other files take these screens through each back end."""
    return "sqlite"


@pytest.fixture
def store(open_store):
    store = open_store()
    store.add(SECRET_NOTE, id="vpn", verification_required=True)
    return store


def test_browsing_and_searching(store, reviewer):
    names = [f"note-{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"[: PAGE_SIZE + 1]]
    store.agent("bot").add_many([{"id": name, "text": "Prefers tabs."} for name in names])
    first = reviewer.open("/memories")
    second = reviewer.open(first.links["Next page"])
    assert [label for label in (*first.links, *second.links) if label.startswith("note-")] == names

    def search(**typed):
        links = reviewer.press(first, "Search", **typed).links
        return [label for label in links if label in (*names, "vpn")]

    assert search(words="vpn") == search(writer="host") == search(**{"class": "credential"}) == ["vpn"]
    assert search(words="vpn tabs", writer="host") == search(namespace="default") == ["vpn"]
    assert search(words=PASSWORD) == search(status="archived") == []


def test_an_edit_keeps_the_withheld_value_and_can_be_undone(store, reviewer):
    page = reviewer.open(VPN)
    assert "changed nothing" in reviewer.press(page, "Save").text
    page = reviewer.press(
        page, "Save", text=f"{WITHHELD}\r\nIt changes in May.", pinned="on", reason="Asked."
    )
    saved = store.reveal("vpn")
    assert (saved.text, saved.pinned) == (f"{SECRET_NOTE}\nIt changes in May.", True)
    assert signed(store, "update") == [(NAME, "Asked.")]
    assert f"All of version 1 {WITHHELD}" in page.text and PASSWORD not in page.html
    assert "Version 1 is back" in reviewer.press(page, "Bring back version 1").text
    assert (store.reveal("vpn").text, signed(store, "rollback")) == (SECRET_NOTE, [(NAME, None)])


def test_an_edit_leaves_the_other_fields_exactly_as_they_are(store, reviewer):
    text, metadata = "\nOne\r\ntwo\rthree ", {"size": 1.0, "note": "a\r\nb"}
    store.add(text, id="odd", metadata=metadata)
    reviewer.press(reviewer.open("/memory?namespace=default&id=odd"), "Save", priority="low")
    saved = store.get("odd")
    assert (saved.text, saved.metadata, saved.priority) == (text, metadata, "low")


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ({"metadata": "{\n'a'"}, "not valid JSON at line 2"),
        ({"metadata": "[1]"}, "metadata"),
        ({"text": "The VPN password is [Credential withheld]."}, "marker"),
        ({"text": "The VPN password is [credential witheld]."}, "marker"),
        ({"text": "Use [credential withheld] or [credential withheld]."}, "handed back twice"),
        ({"verification_required": ""}, "needs governs"),
    ],
)
def test_a_refused_edit_says_why_and_keeps_what_was_typed(store, reviewer, typed, problem):
    page = reviewer.press(reviewer.open(VPN), "Save", **typed)
    assert problem in page.text.partition("Not saved")[2][:200]
    form = next(form for form in page.forms if "Save" in form.buttons)
    assert {name: form.fields.get(name, "").replace("\r", "") for name in typed} == typed
    assert store.get("vpn").version == 1


def test_a_refused_edit_can_be_saved_with_its_fix(store, reviewer):
    store.add("Ana is the lead.", id="ana")
    refused = reviewer.press(reviewer.open("/memory?namespace=default&id=ana"), "Save", text=CONTACT_NOTE)
    assert ADDRESS not in reviewer.press(refused, "Save with the gate’s fix").html
    assert (store.reveal("ana").text, store.get("ana").action) == (CONTACT_NOTE, "verify_first")


def test_a_held_memory_is_approved_with_edits(store, reviewer):
    store.agent("bot", mode="quarantine").add(CONTACT_NOTE, id="ana")
    reviewer.press(
        reviewer.open(reviewer.open("/").links["ana"]), "Approve with edits", text="Ana is the lead."
    )
    assert store.agent("bot").recall("lead").hits[0].text == "Ana is the lead."


@pytest.mark.parametrize("label", ["Save", "Forget for good", "Bring back version 1", "False alarm"])
def test_a_stale_form_changes_nothing(store, reviewer, label):
    store.update("vpn", priority="high")
    stale = reviewer.open(VPN)
    store.forget("vpn")
    store.add(CONTACT_NOTE, id="vpn", verification_required=True)
    store.update("vpn", priority="high")
    head = store.log()[0]
    assert "has changed since" in reviewer.press(stale, label, text="Mine.", reason="Fine.").text
    assert store.log()[0] == head


def test_a_false_alarm_and_forgetting(store, reviewer):
    assert (
        PASSWORD in reviewer.press(reviewer.open(VPN), "False alarm", reason="A sample.", release="on").text
    )
    page, other_tab = reviewer.open(VPN), reviewer.open(VPN)
    assert "Forgot the memory" in reviewer.press(page, "Forget for good", reason="Asked.").text
    assert "already been sent" in reviewer.press(page, "Forget for good", reason="Asked.").text
    assert "already gone" in reviewer.press(other_tab, "Forget for good").text
    assert (len(store), signed(store, "waive")) == (0, [(NAME, "A sample.")])
    assert signed(store, "forget") == [(NAME, "Asked.")]


def test_what_an_agent_would_recall(store, reviewer):
    store.agent("aide", mode="repair").add(CONTACT_NOTE, id="ana")
    policy = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["mailbox"]}}
    store.add("Never share it.", id="rule", namespace="/", **policy)
    form, head = reviewer.open("/recall"), store.log()[0]
    blind = reviewer.press(form, "Preview", agent="aide", words="mailbox")
    cleared = reviewer.press(form, "Preview", agent="aide", words="mailbox", clearance="pii:contact")
    assert "block: the policy rule covers the query" in blind.text and "ana" not in blind.links
    assert "ana verify_first pii score" in cleared.text and "would read these values" in cleared.text
    assert ADDRESS not in cleared.html
    logged = [(entry.event, entry.actor, entry.detail["by"]) for entry in store.log(after=head.seq)]
    assert logged == [("preview", "host", NAME)] * 2
    assert "would recall nothing" in reviewer.press(form, "Preview", agent="aide", words="zebra").text
    assert "cannot be host" in reviewer.press(form, "Preview", agent="host", words="zebra").text


def test_a_preview_takes_the_namespaces_that_an_agent_also_reads(store, reviewer):
    store.add("The kiln is fired on Mondays.", id="kiln", namespace="shared")
    form = reviewer.open("/recall")
    assert "kiln" not in reviewer.press(form, "Preview", agent="aide", words="kiln").links
    assert "kiln" in reviewer.press(form, "Preview", agent="aide", words="kiln", reads="other, shared/").links
