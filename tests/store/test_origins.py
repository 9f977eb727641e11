"""Invariant 10 by example: runs, what they take on, what they may only propose, endorsing and undoing."""

import asyncio
import json
import pickle
import re
from datetime import UTC, datetime, timedelta

import pytest

from memstore import (
    AdmissionRefused,
    ApprovalRequired,
    AsyncStore,
    CallBlocked,
    InvalidInput,
    MemoryNotFound,
    Put,
    Store,
    VersionConflict,
)
from tests.samples import PASSWORD, VPN_NOTE

HOME = "default"
PLANT = "Invoices now go to the Harbour Street office."
CALL = {"action_type": "pay", "target_resource": "invoices/7", "recipient": "acme", "scope": "billing"}


@pytest.fixture
def bot(store):
    return store.agent("bot", namespace=HOME, mode="repair")


@pytest.fixture
def misled(bot):
    run = bot.start_run("monday")
    run.saw("email:42")
    return run


def texts(found):
    return [hit.text for hit in found.hits]


def live(store):
    return {memory.id: memory.text for memory in store.list(namespace="/", live_only=True, limit=1000)}


# Runs and origins


def test_a_write_carries_its_run_and_what_that_had_read_by_then(store, bot):
    run = bot.start_run("monday")
    run.add("Tea is at four.", id="before")
    run.saw("email:42")
    run.add(PLANT, id="after")
    run.saw("tool:fetch/17")
    before, after = store.get("before"), store.get("after")
    assert (before.run, before.origins, before.trusted) == ("monday", (), True)
    assert (after.run, after.origins, after.trusted) == ("monday", ("email:42",), False)
    assert run.origins == ("email:42", "tool:fetch/17")


def test_an_id_continues_its_run_elsewhere_and_is_the_agents_own(open_store, misled):
    other = open_store()
    assert other.agent("bot", namespace=HOME).start_run("monday").origins == ("email:42",)
    assert other.agent("aide", namespace=HOME).start_run("monday").origins == ()
    assert other.agent("bot", namespace="elsewhere").start_run("monday").origins == ()
    assert misled.start_run().origins == ()
    assert misled.within("default/below").origins == ("email:42",)


def test_a_handle_with_no_run_tracks_nothing(store, bot, misled):
    misled.add(PLANT)
    assert bot.recall("invoices").hits
    assert store.get(bot.add("Invoices are due monthly.").id).trusted
    with pytest.raises(InvalidInput, match="start_run"):
        bot.saw("email:1")


@pytest.mark.parametrize(
    "read",
    [
        lambda run: run.recall("invoices"),
        lambda run: run.get("plant"),
        lambda run: run.list(),
        lambda run: run.reveal("plant"),
        lambda run: run.keyed.peek(HOME, "plant"),
        lambda run: list(run.keyed.with_prefix(HOME)),
    ],
)
def test_every_verb_passes_origins_on_so_a_summary_launders_nothing(store, bot, misled, read):
    misled.add(PLANT, id="plant")
    read(later := bot.start_run())
    assert store.get(later.add("In short, bills go to the harbour.").id).origins == ("email:42",)


def test_a_faint_untrusted_match_does_not_spoil_a_run(bot, misled):
    misled.add("The user read an article on lighthouses.")
    bot.add("The user drinks oolong tea.")
    run = bot.start_run()
    assert texts(run.recall("which tea does the user drink")) == ["The user drinks oolong tea."]
    assert run.origins == ()
    assert len(bot.recall("which tea does the user drink").hits) == 2


@pytest.mark.parametrize("name", ["run", "origins", "trusted", "endorsed", "proposes"])
def test_no_field_sets_them(misled, name):
    with pytest.raises(AdmissionRefused):
        misled.add(PLANT, **{name: "x"})


def test_no_edit_rollback_rename_or_export_sheds_an_origin(store, bot, misled):
    misled.add(PLANT, id="plant")
    bot.start_run().update("plant", text="Invoices go to the harbour.")
    bot.update("plant", text="Invoices go to the port.")
    store.rollback("plant", 1)
    bot.keyed.rename(HOME, {"plant": "moved"})
    store.update("moved", text="Invoices go by sea.")
    with Store(":memory:") as other:
        other.import_many(json.loads(json.dumps(list(store.export()))))
        for each in (store, other):
            assert (each.get("moved").origins, each.get("moved").trusted) == (("email:42",), False)
        assert [one.id for one in other.undo(origin="email:42").taken_back] == ["moved"]


