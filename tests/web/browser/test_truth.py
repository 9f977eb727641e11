"""The page says only what the store has decided."""

import shlex
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from click.testing import CliRunner

from memstore import CallBlocked
from memstore.cli import cli
from tests.web.browser.desk import on_both
from tests.web.support import ADDRESS, CONTACT_NOTE, PASSWORD, SECRET_NOTE, ask, refund_tool, signed

REFUNDS = {
    "agent_id": "support",
    "action_type": "refund",
    "recipient": ADDRESS,
    "scope": "support",
    "expires_at": None,
}


def add_expired(store, text, **fields):
    with mock.patch("time.time", return_value=time.time() - 7200):
        store.add(text, expires_at=datetime.now(UTC) - timedelta(hours=1), **fields)


@on_both
def test_erasing_a_misspelt_tenant_offers_the_right_one_and_its_entries_are_marked(store, desk):
    store.add("Prefers tabs.", id="tabs", namespace="tenants/loom")
    store.add("Prefers tea.", id="tea", namespace="tenants/kiln")
    store.grant(target_resource="orders/*", namespace="tenants/loom", **REFUNDS)
    desk.open("/erase")
    desk.type("Namespace", "tenants/lom")
    desk.press("See what is there")
    assert "Did you mean tenants/loom?" in desk.texts(".error")[0] and "Erase for good" not in desk.text
    desk.follow("tenants/loom")
    assert desk.texts(".card li") == [
        "1 memory, with every earlier version",
        "0 requests, answered or not",
        "1 grant",
    ]
    desk.type("to confirm", "tenants/loom/")
    desk.press("Erase for good")
    assert desk.texts(".done") == ["Erased tenants/loom: 1 memory, 0 requests and 1 grant."]

    store.add("A new tenant's note.", id="tabs", namespace="tenants/loom")
    desk.open("/log")
    assert desk.texts("td:nth-child(4)")[:7] == [
        "tabs tenants/loom",
        "tenants/loom",
        "tabs tenants/loom memory erased",
        *["tenants/loom namespace erased"] * 2,
        "tea tenants/kiln",
        "tabs tenants/loom memory erased",
    ]
    assert desk.texts("td a") == ["tabs", "tea"]
    desk.open("/overview")
    assert "tenants/loom (erased by on-call" in desk.text


def test_the_second_tab_to_revoke_or_erase_is_told_that_nothing_changed(store, desk):
    grant = store.grant(target_resource="orders/*", namespace="kiln", **REFUNDS)
    desk.open("/grants")
    tabs = desk, desk.another_tab("/grants")
    for tab in tabs:
        tab.unfold("Revoke")
        tab.press("Revoke it and its delegates")
    assert desk.texts(".done") == [f"Revoked {grant.id}, with any that were delegated from it."]
    assert tabs[1].texts(".notice") == [f"Nothing changed: {grant.id} had been revoked already."]
    assert len(signed(store, "revoke")) == 1
    for tab in tabs:
        tab.open("/erase?namespace=kiln")
        tab.type("to confirm", "kiln")
    for tab in tabs:
        tab.press("Erase for good")
    assert tabs[1].texts(".notice") == ["No memory, request or grant was erased in kiln."]
    tabs[1].page.close()


@on_both
def test_a_card_says_what_approving_would_really_do(store, desk):
    refund, refunded = refund_tool(store)
    for order in ("blocked", "granted", "waiting"):
        ask(refund, order)
    block = store.grant(target_resource="orders/blocked", decision="block", **REFUNDS)
    store.grant(target_resource="orders/granted", **REFUNDS)
    add_expired(store, CONTACT_NOTE)
    store.add(SECRET_NOTE, status="archived")
    desk.open("/")
    blocked, granted, waiting, expired, archived = desk.texts("article")
    assert f"Would not let it through: grant {block.id} blocks the call" in blocked
    assert "no longer needed" in granted and "Lets the agent make this very call" in waiting
    assert "no agent will recall it: it is expired" in expired and "it is archived" in archived
    assert not any("Lets" in card for card in (blocked, granted, expired, archived))
    desk.press("Approve")
    with pytest.raises(CallBlocked):
        refund("blocked")
    refund("granted")
    assert refunded == ["granted"]


