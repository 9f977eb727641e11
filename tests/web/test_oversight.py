"""The overview, the grants, the log, and erasing a tenant."""

import re
import sqlite3
import threading
import time
from contextlib import closing

from memstore import Erasure, Place, Store, StoreLocked
from memstore.web import overview
from tests.web.support import ADDRESS, CONTACT_NOTE, NAME, SECRET_NOTE, ask, refund_tool, signed


def test_outcomes_over_time_by_class_and_writer(store, reviewer, monkeypatch):
    month_ago = time.time() - 30 * 86400
    with monkeypatch.context() as clock:
        clock.setattr(time, "time", lambda: month_ago)
        store.agent("bot").add("Prefers spaces.")
    store.agent("bot").add_many([{"text": "Prefers tabs."}, {"text": SECRET_NOTE, "id": "vpn"}])
    store.agent("crm", mode="enforce").add_many([{"text": CONTACT_NOTE}, {"text": SECRET_NOTE}])
    store.approve("vpn", namespace="agents/bot")

    page = reviewer.open("/overview")
    # Each row is admitted, repaired, held and refused.
    for row in ("credential .* 0 0 1 1 pii .* 0 0 0 1", "crm .* 0 0 0 2 bot .* 1 0 1 0"):
        assert re.search(row, page.text)
    assert "Refused 2 " in page.text and ": 2 refused</title>" in page.html
    assert "Refused 1 " in reviewer.open(page.links["pii"]).text
    assert "Refused 0 " in reviewer.press(page, "Filter", namespace="agents/bot", span="day").text
    assert "Admitted 1 " in page.text and "Admitted 2 " in reviewer.press(page, "Filter", span="quarter").text


def test_what_shadow_would_have_refused(open_store, sign_in):
    store = open_store(mode="shadow")
    store.add_many([{"text": SECRET_NOTE, "id": "vpn"}, {"text": "Prefers tabs.", "id": "tabs"}])
    reviewer = sign_in(store)
    page = reviewer.open("/overview")
    assert "1 write would have been refused" in page.text
    listed = reviewer.open(page.links["1 write"]).links
    assert "vpn" in listed and "tabs" not in listed


def test_verify_runs_when_asked_and_its_result_is_kept(tmp_path, sign_in, monkeypatch):
    monkeypatch.setattr(overview, "_WAIT_SECONDS", None)
    with Store(tmp_path / "store.db") as store:
        store.add("Prefers tabs.")
        reviewer = sign_in(store)
        assert "Not verified" in (page := reviewer.open("/overview")).text
        assert "1 memory agree" in reviewer.press(page, "Verify now").text
        with closing(sqlite3.connect(tmp_path / "store.db")) as database, database:
            database.execute("UPDATE log SET actor = 'somebody'")
        assert f"Run by {NAME}" in (page := reviewer.open("/overview")).text and "agree" in page.text
        assert "problem" in reviewer.press(page, "Verify now").text


def test_a_long_verify_holds_up_no_screen(store, reviewer, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(overview, "_WAIT_SECONDS", 0)
    monkeypatch.setattr(store, "verify", lambda head: release.wait(60) and None)
    assert "Verifying" in reviewer.press(reviewer.open("/overview"), "Verify now").text
    release.set()


def test_grants_with_what_they_have_spent(store, reviewer):
    assert "No grants yet" in reviewer.open("/grants").text
    terms = {"action_type": "refund", "target_resource": "orders/*", "recipient": ADDRESS, "scope": "support"}
    store.grant(agent_id="support", expires_at=None, max_total=2000, max_uses=3, currency="EUR", **terms)
    refund_tool(store)[0]("1048", ADDRESS, 180.5)
    page = reviewer.open("/grants")
    assert "to [pii withheld] for support Spent 180.50 of 2,000 EUR Uses 1 of 3" in page.text
    reviewer.press(page, "Revoke it and its delegates", reason="Over.")
    assert (store.grants()[0].state, signed(store, "revoke")) == ("revoked", [(NAME, "Over.")])


def test_the_log_is_filtered_and_paged(store, reviewer):
    store.add(SECRET_NOTE, id="vpn")
    reviewer.press(reviewer.open("/"), "Approve", reason="It is ours.")
    store.add_many([{"text": "Prefers tabs.", "id": "a" * size} for size in range(1, 51)])
    newest = reviewer.open("/log")
    assert "vpn" not in newest.links and "vpn" in reviewer.open(newest.links["Older"]).links
    mine = reviewer.press(newest, "Filter", by=NAME)
    assert (
        f"approve repaired {NAME} vpn default credential It is ours." in mine.text and "a" not in mine.links
    )


def test_erasing_a_tenant_needs_its_name(store, reviewer):
    for namespace in ("tenants/kiln", "tenants/kiln/ana", "tenants/kilns"):
        store.add_many([{"text": "Prefers tabs."}, {"text": CONTACT_NOTE}], namespace=namespace)
    ask(refund_tool(store)[0], "1048")
    page = reviewer.press(reviewer.open("/erase"), "See what is there", namespace="tenants/kiln")
    assert "4 memories, with every earlier version" in page.text
    assert "2 held memories and 1 waiting call" in page.text
    assert "nothing was erased" in reviewer.press(page, "Erase for good", typed="tenants").text
    assert len(store) == 3
    done = reviewer.press(page, "Erase for good", typed="tenants/kiln")
    assert "Erased tenants/kiln: 4 memories, 1 request and 0 grants." in done.text
    store.add("A new tenant of that name.", namespace="tenants/kiln")
    assert "already been sent" in reviewer.press(page, "Erase for good", typed="tenants/kiln").text
    assert (len(store), len(store.held())) == (2, 1)
    assert reviewer.open("/erase?namespace=/").status == 400


def test_erasing_a_misspelt_tenant_offers_the_known_one(store, reviewer):
    store.add("Prefers tabs.", namespace="acme")
    page = reviewer.open("/erase?namespace=Acme")
    assert "nothing was erased" in page.text and "Did you mean acme" in page.text
    assert "Erase for good" not in page.text


def test_an_erasure_that_fails_or_is_not_whole_says_so(store, reviewer, monkeypatch):
    answers = [Erasure(1, False, left=(Place("pages", "", "/", "a reader keeps them"),)), StoreLocked("busy")]

    def forget_namespace(_, dry_run=False):
        if dry_run:
            return Erasure(1, True)
        if isinstance(answer := answers.pop(), Exception):
            raise answer
        return answer

    monkeypatch.setattr(store, "forget_namespace", forget_namespace)
    page = reviewer.open("/erase?namespace=kiln")
    assert reviewer.press(page, "Erase for good", typed="kiln").status == 503
    again = reviewer.press(page, "Erase for good", typed="kiln")
    assert "not complete. Left: pages, since a reader keeps them." in again.text