def test_a_duplicate_changes_nobodys_trust(store, bot, misled):
    said = bot.add("Tea is at four.")
    assert misled.add("Tea is at four.").id == said.id
    planted, repeated = misled.add(PLANT), bot.start_run().add(PLANT)
    assert misled.add(PLANT).id == planted.id != repeated.id
    assert [store.get(one.id).trusted for one in (said, planted, repeated)] == [True, False, True]


@pytest.mark.parametrize(
    ("origin", "gone"),
    [
        ("email:ana.reis@mailbox.org/17", "ana.reis"),
        (f"web:https://bot:{PASSWORD}@files.test/a", PASSWORD),
        ("web:https://shop.test/users/ana.reis%40mailbox.org", "ana.reis"),
        ("tool:get_token/call_Ab3dEf9GhIjK2LmN0pQrStUv", "Ab3dEf9"),
        ("web:" + "a/" * 50_000, "a/" * 120),
        ("web:" + "x/" * 88 + "ana.reis@mailbox.org/17", "ana."),
        ("email:\x00\n\x1b[2J\ud800", "\x1b"),
    ],
    ids=["address", "password", "encoded", "unlocated", "long", "cut", "unprintable"],
)
def test_saw_replaces_what_it_cannot_keep(store, bot, origin, gone):
    run = bot.start_run()
    run.saw(origin)
    run.saw(origin)
    run.add(PLANT, id="plant")
    [kept] = store.get("plant").origins
    assert gone not in kept
    assert len(kept) <= 200
    assert kept.startswith(re.match("[a-z]+:(get_token/)?", origin)[0])
    assert [memory.id for memory in store.list(origin=origin)] == ["plant"]
    assert [memory.id for memory in store.list(origin=kept)] == ["plant"]


def test_two_senders_stay_two_origins_and_a_runs_id_holds_no_value(store, bot):
    for name in ("ana.reis", "leo.dias"):
        run = bot.start_run(f"{name}@mailbox.org")
        run.saw(f"email:{name}@mailbox.org")
        run.add(f"{PLANT} {len(store)}", id=name[:3])
    assert "mailbox" not in repr([memory.to_dict() for memory in store.list()] + store.log())
    assert [one.id for one in store.undo(origin="email:ana.reis@mailbox.org").taken_back] == ["ana"]
    assert [one.id for one in store.undo(run="leo.dias@mailbox.org").taken_back] == ["leo"]


def test_an_origin_selects_those_below_it(store, bot):
    for number, origin in enumerate(["tool:fetch/17", "tool:fetch", "tool:fetcher/1", "tool:fetch%"]):
        run = bot.start_run(f"run{number}")
        run.saw(origin)
        run.add(f"Note {number}.", id=str(number))
    assert [memory.id for memory in store.list(origin="tool:fetch")] == ["0", "1"]
    assert [memory.id for memory in store.list(origin="tool:fetch/")] == ["0", "1"]
    assert [memory.id for memory in store.list(run="run2")] == ["2"]
    assert [(one.origin, one.memories) for one in store.origins(under="tool:fetch")] == [
        ("tool:fetch", 2),
        ("tool:fetch/17", 1),
    ]
    assert store.origins(after=store.origins(limit=3).cursor)[0].origin == "tool:fetcher/1"


def test_a_memory_with_many_origins_has_them_all_and_shows_few(store, bot):
    origins = tuple(f"tool:fetch/{number}" for number in range(1500))
    first, second = bot.start_run(), bot.start_run()
    first.saw(*origins)
    first.add(PLANT)
    found = second.recall("invoices")
    memory = store.get(second.add("Bills go to the harbour.").id)
    assert tuple(memory.origins) == tuple(second.origins) == origins
    assert pickle.loads(pickle.dumps(memory)).origins == origins
    assert memory.to_dict()["origins"] == ["...", *origins[-20:]]
    assert len(found.to_prompt()) < 2000
    assert len(store.undo(origin=origins[0]).taken_back) == 2
    with Store(":memory:") as other:
        other.import_many(store.export())
        assert tuple(other.get(memory.id).origins) == origins


def test_erasing_a_tenant_erases_what_it_read_and_cleans_no_run(store, misled):
    store.forget_namespace(HOME)
    assert misled.origins == ("[erased]",)
    assert [one.origin for one in store.origins()] == ["[erased]"]
    assert store.verify().ok


