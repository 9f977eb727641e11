"""An agent with `reads`: one ranking over several namespaces, whose policies bind it, and no write there."""

import asyncio
import json
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from memstore import (
    ApprovalRequired,
    AsyncStore,
    CallBlocked,
    ConfigurationError,
    InvalidInput,
    MemoryNotFound,
    MemstoreError,
    PermissionDenied,
    Put,
    ValueNotFound,
)
from memstore.cli import cli
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, hidden, holds

HOME, SHARED = "acme/users/ana", "acme/shared"
BLOCK = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["refund"]}}
REFUND = {"action_type": "refund", "target_resource": "orders/7", "recipient": "ana", "scope": "support"}
fewer = settings(max_examples=settings.default.max_examples // 2)
_cases = count()


@pytest.fixture
def ana(store):
    return store.agent("bot", namespace=HOME, reads=[SHARED])


def names(memories):
    return [(memory.namespace, memory.id) for memory in memories]


# Beside `own` and `shared` and what is below them, their parent and names that only look like theirs.
INSIDE = ["users/own", "users/own/work", "shared", "shared/hr", "shared-too"]
OUTSIDE = ["users", "users/other", "users/own2", "shared2", "share", "shared!", "%"]
words = st.lists(
    st.sampled_from(["heron", "otter", "maple", "river", "stone", "lamp"]), min_size=1, max_size=4
)
texts = words.map(" ".join)
writes = st.tuples(
    st.sampled_from(INSIDE + OUTSIDE), st.sampled_from("abcd"), texts | st.none(), st.booleans()
)


def letter_counts(batch):
    return [[text.count(letter) for letter in "aeilmnoprstv"] for text in batch]


@pytest.fixture(params=[None, letter_counts], ids=["words", "vectors"])
def searched(request, open_store):
    return open_store(embedder=request.param)


@fewer
@given(steps=st.lists(writes, min_size=6, max_size=12), query=texts)
def test_it_ranks_as_one_namespace_would_and_nothing_outside_changes_a_score(searched, steps, query):
    """A twin tree gets only the writes inside, and is read by an agent that owns all of it."""
    mixed, twin = (f"{kind}{next(_cases)}" for kind in ("mixed", "twin"))
    listed = [f"{mixed}/{name}" for name in ("shared-too", "shared/hr", "shared")]
    reader = searched.agent("bot", namespace=f"{mixed}/users/own", reads=listed)
    owner = searched.agent("bot", namespace=twin)

    def seen(agent, root):
        hits = [(hit.namespace.removeprefix(root), hit.id, hit.score) for hit in agent.recall(query, 20).hits]
        listing, cursor = [], None
        while True:
            page = agent.list(limit=3, cursor=cursor)
            listing += [(memory.namespace.removeprefix(root), memory.id) for memory in page]
            if (cursor := page.cursor) is None:
                return hits, listing, len(agent), [name.removeprefix(root) for name in agent.namespaces()]

    for place, name, text, is_checked in steps:
        for root in (mixed, twin) if place in INSIDE else (mixed,):
            with suppress(MemoryNotFound):
                searched.forget(name, namespace=f"{root}/{place}")
            if text:
                searched.add(text, id=name, namespace=f"{root}/{place}")
        if is_checked:  # so that a cached index has to catch up
            assert seen(reader, mixed) == seen(owner, twin)
    assert seen(reader, mixed) == seen(owner, twin)


LATER = datetime(2099, 1, 1, tzinfo=UTC)
VERBS = {
    "add": lambda agent, place: agent.add("New.", namespace=place),
    "add over": lambda agent, place: agent.add("New.", id="m", namespace=place),
    "add_many": lambda agent, place: agent.add_many([{"text": "New."}], namespace=place),
    "add_many, by field": lambda agent, place: agent.add_many([{"text": "New.", "namespace": place}]),
    "repeat": lambda agent, place: agent.add("Plain.", namespace=place),
    "supersede": lambda agent, place: agent.add("New.", supersedes="m", namespace=place),
    "update": lambda agent, place: agent.update("m", namespace=place, status="archived"),
    "forget": lambda agent, place: agent.forget("m", namespace=place),
    "put": lambda agent, place: agent.keyed.put([Put(place or agent.namespace, "m", {"text": "New."})]),
    "put nothing": lambda agent, place: agent.keyed.put([Put(place or agent.namespace, "m", None)]),
    "rename": lambda agent, place: agent.keyed.rename(place or agent.namespace, {"m": "n"}),
    "postpone": lambda agent, place: agent.keyed.postpone([(agent.get("m", namespace=place), LATER)]),
    "reveal": lambda agent, place: agent.reveal("m", namespace=place),
    "from within": lambda agent, place: agent.within(place or agent.namespace).forget("m"),
}


@fewer
@given(
    case=hidden(st.just(RESTRICTED)),
    attempts=st.lists(
        st.tuples(st.sampled_from(sorted(VERBS)), st.sampled_from([None, "/", "shared", "shared/hr"])),
        min_size=8,
    ),
    mode=st.sampled_from(["enforce", "repair", "quarantine"]),
    origin=st.sampled_from([None, "email:1"]),
)
def test_no_verb_writes_there_or_gives_a_value_away(store, case, attempts, mode, origin):
    (secret, memory), root = case, f"case{next(_cases)}"
    shared = f"{root}/shared"
    # Under the reader's own name, so that only the namespace protects them.
    writer = store.agent("bot", namespace=shared)
    writer.add_many([{**memory, "id": "m", "expires_at": "2098-01-01"}, {"text": "Plain."}])
    writer.add("Also plain.", id="m", namespace=f"{shared}/hr")
    before = list(store.export(namespace=shared))
    agent = store.agent("bot", namespace=f"{root}/own", reads=[shared], mode=mode)
    if origin:
        agent = agent.start_run()
        agent.saw(origin)
    shown = []
    for verb, place in attempts:
        try:
            shown.append(VERBS[verb](agent, f"{root}/{place}" if place and place != "/" else place))
        except MemstoreError as error:
            shown.append(error)
    assert list(store.export(namespace=shared)) == before
    assert (len(store.held(namespace=shared)), len(store.requests(namespace=shared))) == (0, 0)
    assert not holds(secret.value, shown, agent.recall("router"), agent.list().items)
    assert agent.recall("router").hits and not agent.recall(secret.value).hits


def test_the_same_id_in_two_namespaces_is_two_memories(store, ana):
    store.add("The office opens at nine.", id="hours", namespace=SHARED)
    assert ana.get("hours").namespace == SHARED
    ana.add("Ana's office opens at ten.", id="hours")
    found = ana.recall("office opens")
    assert sorted(names(found.hits)) == names(ana.list()) == [(SHARED, "hours"), (HOME, "hours")]
    assert all(name in found.to_prompt() for name in ("nine", "ten", SHARED))
    assert (ana.get("hours").namespace, ana.get("hours", namespace=SHARED).namespace) == (HOME, SHARED)
    ana.forget("hours")
    with pytest.raises(MemoryNotFound):
        ana.forget("hours")
    assert names(ana.list()) == [(SHARED, "hours")]


def test_a_named_namespace_narrows_the_search_and_one_that_is_not_listed_is_refused(store, ana):
    for namespace in (HOME, SHARED, f"{SHARED}/hr", "acme"):
        store.add("Tea is at four.", id="tea", namespace=namespace, pinned=True)
    for namespace, hits, pins in [
        (None, 3, 2),
        ("/", 3, 2),
        (HOME, 1, 1),
        (SHARED, 2, 1),
        (f"{SHARED}/hr", 1, 1),
    ]:
        found = ana.recall("tea", namespace=namespace)
        assert (len(found.hits), len(ana.list(namespace=namespace)), len(found.pinned)) == (hits, hits, pins)
    for verb in (ana.recall, ana.get, ana.reveal):
        with pytest.raises(PermissionDenied):
            verb("tea", namespace="acme")


@pytest.mark.parametrize("place", [HOME, "corp/wiki", "corp/wiki/sales", "corp"])
def test_a_policy_of_any_of_them_binds_every_recall_and_call(store, place):
    store.add("No refunds by chat.", id="refunds", namespace=place, **BLOCK)
    store.grant(agent_id="bot", **REFUND, expires_at=None)
    ana = store.agent("bot", namespace=HOME, reads=["corp/wiki", "corp/faq"])
    for namespace in (None, HOME, "corp/wiki", "corp/faq"):
        found = ana.recall("Can I have a refund?", namespace=namespace)
        assert (found.action, found.governed_by) == ("block", ["refunds"])
        assert ("by chat" in found.to_prompt()) == (place != "corp")  # which it was not given to read
    assert [ana.authorize(REFUND, tool=tool).decision for tool in (None, "refund")] == ["block"] * 2
    with pytest.raises(CallBlocked):
        ana.guard(**REFUND)(lambda: None)()
    assert store.agent("bot", namespace="acme/users/bo").authorize(REFUND).allowed


def test_clearance_and_origins_apply_there(store, ana):
    mailer = store.agent("mailer", namespace=SHARED, mode="repair").start_run()
    mailer.saw("email:42")
    mailer.add("The landlord's e-mail is rui.lopes@mailbox.org.")
    cleared = store.agent("bot", namespace=HOME, reads=[SHARED], clearance=["pii"]).start_run()
    assert (ana.recall("mailbox").hits, cleared.recall("mailbox", trusted_only=True).hits) == ([], [])
    (hit,) = cleared.recall("mailbox").hits
    assert ("rui.lopes" in hit.text, hit.trusted, list(cleared.origins)) == (True, False, ["email:42"])
    assert len(store.log(event="disclose")) == 1


def test_an_approval_to_reveal_a_shared_value_serves_only_the_user_who_asked(store, ana):
    store.add(VPN_NOTE, id="vpn", namespace=SHARED, **RESTRICTED)
    with pytest.raises(ApprovalRequired) as waiting:
        ana.reveal("vpn")
    store.approve_request(waiting.value.request_id)
    with pytest.raises(ApprovalRequired):
        store.agent("bot", namespace="acme/users/bo", reads=[SHARED]).reveal("vpn")
    assert ana.reveal("vpn", namespace=SHARED).text == VPN_NOTE


def test_a_tool_uses_a_shared_value_under_a_grant(store, ana):
    store.add(VPN_NOTE, id="vpn", namespace=f"{SHARED}/it", **RESTRICTED)
    (hit,), used = ana.recall("vpn").hits, []
    call = {"action_type": "connect", "target_resource": "vpn", "recipient": "gateway", "scope": "it"}
    use = {**call, "action_type": "use", "target_resource": f"memory/{SHARED}/*", "scope": "use"}

    def connect(agent):
        agent.guard(**call, values=["password"])(lambda password: used.append(password))(hit.values[0].ref)

    store.grant(agent_id="bot", **call, expires_at=None)
    with pytest.raises(ApprovalRequired):
        connect(ana)
    store.grant(agent_id="bot", **use, expires_at=None, namespace=HOME)
    connect(ana)
    with pytest.raises(ValueNotFound):
        connect(store.agent("bot", namespace=HOME))
    store.grant(agent_id="bot", **use, expires_at=None, namespace=f"{SHARED}/it", decision="block")
    with pytest.raises(CallBlocked):
        connect(ana)
    assert (hit.text, used) == (VPN_WITHHELD, [PASSWORD])


def test_a_namespace_above_its_own_is_read_once(store):
    agent = store.agent("bot", namespace=HOME, reads="acme")
    agent.add("Tea is at four.", id="tea", pinned=True)
    store.add("Tea is free.", id="free", namespace="acme")
    found = agent.recall("tea")
    assert sorted(names(found.hits)) == names(agent.list()) == [("acme", "free"), (HOME, "tea")]
    assert (names(found.pinned), len(agent)) == ([(HOME, "tea")], 2)


def test_many_readers_of_one_namespace_do_not_each_keep_an_index_of_it(store, monkeypatch):
    monkeypatch.setattr("memstore.store.index_cache._MOST_REPEATED", 10)
    store.add_many([{"text": f"Tea number {number}."} for number in range(5)], namespace=SHARED)
    for user in [*range(8), 0]:
        assert len(store.agent("bot", namespace=f"acme/users/{user}", reads=[SHARED]).recall("tea").hits) == 5
    assert len(store._engine.index_cache._scopes) == 3


@pytest.mark.parametrize("reads", [[HOME], [f"{HOME}/work"], ["/"], [""], [SHARED, 7], 7])
def test_what_cannot_be_read_only_is_refused(store, reads):
    with pytest.raises((ConfigurationError, InvalidInput)):
        store.agent("bot", namespace=HOME, reads=reads)


def test_asyncio_the_command_and_the_agents_file_take_it(store, location, tmp_path):
    from memstore.integrations.mcp import read_agents

    store.add("Tea is at four.", id="tea", namespace=SHARED)

    async def recall():
        async with AsyncStore(location) as opened:
            agent = opened.agent("bot", reads=[SHARED])
            return agent.reads, names((await agent.recall("tea")).hits)

    assert asyncio.run(recall()) == ((SHARED,), [(SHARED, "tea")])
    arguments = ["recall", "tea", "--reads", SHARED, "--db", str(location), "--format", "json"]
    assert (
        json.loads(CliRunner().invoke(cli, [*arguments, "--agent", "bot"]).stdout)["hits"][0]["id"] == "tea"
    )
    assert "--agent" in CliRunner().invoke(cli, arguments).stderr
    (tmp_path / "token").write_text("t" * 32)
    (tmp_path / "agents.yaml").write_text(f"- {{name: bot, token_file: token, reads: [{SHARED}]}}")
    assert read_agents(store, tmp_path / "agents.yaml")["t" * 32].get("tea").namespace == SHARED
