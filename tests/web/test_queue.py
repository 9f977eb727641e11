import pytest

from memstore import ApprovalRequired, CallBlocked
from memstore.model.item_names import TEXT
from memstore.web.review import QUEUE_SIZE
from tests.web.support import ADDRESS, CONTACT_NOTE, NAME, PASSWORD, SECRET_NOTE, ask, refund_tool, signed


def test_an_empty_queue_says_what_would_come(reviewer):
    assert "Nothing waits for you" in reviewer.open("/").text


def test_a_card_says_why_it_is_there_and_what_approving_does(store, reviewer):
    bot = store.agent("bot")
    bot.add("The limit is 500.", id="old")
    bot.add(SECRET_NOTE, supersedes="old")
    bot.add("Ana is the lead.", id="ana")
    bot.update("ana", text=CONTACT_NOTE)
    bot.add(TEXT, memory_type="keyed_value", metadata={"likes": "tea", "email": ADDRESS})
    ask(refund_tool(store)[0], "1048")
    head = store.log()[0]

    page = reviewer.open("/")

    for words in (
        "refund 180 EUR",
        "refund on orders/1048 to [pii withheld]",
        "this very call once",
        "needs governs or an authority signal",
        "marked “verify first”",
        "Retires old The limit is 500.",
        "Replaces Ana is the lead.",
        "likes tea email [pii withheld]",
    ):
        assert words in page.text
    assert PASSWORD not in page.html and ADDRESS not in page.html
    assert store.log()[0] == head


def test_showing_is_logged_and_shows_one_item_once(store, reviewer):
    ask(refund_tool(store)[0], "1048")
    store.add(SECRET_NOTE)
    queue = reviewer.open("/")
    call, memory = reviewer.press(queue, "Show values", 0), reviewer.press(queue, "Show values", 1)
    assert (ADDRESS in call.text, PASSWORD in call.html) == (True, False)
    assert (ADDRESS in memory.html, PASSWORD in memory.text) == (False, True)
    assert signed(store, "request") == signed(store, "reveal") == [(NAME, None)]
    assert PASSWORD not in reviewer.press(memory, "Hide values").html


def test_calls_and_memories_are_rejected_together(store, reviewer):
    refund, refunded = refund_tool(store)
    ask(refund, "1048")
    store.add(SECRET_NOTE)
    page = reviewer.press_for_many(reviewer.open("/"), "Reject", reason=f"Not ours: {PASSWORD}")
    page = reviewer.press(page, "Reject for good")
    assert "Rejected 2 items." in page.text and page.tickets == []
    assert signed(store, "reject") == signed(store, "request") == [(NAME, "Not ours: [credential withheld]")]
    with pytest.raises(CallBlocked):
        refund("1048")
    assert refunded == []


def test_a_repeated_approval_changes_nothing_and_says_so(store, reviewer):
    refund, refunded = refund_tool(store)
    ask(refund, "1048")
    page, other_tab = reviewer.open("/"), reviewer.open("/")
    assert "Approved 1 item." in reviewer.press(page, "Approve").text
    refund("1048")
    ask(refund, "1048")
    head = store.log()[0]
    assert "already been sent" in reviewer.press(page, "Approve").text
    assert "Nothing was done to 1 item" in reviewer.press(other_tab, "Approve").text
    assert store.log()[0] == head
    with pytest.raises(ApprovalRequired):
        refund("1048")
    assert refunded == ["1048"]


@pytest.mark.parametrize("label", ["Approve", "Reject", "False alarm", "Show values"])
def test_a_stale_page_does_not_reach_another_memory_with_the_same_id(store, reviewer, label):
    store.add(CONTACT_NOTE, id="note")
    stale = reviewer.open("/")
    store.reject("note")
    store.add(f"Write to {ADDRESS} instead.", id="note")
    head = store.log()[0]
    assert "changed" in reviewer.press(stale, label, reason="Fine.").text
    assert store.log()[0] == head


def test_a_false_alarm_needs_a_reason_and_the_right_class(store, reviewer):
    store.add(CONTACT_NOTE, id="contact")
    store.add(SECRET_NOTE, id="vpn")
    assert "needs a reason" in reviewer.press(reviewer.open("/"), "False alarm").text
    assert "no item was selected" in reviewer.press_for_many(reviewer.open("/"), "Approve", item=[]).text
    page = reviewer.press_for_many(reviewer.open("/"), "False alarm", reason="Sample.", **{"class": "pii"})
    page = reviewer.press(page, "Release the values")
    assert "Called 1 item a false alarm" in page.text and "Nothing was done to vpn" in page.text
    assert [held.id for held in store.held()] == ["vpn"]


def test_a_false_alarm_for_all_waives_no_class_that_was_not_chosen(store, reviewer):
    store.add(CONTACT_NOTE, id="contact")
    store.add(SECRET_NOTE, id="vpn")
    page = reviewer.press_for_many(reviewer.open("/"), "False alarm", reason="Sample.")
    assert "needs its class" in page.text
    assert (len(store.held()), signed(store, "waive")) == (2, [])


def test_the_queue_is_oldest_first_in_pages_and_by_namespace_and_class(store, reviewer):
    names = [f"note-{letter}" for letter in "zyxwvutsrqponmlk"[: QUEUE_SIZE + 2]]
    refund, _ = refund_tool(store, "loom")
    for name in names:
        store.add(CONTACT_NOTE, id=name, namespace="kiln")
        ask(refund, name)
    store.add(SECRET_NOTE, id="note-vpn", namespace="loom")

    def ids(page):
        return [label for label in page.links if label.startswith("note-")]

    first = reviewer.open("/")
    assert ids(first) == names[:QUEUE_SIZE]
    assert ids(reviewer.open(first.links["Later memories"])) == [*names[QUEUE_SIZE:], "note-vpn"]
    later = reviewer.open(first.links["Later calls"])
    assert later.tickets[:-QUEUE_SIZE] == [
        request.id for request in store.requests(withheld=True)[QUEUE_SIZE:]
    ]
    assert ids(reviewer.open(first.links[f"loom{len(names) + 1}"])) == ["note-vpn"]
    credentials = reviewer.open(first.links["credential1"])
    assert (ids(credentials), len(credentials.tickets)) == (["note-vpn"], 1)
    assert "Nothing waits here" in reviewer.press(credentials, "Approve").text