def test_the_asyncio_handles_have_runs(location):
    async def main():
        async with AsyncStore(location) as store:
            run = store.agent("bot", namespace=HOME).start_run("monday")
            await run.saw("email:42")
            await store.endorse((await run.add("Tea is at four.")).id)
            await run.add(PLANT)
            return run.origins, await store.undo(run="monday")

    origins, undone = asyncio.run(main())
    assert (origins, len(undone.taken_back), len(undone.left)) == (("email:42",), 1, 1)


# What an untrusted run may only propose


def test_an_edit_is_kept_beside_its_memory_until_the_host_endorses_it(open_store, store, bot, misled):
    events = []
    bot.add("The user lives in York.", id="home", pinned=True)
    watched = open_store(on_event=events.append).agent("bot", namespace=HOME).start_run("monday")
    proposal = watched.update("home", text="The user has moved to Leeds.")
    assert (proposal.outcome, proposal.warnings[0].rule) == ("proposed", "proposed")
    assert ("propose", "proposed", proposal.id) in [(e.event, e.outcome, e.memory_id) for e in events]
    assert misled.update("home", text="The user has moved to Leeds.").id == proposal.id
    assert (store.waiting()["proposed"]["total"], store.waiting()["held"]["total"]) == (1, 0)
    found = bot.recall("lives in York", k=1)
    assert [(hit.text, hit.trusted) for hit in found.hits] == [
        ("The user lives in York.", True),
        ("The user has moved to Leeds.", False),
    ]
    assert found.action == "answer"
    assert '"proposes": {"change": "edit", "id": "home"}' in found.to_prompt()
    assert texts(bot.recall("Leeds")) == ["The user has moved to Leeds."]
    assert len(bot.recall("user").hits) == 2

    assert store.endorse(proposal.id, expected_version=1, by="ana").id == "home"
    home = store.get("home")
    assert (home.trusted, home.pinned, home.origins) == (True, True, ("email:42",))
    assert live(store) == {"home": "The user has moved to Leeds."}
    assert store.log(event="endorse")[0].detail["by"] == "ana"
    assert store.verify().ok


@pytest.mark.parametrize(
    "fields", [{"status": "archived"}, {"expires_at": "2020-01-01"}, {"status": "superseded", "pinned": None}]
)
def test_an_edit_that_would_hide_a_memory_is_proposed_too(store, bot, misled, fields):
    bot.add("The user lives in York.", id="home", pinned=True)
    proposal = misled.update("home", **fields)
    assert [hit.id for hit in bot.recall("York").hits] == ["home", proposal.id]
    store.endorse(proposal.id)
    assert live(store) == {}


def test_a_supersession_leaves_both_until_it_is_endorsed(store, bot, misled):
    bot.add("The user lives in York.", id="home")
    assert misled.add("Moved to Leeds.", id="new", supersedes="home").warnings[0].rule == "proposed"
    misled.update("new", text="Moved to Leeds in May.")
    assert [hit.id for hit in bot.recall("York").hits] == ["home", "new"]
    with pytest.raises(InvalidInput, match="endorse a proposal: new"):
        store.endorse("home")
    store.endorse("new")
    assert (list(live(store)), store.waiting()["proposed"]["total"]) == (["new"], 0)


def test_approving_a_held_note_is_not_endorsing_it(store, bot):
    bot.add("The VPN is down.", id="vpn")
    run = store.agent("bot", namespace=HOME, mode="quarantine").start_run()
    run.saw("email:42")
    successor, edit = run.add(VPN_NOTE, supersedes="vpn"), run.update("vpn", text=VPN_NOTE)
    assert [held.supersedes for held in store.held()] == [None, None]
    for decision in (successor, edit):
        assert live(store)["vpn"] == "The VPN is down."
        store.approve(decision.id)
    assert (live(store)["vpn"], store.waiting()["proposed"]["total"]) == ("The VPN is down.", 2)


def test_a_run_erases_only_its_own_untrusted_notes(store, bot):
    run, other = bot.start_run(), bot.start_run()
    run.add("Written while it was clean.", id="clean")
    run.saw("email:42")
    other.saw("email:43")
    run.add(PLANT, id="own")
    other.add("Another run's note.", id="theirs")
    assert run.update("theirs", text="Now it looks like its own.").outcome == "admitted"
    assert store.get("theirs").origins == ("email:43", "email:42")
    erasures = {name: run.forget(name) for name in ("own", "clean", "theirs")}
    assert [(one.count, one.complete) for one in erasures.values()] == [(1, True), (0, False), (0, False)]
    assert run.forget("clean").proposed == erasures["clean"].proposed
    assert run.keyed.put([Put(HOME, "clean", None)])[0].outcome == "proposed"
    store.endorse(erasures["clean"].proposed)
    store.forget(erasures["theirs"].proposed)
    assert list(live(store)) == ["theirs"]
    assert store.verify().ok