def test_a_memory_shows_the_action_that_an_agent_would_get(store, desk):
    store.configure(mode="shadow")
    add_expired(store, "The sale ends at noon.", id="sale")
    store.add(SECRET_NOTE, id="vpn")
    desk.open("/memory?namespace=default&id=sale")
    assert "Recalled as nothing: it is expired" in desk.text
    desk.open("/memory?namespace=default&id=vpn")
    assert store.agent("bot", namespace="default").recall("vpn").hits[0].action == "answer"
    assert "Recalled as answer Agents read its values." in desk.text and PASSWORD not in desk.page.content()


@on_both
def test_a_grant_with_no_total_shows_its_uses_and_approvals_stand_apart(store, desk):
    store.grant(target_resource="orders/open/*", **REFUNDS)
    store.grant(target_resource="orders/capped/*", max_amount=200, currency="EUR", **REFUNDS)
    refund, _ = refund_tool(store)
    for order in ("open/1", "open/2", "open/3", "capped/1", "capped/2", "capped/3"):
        refund(order, ADDRESS, 150)
    for order in range(20):
        ask(refund, str(order), ADDRESS, 180.5)
    store.answer_many("approve", store.requests())
    desk.open("/grants")
    assert ["Spent 450 EUR Uses 3" in row for row in desk.texts("article")] == [True, True]
    desk.follow("Approved calls")
    assert ["One approved call: refund 180.5 EUR" in row for row in desk.texts("article")] == [True] * 20


def test_a_search_finds_what_its_filter_leaves_in_pages_and_by_id(store, desk):
    store.agent("crm").add_many([{"text": "Glaze, glaze.", "id": f"crm-{n}"} for n in range(230)])
    store.agent("support").add("The buyer once asked about a glaze for the garden pots.", id="pots")
    store.add(SECRET_NOTE, id="x7")
    desk.open("/memories")
    desk.type("Search", "glaze")
    desk.press("Search")
    first = desk.texts("article h2")
    desk.follow("Next page")
    assert len({*first, *desk.texts("article h2")}) == 40
    desk.follow("Previous page")
    assert desk.texts("article h2") == first
    desk.type("Writer", "support")
    desk.press("Search")
    assert desk.texts("article h2") == ["pots"]
    desk.type("Writer", "")
    desk.type("Search", "x7")
    desk.press("Search")
    assert desk.texts("article h2") == ["x7"]


def test_the_command_that_is_named_shows_the_same_problem(store, desk, monkeypatch):
    monkeypatch.setattr("memstore.web.overview._WAIT_SECONDS", None)
    store.add("Prefers tabs.", id="tabs")
    store.reveal("tabs")
    desk.open("/overview")
    desk.press("Verify now")
    with closing(sqlite3.connect(store.location)) as database, database:
        database.execute("DELETE FROM log WHERE event = 'reveal'")
    desk.press("Verify now")
    [problem], [command] = desk.texts("#verify li"), desk.texts("#verify .error code")
    result = CliRunner().invoke(cli, shlex.split(command)[1:])
    assert result.exit_code == 1 and problem in result.output and "tail was cut" in problem


def test_a_rollback_is_not_put_down_to_the_agent_and_a_misspelt_kind_is_no_empty_queue(store, desk):
    aide = store.agent("aide", namespace="kiln")
    aide.add("Opens at nine.", id="hours")
    aide.update("hours", text="Opens at ten.")
    desk.open("/memory?namespace=kiln&id=hours")
    desk.unfold("All of version 1")
    desk.press("Bring back version 1")
    assert "Version 3, just now Writer aide" in desk.text
    desk.open("/?kind=call")
    assert "must be memories or calls" in desk.text
