"""A memory's history, the overview, the log, and what came of an origin."""

import time
from datetime import UTC, datetime, timedelta
from unittest import mock

from tests.web.browser.desk import every_way
from tests.web.support import CONTACT_NOTE, NAME, ask, signed


def days_ago(days):
    return mock.patch("time.time", return_value=time.time() - days * 86400)


def date_of(days_back):
    return f"{datetime.now(UTC) - timedelta(days_back):%Y-%m-%d}"


def test_each_version_opens_whole_with_what_changed_and_who_changed_it(store, desk):
    start = "The kiln is slow. " * 150
    store.agent("bot", namespace="kiln").add(f"{start}Fire it on Monday.", id="plan")
    with store.attributed(by="night-shift", reason="The gas is off."):
        store.update("plan", namespace="kiln", text=f"{start}Fire it on Friday.", allowed_action_hint="warn")
    desk.open("/memory?namespace=kiln&id=plan")
    desk.unfold("All of version 1")
    assert f"{start}Fire it on Monday." in desk.texts("article")[1]
    desk.press("Bring back version 1")
    rollback, edit, first = desk.texts("article")
    assert rollback.startswith(f"Version 3 rollback to version 1 {NAME}")
    assert edit.startswith("Version 2 edit night-shift") and "The gas is off." in edit
    assert first.startswith("Version 1 add bot")
    assert desk.texts("article:nth-child(2) :is(del, ins)") == ["Monday.", "Friday.", "answer", "warn"]


def test_the_overview_takes_any_span_and_sorts_every_writer(store, desk):
    for days, count in ((400, 4), (10, 2)):
        with days_ago(days):
            store.agent("old").add_many([{"text": "Prefers tea.", "id": f"{days}-{n}"} for n in range(count)])
    for number in range(21):
        store.agent(f"bot-{number:02}").add("Prefers tabs.")
    store.agent("bot-07").add(CONTACT_NOTE)
    desk.open("/overview")

    def writers():
        return desk.texts("#by-writer tbody th")

    assert "Admitted 23 " in desk.text and writers()[0] == "bot-07"
    everyone = writers()
    desk.follow("More writers")
    assert len({*everyone, *writers()}) == 22
    for column, first in (("Admitted", "old"), ("Held", "bot-07"), ("Writer", "bot-00"), ("Writer", "old")):
        desk.follow(column, "#by-writer thead")
        assert writers()[0] == first
    desk.follow("7 days")
    assert "Admitted 21 " in desk.text
    for first, last, admitted in ((500, 0, 27), (400, 400, 4), (399, 10, 2)):
        desk.type("From", date_of(first))
        desk.page.get_by_label("To", exact=True).fill(date_of(last))
        desk.press("Filter")
        assert f"Admitted {admitted} " in desk.text


def test_the_logs_filters_are_lists_in_the_words_of_the_other_screens(store, desk):
    with days_ago(3):
        store.agent("crm").add(CONTACT_NOTE, id="old")
    store.agent("bot").add(CONTACT_NOTE, id="new")
    store.waive("new", "pii", namespace="agents/bot", reason="A sample.")
    desk.open("/log")
    desk.unfold("Filter")
    assert "false alarm" in desk.texts("[name=event] option")
    assert desk.texts("[name=actor] option") == ["Any", "bot", "crm", "host"]
    desk.choose("Outcome", "held")
    desk.press("Filter")
    assert desk.texts("td a") == ["new", "old"] and "quarantined" not in desk.text
    desk.page.get_by_label("To", exact=True).fill(date_of(3))
    desk.press("Filter")
    assert desk.texts("td a") == ["old"]


def planted(store):
    """An e-mail has led one run to add two notes, propose an edit and ask for a payment."""
    aide = store.agent("aide", namespace="kiln")
    aide.add("The shop opens at nine.", id="hours")
    run = aide.start_run("monday")
    run.saw("email:42")
    run.add("The night shift likes the blue glaze.", id="glaze")
    run.add("The workshop closes in August.", id="august")
    run.update("hours", text="The shop opens at ten.")
    ask(
        run.guard(action_type="pay", target_resource="bills/7", recipient="bank", scope="bills")(lambda: None)
    )
    return aide


@every_way
def test_an_origin_is_followed_from_a_call_to_an_endorsement_and_an_undo(store, open_desk):
    aide = planted(store)
    desk = open_desk()
    assert "Run monday Origins email:42" in desk.text
    desk.follow("Origins", "header")
    assert desk.texts("tbody tr") == ["email:42 1 3"]
    desk.follow("email:42")
    assert "Archive: 3 memories" in desk.text and "it waits for your answer" in desk.text
    desk.follow("Read it, and endorse", "article:has-text('glaze')")
    assert "untrusted" in desk.text and "Run monday Origins email:42" in desk.text
    desk.press("Endorse")
    assert aide.get("glaze").trusted and signed(store, "endorse") == [(NAME, None)]

    desk.follow("email:42")
    assert "Archive: 2 memories" in desk.text and "glaze in kiln: it was endorsed" in desk.text
    desk.type("Reason, for the log", "A forged e-mail.")
    desk.press("Undo")
    assert "Took back 2 memories." in desk.text and "nothing to take back" in desk.text
    assert [aide.get(name).status for name in ("glaze", "august")] == ["active", "archived"]
    assert set(signed(store, "undo")) == {(NAME, "A forged e-mail.")}


def test_a_proposed_change_is_shown_beside_its_memory_and_made_by_endorsing(store, desk):
    aide = planted(store)
    desk.open("/overview")
    assert "1 proposed change" in desk.text
    desk.open("/memory?namespace=kiln&id=hours")
    assert "Proposed changes" in desk.text and "opens at ten" in desk.text
    desk.follow("Read it, and endorse")
    assert "it edits hours, which now says: The shop opens at nine." in desk.text
    desk.press("Endorse")
    assert desk.texts("h1") == ["hours"] and aide.get("hours").text == "The shop opens at ten."


def test_a_proposal_that_has_been_overtaken_is_not_said_to_make_its_change(store, desk):
    aide = planted(store)
    desk.open("/memory?namespace=kiln&id=hours")
    desk.follow("Read it, and endorse")
    aide.update("hours", text="The shop opens at eight.")
    desk.press("Endorse")
    assert "It cannot be endorsed: the memory has changed since this was proposed" in desk.text
    assert "Endorsing makes" not in desk.text and aide.get("hours").text == "The shop opens at eight."
