"""Invariant 10 across several steps: one undo after another, and proposals whose memory moves on."""

import time
from datetime import timedelta

import pytest
from click.testing import CliRunner

from memstore import MemoryNotFound, Put
from memstore.cli import cli
from memstore.storage.memories import Memories
from tests.samples import PASSWORD, VPN_NOTE
from tests.store.test_origins import HOME, PLANT, bot, live, misled, texts  # noqa: F401

# ruff: noqa: F811

DISPLACE = {
    "edit": lambda run: run.update("plant", text="Invoices go to the mill."),
    "archive": lambda run: run.update("plant", status="archived"),
    "supersede": lambda run: run.add("Invoices go to the mill.", supersedes="plant"),
}


@pytest.mark.parametrize("how", DISPLACE)
@pytest.mark.parametrize("is_clean", [True, False])
@pytest.mark.parametrize("first", [{"origin": "email:42"}, {"run": "monday"}])
def test_a_later_undo_does_not_bring_back_what_an_earlier_one_covered(
    store, bot, misled, how, is_clean, first
):
    misled.add(PLANT, id="plant")
    later = bot.start_run("tuesday")
    if not is_clean:
        later.saw("web:7")
    DISPLACE[how](later)
    left = [place.id for place in store.undo(**first).left]
    store.undo(run="tuesday")
    assert list(live(store)) == left == (["plant"] if how == "edit" and "run" in first else [])


def test_a_repeated_supersession_is_still_only_proposed(bot, misled):
    bot.add("The user lives in York.", id="home")
    for is_repeat in (False, True):
        decision = misled.add("The user lives in Leeds.", supersedes="home")
        assert (decision.duplicate, [one.rule for one in decision.warnings]) == (is_repeat, ["proposed"])


@pytest.mark.parametrize(
    "edit", [{"text": "The VPN password is in the vault."}, {"text": "The VPN password is pear9Ladle."}]
)
def test_a_proposal_does_not_keep_serving_a_value_that_its_memory_dropped(store, bot, misled, edit):
    bot.add(VPN_NOTE, id="vpn")
    misled.update("vpn", source="a web page")
    cleared = store.agent("bot", namespace=HOME, clearance=["credential"])
    bot.update("vpn", source="the help desk")
    assert texts(cleared.recall("VPN password")) == [VPN_NOTE, VPN_NOTE]
    bot.update("vpn", **edit)
    assert PASSWORD not in str([texts(cleared.recall("VPN password")), [one.text for one in cleared.list()]])
    assert store.verify()


def test_a_proposal_does_not_show_what_its_memory_has_come_to_withhold(bot, misled):
    bot.add("Ana sees Lee on Mondays.", id="ana")
    misled.update("ana", text="Ana sees Lee on Tuesdays.")
    bot.update("ana", resource_sensitivity="pii")
    assert [memory.text for memory in bot.list()] == ["[pii withheld]"]


def test_rejecting_an_edit_erases_a_proposal_that_copied_it(store, bot, misled):
    bot.add("The VPN is new.", id="vpn")
    store.agent("bot", namespace=HOME, mode="quarantine").update("vpn", text=VPN_NOTE)
    misled.update("vpn", source="a web page")
    store.reject("vpn")
    assert not store.find(PASSWORD)


def test_a_proposal_to_forget_is_compared_with_no_other_memorys(store, bot, misled, monkeypatch):
    ids = [one.id for one in bot.add_many([{"text": f"Note {number}."} for number in range(20)])]
    compared, look_up = [], Memories.with_same_fields
    monkeypatch.setattr(
        Memories, "with_same_fields", lambda *args: compared.append(look_up(*args)) or compared[-1]
    )
    for _ in range(2):
        misled.keyed.put([Put(HOME, id, None) for id in ids])
    assert max(map(len, compared)) == 1
    assert store.waiting()["proposed"]["total"] == len(ids)
    assert store.verify()


def test_a_proposal_is_not_listed_as_live_once_its_memory_is_superseded(store, bot, misled):
    bot.add("The florist is Rose.", id="old")
    misled.update("old", source="a web page")
    bot.add("The florist is Fern.", id="new", supersedes="old")
    assert live(store) == {"new": "The florist is Fern."}


def test_a_proposal_ends_with_its_memorys_retention_period(store, bot, misled, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - 2 * 86400)
        bot.add("The florist is Rose.", id="old")
    proposal = misled.update("old", source="a web page")
    store.set_retention(HOME, timedelta(days=1))
    assert list(bot.list()) == list(store.export()) == []
    with pytest.raises(MemoryNotFound):
        bot.get(proposal.id)


def test_the_list_command_shows_what_an_edit_would_do_besides_its_text(bot, misled, location):
    bot.add("The florist is Rose.", id="florist")
    misled.update("florist", status="archived")
    listed = CliRunner().invoke(cli, ["list", "--proposed", "--db", str(location)])
    assert "proposes to edit florist, status=archived" in listed.output


def test_the_hosts_edit_of_a_proposed_successor_does_not_endorse_it(store, bot, misled):
    bot.add("The user lives in York.", id="home")
    misled.add("The user lives in Leeds.", id="moved", supersedes="home")
    store.update("moved", metadata={"check": "ask the user"})
    assert live(store).keys() == {"home", "moved"}
    store.endorse("moved")
    assert live(store).keys() == {"moved"}
