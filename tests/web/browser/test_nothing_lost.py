"""What was typed or ticked stays, and Back and reload are safe."""

from tests.web.browser.desk import every_way
from tests.web.support import CONTACT_NOTE, NAME, PASSWORD, SECRET_NOTE, TOKEN, signed

NOTE = "/memory?namespace=default&id=note"


@every_way
def test_showing_values_or_answering_one_keeps_the_rest_and_a_reload_shows_nothing(store, open_desk):
    store.add_many([{"text": SECRET_NOTE, "id": "vpn"}, {"text": CONTACT_NOTE, "id": "ana"}])
    desk, second = open_desk(), "article:has-text('Ana')"
    desk.tick("Select ana")
    desk.type("Reason, for the log", "Asked her.", second)
    desk.type("Reason for all", "Half done.")

    def kept():
        reasons = desk.field("Reason, for the log", second), desk.field("Reason for all")
        return desk.field("Select ana").is_checked(), *(reason.input_value() for reason in reasons)

    desk.press("Show values")
    assert PASSWORD in desk.text and kept() == (True, "Asked her.", "Half done.")
    desk.page.reload()
    assert PASSWORD not in desk.page.content() and kept() == (True, "Asked her.", "Half done.")
    desk.press("Approve")
    assert kept() == (True, "Asked her.", "Half done.")
    assert (signed(store, "reveal"), signed(store, "approve")) == ([(NAME, None)], [(NAME, None)])


def test_an_edit_outlives_showing_values_a_refusal_a_rival_and_the_memory_itself(store, desk):
    store.configure(mode="enforce")
    store.add(SECRET_NOTE, id="note", verification_required=True)
    desk.open(NOTE)
    desk.unfold("Edit")
    desk.type("Text", typed := "The VPN password is [credential withheld]. It changes in May.")
    desk.type("Reason, for the log", "Asked.", "#edit")

    def is_kept():
        reason = desk.field("Reason, for the log", "#edit").input_value()
        return (desk.field("Text").input_value(), reason) == (typed, "Asked.") and desk.field(
            "Text"
        ).is_visible()

    desk.press("Show values")
    assert PASSWORD in desk.text and is_kept()
    desk.tick("Verify before use")
    desk.press("Save")
    assert "Not saved" in desk.text and is_kept() and not desk.field("Verify before use").is_checked()
    desk.tick("Verify before use")
    store.update("note", priority="high")
    desk.press("Show values")
    desk.press("Save")
    assert "has changed since" in desk.text and is_kept()
    desk.press("Save")
    saved = store.reveal("note")
    assert (saved.text, saved.priority) == (f"{SECRET_NOTE} It changes in May.", "high")

    desk.unfold("Edit")
    desk.type("Text", "A long and careful rewrite.")
    store.forget("note")
    desk.press("Save")
    assert "already gone" in desk.text
    assert desk.field("Your unsaved text").input_value() == "A long and careful rewrite."


def test_with_the_gate_off_a_reload_shows_no_text_that_was_being_edited(store, desk):
    store.configure(mode="off")
    store.add(SECRET_NOTE, id="note")
    desk.open(NOTE)
    desk.press("Show values")
    desk.unfold("Edit")
    desk.type("Text", f"{SECRET_NOTE} More.")
    desk.type("Metadata", "{")
    desk.press("Save")
    assert desk.field("Text").input_value() == f"{SECRET_NOTE} More."
    desk.page.reload()
    assert PASSWORD not in desk.page.content()


def test_a_slip_in_a_filter_loses_nothing(store, desk):
    store.add("Prefers tabs.", id="tabs", namespace="kiln")
    desk.open("/memories")
    desk.type("Search", "tabs")
    desk.type("Namespace", "kiln/")
    desk.press("Search")
    assert desk.texts("article h2") == ["tabs"]
    for path, button in [
        ("/memories", "Search"),
        ("/overview", "Filter"),
        ("/origins", "Filter"),
        ("/erase", "See what is there"),
    ]:
        desk.open(path)
        desk.type("Namespace", "kiln//eu")
        desk.press(button)
        assert "must be segments" in desk.text and desk.field("Namespace").input_value() == "kiln//eu", path


def test_back_never_ends_on_an_error_page_or_shows_a_value(store, open_desk):
    store.add(SECRET_NOTE, id="note")
    desk = open_desk("x" * 32)
    desk.type("Token", TOKEN)
    for label in ("Sign in", "Show values", "Reject", "Cancel"):
        desk.press(label)
    desk.open(NOTE)
    desk.press("Show values")
    desk.unfold("Edit")
    desk.type("Metadata", "{")
    desk.press("Approve with edits")
    desk.open("/recall")
    desk.type("Question", "vpn")
    desk.type("Agent", "bot")
    desk.press("Preview")
    desk.open("/log")
    titles = []
    for _ in range(10):
        desk.page.go_back()
        titles.append(desk.page.title().removesuffix(" · memstore"))
        assert PASSWORD not in desk.page.content()
    assert titles == [
        *["Recall"] * 2,
        *["A memory"] * 3,
        "Queue",
        "Confirm",
        "Queue",
        "Queue",
        "Sign in",
    ]
    assert len(signed(store, "reveal")) == 2


def test_an_edit_keeps_the_line_ends_that_it_did_not_touch(store, desk):
    store.add("one\r\ntwo\nthree\r\nfour\rfive\r\n", id="note")
    desk.open(NOTE)
    desk.unfold("Edit")
    desk.type("Text", "zero\none\nTWO\nthree\nfour\nfive\n")
    desk.press("Save")
    assert store.get("note").text == "zero\r\none\r\nTWO\nthree\r\nfour\rfive\r\n"


def test_a_false_alarm_keeps_its_tick_and_a_forgotten_memory_leaves_its_reason(store, desk):
    store.add(SECRET_NOTE, id="vpn")
    desk.open("/memory?namespace=default&id=vpn")
    desk.unfold("False alarm")
    desk.tick("opens nothing")
    desk.press("Show values")
    assert desk.field("opens nothing").is_checked()
    desk.type("Reason, for the log", "A sample.", "details[open]")
    store.reject("vpn")
    desk.press("False alarm")
    assert desk.field("Your reason").input_value() == "A sample."