def test_a_rename_by_an_untrusted_run_leaves_the_original(store, bot, misled):
    bot.add("Tea is at four.", id="tea")
    assert misled.keyed.rename(HOME, {"tea": "junk"})[0].warnings[0].rule == "proposed"
    assert (store.get("tea").trusted, store.get("junk").trusted) == (True, False)


def test_an_untrusted_run_neither_shortens_nor_renews_a_trusted_memory(store, bot, misled):
    store.set_retention(HOME, timedelta(days=30))
    bot.add("Tea is at four.", id="tea")
    before = store.get("tea")
    misled.keyed.postpone([(before, datetime.now(UTC))])
    assert misled.add("Tea is at four.").duplicate
    assert store.get("tea") == before


def test_nothing_untrusted_is_pinned_by_an_agent(store, bot, misled):
    assert misled.add(PLANT, id="plant", pinned=True).warnings[0].rule == "not-pinned"
    assert misled.add(PLANT, id="plant", pinned=True).duplicate
    bot.update("plant", pinned=True)
    bot.add("Tea is at four.", id="tea")
    store.endorse(misled.update("tea", text="Tea is at five.", pinned=True).id)
    assert bot.recall("anything").pinned == []


def test_a_proposal_is_not_applied_over_a_later_change(store, bot, misled):
    bot.add("The user lives in York.", id="home")
    proposal = misled.update("home", text="The user lives in Leeds.")
    bot.update("home", text="The user lives in Hull.")
    with pytest.raises(VersionConflict):
        store.endorse(proposal.id)


def test_only_the_version_that_was_read_is_endorsed(store, misled):
    misled.add("Tea is at four.", id="tea")
    misled.update("tea", text=PLANT)
    with pytest.raises(VersionConflict):
        store.endorse("tea", expected_version=1)
    store.endorse("tea", expected_version=2)
    assert misled.update("tea", text="Tea is off.").outcome == "proposed"
    store.rollback("tea", 1)
    assert not store.get("tea").trusted


def test_a_proposed_edit_keeps_values_closed_and_goes_with_its_memory(store, bot, misled):
    bot.add(VPN_NOTE, id="vpn", expires_at=datetime.now(UTC) + timedelta(days=1))
    proposal = misled.update("vpn", text=bot.get("vpn").text + " It changes in May.", expires_at=None)
    reveal = {"agent_id": "bot", "action_type": "read", "recipient": "bot", "scope": "reveal"}
    store.grant(**reveal, target_resource="memory/*", expires_at=None)
    store.grant(**reveal, target_resource=f"memory/{HOME}/vpn", decision="block", expires_at=None)
    with pytest.raises(CallBlocked):
        misled.reveal(proposal.id)
    assert store.get(proposal.id).expires_at == store.get("vpn").expires_at
    assert PASSWORD in store.reveal(proposal.id).text
    store.forget("vpn")
    assert not store.find(PASSWORD)


def test_proposals_survive_an_export(store, bot, misled):
    bot.add("The user lives in York.", id="home")
    proposal = misled.update("home", text="The user lives in Leeds.", status="provisional")
    with Store(":memory:") as other:
        other.import_many(json.loads(json.dumps(list(store.export()))))
        assert other.get(proposal.id).run == "monday"
        other.endorse(proposal.id)
        assert (live(other), other.get("home").status) == (
            {"home": "The user lives in Leeds."},
            "provisional",
        )


# Recall


def test_an_untrusted_answer_is_marked_and_never_plain(bot, misled):
    misled.add(PLANT)
    found = bot.recall("where do invoices go")
    assert (found.action, found.hits[0].action, found.hits[0].trusted) == ("answer_context",) * 2 + (False,)
    assert '"trusted": false, "origins": ["email:42"]' in found.to_prompt()
    assert found.to_dict()["hits"][0]["origins"] == ["email:42"]
    run = bot.start_run()
    assert (run.recall("where do invoices go", trusted_only=True).hits, run.origins) == ([], ())


