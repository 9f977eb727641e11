"""Answering many at once."""

from tests.web.browser.desk import every_way
from tests.web.support import CONTACT_NOTE, NAME, SECRET_NOTE, ask, refund_tool, signed


def hold(store, namespace, count, text=CONTACT_NOTE):
    store.add_many([{"text": text, "id": f"note-{number}"} for number in range(count)], namespace=namespace)


def held(store):
    return [(one.namespace, one.id) for one in store.held()]


@every_way
def test_the_offer_is_all_that_matched_when_it_was_made(store, open_desk):
    hold(store, "kiln", 25)
    hold(store, "kilns", 1)
    desk = open_desk()
    desk.follow("kiln 25")
    store.add(CONTACT_NOTE, id="late", namespace="kiln")
    store.update("note-20", namespace="kiln", priority="low")
    desk.choose_all_that_match()
    assert "all 25 that match" in desk.text
    desk.press("Approve", "#bulk")
    assert "Approve 24 held memories?" in desk.text
    desk.press("Approve them")
    assert "Approved 24 items." in desk.text and "Nothing was done to 1 item" in desk.text
    assert held(store) == [("kiln", "late"), ("kiln", "note-20"), ("kilns", "note-0")]


def test_a_thousand_take_one_answer(store, open_desk):
    hold(store, "kiln", 1000)
    hold(store, "loom", 2)
    store.add(SECRET_NOTE, id="vpn", namespace="kiln")
    desk = open_desk()
    desk.open("/?namespace=kiln&class=pii")
    desk.tick("Select all")
    desk.tick("all 1,000 that match")
    desk.press("Approve", "#bulk")
    store.add(CONTACT_NOTE, id="late", namespace="kiln")
    store.update("note-999", namespace="kiln", priority="low")
    desk.press("Approve them")
    assert "Approved 999 items." in desk.text and len(store) == 999
    assert [name for _, name in held(store)] == ["late", "note-999", "vpn", "note-0", "note-1"]


def test_a_call_that_was_not_shown_is_rejected_with_the_rest_and_never_approved(store, open_desk):
    refund, _ = refund_tool(store)
    for order in range(23):
        ask(refund, str(order))
    desk = open_desk()
    desk.choose_all_that_match()
    desk.press("Approve", "#bulk")
    assert "Approve 10 calls?" in desk.text and "13 calls that you have not been shown" in desk.text
    desk.press("Approve them")
    assert [call.arguments["order"] for call in store.requests()] == list(map(str, range(10, 23)))
    desk.choose_all_that_match()
    desk.press("Reject", "#bulk")
    desk.press("Reject for good")
    assert "Rejected 13 items." in desk.text and store.requests() == []


@every_way
def test_a_false_alarm_names_its_class_and_a_credential_takes_its_own_confirmation(store, open_desk):
    hold(store, "contacts", 11)
    hold(store, "secrets", 2, SECRET_NOTE)
    desk = open_desk()
    desk.choose_all_that_match()
    assert desk.field("The class", "#bulk").input_value() == ""
    desk.type("Reason for all", "Sample data.")
    desk.choose("The class", "credential", "#bulk")
    desk.press("False alarm", "#bulk")
    assert "Call credential a false alarm in 2 memories?" in desk.text and "11 other items" in desk.text
    assert desk.page.locator("[name=release]:invalid").count() == 1 and len(held(store)) == 13
    desk.tick("opens nothing")
    desk.press("Release the values")
    assert "Called 2 items a false alarm." in desk.text
    assert {home for home, _ in held(store)} == {"contacts"}
    assert signed(store, "waive") == [(NAME, "Sample data.")] * 2


def test_one_credential_is_not_released_without_that_confirmation_either(store, open_desk):
    store.add(SECRET_NOTE, id="vpn")
    desk = open_desk()
    desk.type("Reason, for the log", "A sample.")
    desk.press("False alarm")
    desk.page.evaluate("document.querySelector('[name=release]').required = false")
    desk.press("Release the values")
    assert "in 1 memory?" in desk.text
    desk.open("/memory?namespace=default&id=vpn")
    desk.unfold("False alarm")
    desk.page.locator("[name='reason:waive']").fill("A sample.")
    desk.press("False alarm")
    assert "also tick the box" in desk.text and signed(store, "waive") == []
    desk.tick("opens nothing")
    desk.press("False alarm")
    assert signed(store, "waive") == [(NAME, "A sample.")]


def test_rejecting_is_confirmed_and_the_notice_says_what_was_erased(store, open_desk):
    hold(store, "kiln", 3)
    ask(refund_tool(store)[0], "1048")
    desk = open_desk()
    desk.press("Reject", "[aria-labelledby=held]")
    assert "Reject 1 held memory?" in desk.text
    desk.press("Cancel")
    desk.tick("Select all")
    desk.press("Reject", "#bulk")
    assert "Reject 3 held memories and 1 call?" in desk.text and "cannot be undone" in desk.text
    desk.press("Cancel")
    assert len(held(store)) == 3 and "4 selected" in desk.text
    desk.press("Reject", "#bulk")
    desk.press("Reject for good")
    assert (
        "Rejected 4 items. What was held in 3 memories is erased for good." in desk.text and held(store) == []
    )


def test_each_count_is_what_its_link_lists_and_a_parent_can_be_picked(store, open_desk):
    hold(store, "t/eu", 3)
    hold(store, "t/us", 2, SECRET_NOTE)
    hold(store, "t/us/ana", 1)
    ask(refund_tool(store, "t/us")[0], "1048")
    desk = open_desk()
    desk.follow("pii 5")
    counts = desk.texts(".facets a")
    assert counts == [
        *("Everything 5", "Tool calls 1", "Memories 4", "Any 7", "credential 2", "pii 5"),
        *("All 5", "t 5", "t/eu 3", "t/us 2", "t/us/ana 1"),
    ]
    links = [link.get_attribute("href") for link in desk.page.locator(".facets a").all()]
    for label, link in zip(counts, links, strict=True):
        desk.open(link)
        assert desk.page.locator("article").count() == int(label.split()[-1]), label


def test_a_ticked_offer_outlives_other_buttons_and_takes_in_no_later_arrival(store, open_desk):
    hold(store, "kiln", 12)
    desk = open_desk()
    desk.choose_all_that_match()
    store.add(CONTACT_NOTE, id="late", namespace="kiln")
    desk.press("Show values")
    desk.press("Approve", "article")
    assert desk.field("all 11 that match, less later arrivals").is_checked()
    desk.press("Reject", "#bulk")
    desk.press("Reject for good")
    assert "Rejected 11 items." in desk.text and held(store) == [("kiln", "late")]


def test_unticking_an_item_gives_up_the_offer(store, open_desk):
    hold(store, "kiln", 12)
    desk = open_desk()
    desk.choose_all_that_match()
    desk.tick("Select note-3")
    desk.press("Approve", "#bulk")
    assert [name for _, name in held(store)] == ["note-10", "note-11", "note-3"]