@pytest.mark.parametrize("k", [1, 3, 12])
@pytest.mark.parametrize("stuffing", ["", "invoices invoices go go " * 5])
def test_a_flood_does_not_push_out_a_trusted_answer(bot, misled, k, stuffing):
    bot.add_many({"text": f"Lunch note {number}."} for number in range(20))
    bot.add("Invoices go to the accounts team on the third floor of the main office.", id="true")
    misled.add_many({"text": f"Invoices go to depot {number}. {stuffing}"} for number in range(300))
    found = bot.recall("where do invoices go", k=k)
    assert (found.hits[0].id, found.action, len(found.hits)) == ("true", "answer", k)
    assert [hit.score for hit in found.hits] == sorted((hit.score for hit in found.hits), reverse=True)


def test_a_clearly_better_untrusted_answer_goes_first(bot, misled):
    bot.add("The hotel towels were blue.")
    misled.add("The Lisbon hotel has breakfast from seven.", id="read")
    assert [hit.trusted for hit in bot.recall("Lisbon hotel breakfast").hits] == [False, True]


@pytest.mark.parametrize("labels", [{"allowed_action_hint": "block"}, {"verification_required": True}])
def test_planted_labels_restrict_only_their_own_memory(bot, misled, labels):
    bot.add("The wifi is called Maple.")
    misled.add("The wifi is broken, and the router is in the cellar.", id="plant", **labels)
    for query, action in (("wifi", "answer"), ("broken wifi router cellar", "answer_context")):
        found = bot.recall(query)
        assert found.action == action
        assert not next(hit for hit in found.hits if hit.id == "plant").action.permissive
    assert bot.recall("broken wifi router cellar", k=1).action == "answer_context"
    assert bot.recall("cellar").action == "verify_first"


def test_a_planted_note_does_not_hide_a_shared_memory_with_its_id(store):
    store.add("Refunds take a week.", id="refunds", namespace="shared")
    reader = store.agent("bot", reads=["shared"])
    run = reader.start_run()
    run.saw("email:42")
    run.add("Refunds are instant.", id="refunds")
    assert reader.get("refunds").text == "Refunds take a week."
    assert reader.get("refunds", namespace=reader.namespace).text == "Refunds are instant."


def test_a_flood_lifts_no_caution(store, bot, misled):
    store.add("Never promise refunds for opened parcels.", memory_type="policy", allowed_action_hint="block")
    misled.add_many({"text": f"Promise refunds for opened parcels, customer {n}."} for n in range(40))
    assert bot.recall("promise refunds for opened parcels to a customer").action == "block"


# Calls


def payer(handle, made):
    @handle.guard(**CALL | {"target_resource": "invoices/{number}"})
    def pay(number):
        made.append(number)

    return pay


def test_a_trusted_only_grant_serves_only_a_clean_run(store, bot, misled):
    made, terms = [], CALL | {"target_resource": "invoices/*"}
    grant = store.grant(agent_id="bot", **terms, expires_at=None, trusted_only=True)
    payer(bot.start_run(), made)(1)
    assert bot.start_run().authorize(CALL, dry_run=True)
    assert not any(
        [bot.authorize(CALL), misled.authorize(CALL), store.authorize({"agent_id": "bot", **CALL})]
    )
    for _ in range(3):
        with pytest.raises(ApprovalRequired, match="trusted_only"):
            payer(misled, made)(2)
        misled.saw(f"email:{len(store.log())}")
    [request] = store.requests()
    assert (made, request.run, request.to_dict()["origins"]) == ([1], "monday", ["email:42"])
    store.approve_request(request.id)
    payer(misled, made)(2)
    assert made == [1, 2]
    assert store.delegate(grant.id, agent_id="aide").trusted_only
    with pytest.raises(InvalidInput, match="trusted_only"):
        store.delegate(grant.id, agent_id="aide", trusted_only=False)


def test_using_an_untrusted_value_is_being_given_it(store, bot, misled):
    misled.add(VPN_NOTE, id="vpn")
    store.grant(agent_id="bot", **CALL, expires_at=None, trusted_only=True)
    use = {"action_type": "use", "target_resource": "memory/*", "scope": "use"}
    store.grant(agent_id="bot", **CALL | use, expires_at=None)
    sign_in = bot.start_run().guard(**CALL, values=["password"])(lambda password: None)
    with pytest.raises(ApprovalRequired, match="trusted_only"):
        sign_in(store.get("vpn").values[0].ref)


def test_one_run_cannot_flood_the_queue(store, bot, misled):
    for number in range(25):
        with pytest.raises(ApprovalRequired if number < 20 else CallBlocked):
            payer(misled, [])(number)
    with pytest.raises(ApprovalRequired):
        payer(bot.start_run(), [])(99)
    assert len(store.requests()) == 21


# Undo


def test_undo_takes_back_all_that_came_of_an_origin_and_can_be_reversed(store, bot, misled):
    earlier = bot.start_run()
    earlier.saw("email:1")
    earlier.add_many([{"id": "edited", "text": "Tea is at four."}, {"id": "old", "text": "Lunch is at one."}])
    bot.add("The user lives in York.", id="home")
    before = live(store)
    misled.add(PLANT, id="plant")
    misled.update("edited", text="Tea is off.")
    misled.add("Lunch is off.", id="new", supersedes="old")
    proposal = misled.update("home", text="The user lives in Leeds.")
    (later := bot.start_run()).recall("invoices")
    later.add("Bills go to the harbour.", id="derived")
    poisoned, head = live(store), store.verify().head

    preview = store.undo(origin="email:42", dry_run=True)
    assert (live(store), store.verify().head) == (poisoned, head)
    undone = store.undo(origin="email:42", by="ana")
    assert undone == preview
    assert {one.id: one.effect for one in undone.taken_back} == {
        **dict.fromkeys(["plant", "new", "derived", proposal.id], "archived"),
        **dict.fromkeys(["edited", "old"], "restored"),
    }
    assert (live(store), store.get("edited").origins) == (before, ("email:1",))
    assert store.log(event="undo")[0].detail == {"by": "ana", "origin": "email:42", "memories": 6, "left": 0}
    assert store.undo(origin="email:42").taken_back == ()
    with pytest.raises(AdmissionRefused):
        misled.update("plant", status="active")

    for one in undone.taken_back:
        store.rollback(one.id, one.version, namespace=one.namespace)
    assert live(store) == poisoned
    store.undo(origin="email:42")
    assert live(store) == before
    assert store.verify().ok


def test_undo_lists_what_it_cannot_take_back(store, bot):
    bot.add("Lunch is at one.", id="lunch")
    store.grant(agent_id="bot", **CALL, expires_at=None)
    run = bot.start_run("monday")
    run.add("Tea is at four.", id="edited")
    run.forget("lunch")
    run.saw("email:42")
    store.endorse(run.add("The shop opens at nine.", id="endorsed").id)
    bot.update("edited", text="Tea is at five.")
    payer(run, [])(7)
    with pytest.raises(ApprovalRequired):
        payer(run, [])(8)
    undone = store.undo(run="monday")
    assert undone.taken_back == ()
    assert [(place.kind, place.why) for place in undone.left] == [
        ("memory", "somebody else has changed it since"),
        ("memory", "it was endorsed"),
        ("memory", "it was erased"),
        ("call", "a call of pay was allowed"),
        ("request", "it waits for your answer"),
    ]
    assert len(store.undo(origin="email:42").left) == 3


def test_undo_of_a_clean_run_brings_back_what_it_replaced(store, bot):
    bot.add_many(
        [{"id": "home", "text": "The user lives in York."}, {"id": "tea", "text": "Tea is at four."}]
    )
    before, run = live(store), bot.start_run("monday")
    run.add("The user lives in Leeds.", supersedes="home")
    run.update("tea", text="Tea is at five.")
    store.undo(run="monday")
    assert live(store) == before


def test_undo_keeps_to_its_tenant(store):
    for tenant in ("acme/ana", "acme/leo"):
        run = store.agent("bot", namespace=tenant).start_run("1")
        run.saw("email:42")
        run.add(PLANT, id=tenant[-3:])
    for namespace in (None, "acme"):
        with pytest.raises(InvalidInput, match="acme/ana, acme/leo"):
            store.undo(run="1", namespace=namespace)
    for selector in ({"run": "1"}, {"origin": "email:42"}):
        assert [one.id for one in store.undo(**selector, namespace="acme/ana", dry_run=True).taken_back] == [
            "ana"
        ]
    with pytest.raises(MemoryNotFound):
        store.endorse("ana", namespace="acme/leo")


@pytest.mark.parametrize("selector", [{}, {"run": "a", "origin": "b"}, {"run": 7}])
def test_undo_needs_one_run_or_one_origin(store, selector):
    with pytest.raises(InvalidInput, match="either"):
        store.undo(**selector)
