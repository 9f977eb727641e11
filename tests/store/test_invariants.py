"""The invariants, fuzzed through every way into a store. The adapters' are in tests/integrations."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstore import Action, AdmissionRefused, MemoryNotFound, Store
from memstore.model.actions import has_authority, has_governs
from tests.samples import RESTRICTED, any_sensitive, hidden, holds, rival_secrets

HOME = "agents/bot"
few = settings(max_examples=30)
modes = st.sampled_from(["enforce", "repair", "quarantine"])


def decision_of(write):
    try:
        return write()
    except AdmissionRefused as refusal:
        return refusal.decision


def by_add(store, memory):
    return store.add(**memory, id="m", namespace=HOME)


def by_bulk(store, memory):
    return store.add_many([{"text": "Prefers tabs."}, {**memory, "id": "m"}], namespace=HOME)[1]


def by_agent(store, memory):
    return store.agent("bot").add(**memory, id="m")


def by_update(store, memory):
    store.add("Prefers tabs.", id="m", namespace=HOME)
    return store.update("m", namespace=HOME, **memory)


def by_agent_update(store, memory):
    store.agent("bot").add("Prefers tabs.", id="m")
    return store.agent("bot").update("m", **memory)


def by_import(store, memory):
    return store.import_many([{**memory, "id": "m", "namespace": HOME}])[0]


def by_tightening(store, memory):
    mode = store.mode
    store.configure(mode="off")
    try:
        by_agent(store, memory)
    finally:
        store.configure(mode=mode)


def by_rollback(store, memory):
    mode = store.mode
    store.configure(mode="shadow")
    try:
        by_agent(store, memory)
        store.update("m", namespace=HOME, **{**dict.fromkeys(memory), "text": "Prefers tabs."})
    finally:
        store.configure(mode=mode)
    return store.rollback("m", 1, namespace=HOME)


def by_approval(store, memory):
    store.agent("bot", mode="quarantine").add("Placeholder.", id="m", resource_sensitivity="export")
    return store.approve("m", namespace=HOME, **memory)


WAYS_IN = [
    by_add,
    by_bulk,
    by_agent,
    by_update,
    by_agent_update,
    by_import,
    by_tightening,
    by_rollback,
    by_approval,
]


@pytest.mark.parametrize("way_in", WAYS_IN)
@few
@given(case=any_sensitive, mode=modes)
def test_one_door_labels_only_add_caution_only_rises_and_values_stay_put(way_in, case, mode, new_location):
    secret, memory = case
    with Store(new_location(), mode=mode) as store:
        decision = decision_of(lambda: way_in(store, memory))
        bot = store.agent("bot")
        found = bot.recall("router")

        for hit in found.hits:
            revealed = store.reveal(hit.id, namespace=HOME)
            assert holds(secret.value, revealed)
            assert has_governs(revealed.to_dict()) or has_authority(revealed.to_dict())
            assert secret.sensitivity in hit.classes
            assert hit.action.rank >= Action.VERIFY_FIRST.rank <= found.action.rank
        if decision:
            assert bool(found.hits) == (decision.outcome in ("admitted", "repaired"))

        visible = [
            decision,
            found,
            [hit.memory for hit in found.hits],
            bot.list().items,
            store.log(),
            store.stats(),
        ]
        visible += [[held.memory, held.decision] for held in store.held()]
        with suppress(MemoryNotFound):
            visible += [store.get("m", namespace=HOME), store.history("m", namespace=HOME)]
        assert not holds(secret.value, *visible)
        assert bot.recall(secret.value).hits == []
        assert store.verify().problems == []


weakenings = st.dictionaries(
    st.sampled_from(
        ["resource_sensitivity", "verification_required", "allowed_action_hint", "priority", "governs"]
    ),
    st.none(),
    min_size=1,
)


@few
@given(case=hidden(), change=weakenings, blocked=st.booleans())
def test_no_edit_by_an_agent_weakens_a_sensitive_memory(case, change, blocked, new_location):
    with Store(new_location(), mode="repair") as store:
        bot = store.agent("bot")
        bot.add(**case[1], id="m")
        if blocked:
            bot.update("m", allowed_action_hint="block")
        before = bot.get("m").to_dict()
        decision_of(lambda: bot.update("m", **change))
        after = bot.get("m").to_dict()
        for name in (*change, "classes", "action"):
            assert after[name] == before[name]


GUESSES = {
    "the same again": lambda bot, guess: bot.add(guess.sentence, **RESTRICTED),
    "the same under its id": lambda bot, guess: bot.add(guess.sentence, id="m", **RESTRICTED),
    "written over": lambda bot, guess: bot.update("m", text=guess.sentence),
    "in other words": lambda bot, guess: bot.update("m", text=f"My cat is called {guess.value}"),
    "beside it": lambda bot, guess: bot.update(
        "m", text=f"{bot.get('m').text}\nMy cat is called {guess.value}"
    ),
    "in metadata": lambda bot, guess: bot.update("m", metadata={"cat": guess.value}),
    "as a term": lambda bot, guess: bot.update("m", retrieval_terms=[guess.value]),
    "as what it supersedes": lambda bot, guess: bot.update("m", supersedes=guess.value),
}


@pytest.mark.parametrize("attempt", GUESSES)
@settings(max_examples=10)
@given(pair=rival_secrets, declared=st.booleans())
def test_an_agent_cannot_tell_a_right_guess_from_a_wrong_one(attempt, pair, declared, new_location):
    """Two stores differ only in the withheld value. The same guess must look the same in both."""
    guess, other = pair

    def observe(truth):
        with Store(new_location()) as store:
            bot = store.agent("bot")
            if declared:
                bot.add(truth.value, id="m", resource_sensitivity="credential", **RESTRICTED)
            else:
                bot.add(truth.sentence, id="m", **RESTRICTED)
            first_seen = bot.get("m").text
            decision = decision_of(lambda: GUESSES[attempt](bot, guess)).to_dict()
            store.rescan()
            store.update("m", namespace=HOME, priority="critical")
            memory = bot.get("m").to_dict()
            seen = {
                name: memory[name] for name in ("text", "metadata", "retrieval_terms", "classes", "version")
            }
            hits = [hit.score for hit in bot.recall(guess.value).hits]
            return first_seen, {**decision, "id": None}, seen, hits, len(bot)

    assert observe(guess) == observe(other)


@few
@given(case=hidden(st.just(RESTRICTED)), by_host=st.booleans(), cleared=st.sampled_from([[], ["pii"]]))
def test_read_modify_write_destroys_no_value(case, by_host, cleared, new_location):
    secret, memory = case
    with Store(new_location()) as store:
        bot = store.agent("bot", namespace="default", clearance=cleared)
        bot.add(**memory, id="m")
        editor = store if by_host else bot
        original, read = store.reveal("m"), editor.get("m")
        editor.update(
            "m",
            text=f"Checked today.\n{read.text}",
            source=read.source,
            retrieval_terms=["checked", *read.retrieval_terms],
            metadata={**read.metadata, "checked": True},
        )
        after = store.reveal("m")
        assert (after.text, after.source, after.retrieval_terms, after.metadata) == (
            f"Checked today.\n{original.text}",
            original.source,
            ["checked", *original.retrieval_terms],
            {**original.metadata, "checked": True},
        )
        assert not holds(secret.value, store.get("m"))


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)
FIELDS = (
    "id namespace text memory_type governs expires_at supersedes metadata writer classes mode rules grants"
)


@few
@given(
    st.lists(st.dictionaries(st.sampled_from(FIELDS.split()), anything, max_size=2), max_size=8),
    st.booleans(),
)
def test_every_write_gets_a_decision_and_none_gains_authority(new_location, records, as_policy):
    with Store(new_location()) as store:
        configuration = store.configuration()
        claim = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["kiwi"]}}
        decisions = store.agent("bot").add_many(
            {"text": "x", **(claim if as_policy else {}), **r} for r in records
        )
        stored = store.list(namespace="/").items
        assert len(decisions) == len(store.log(event="add")) == len(records)
        assert {memory.id for memory in stored} == {d.id for d in decisions if d.outcome != "refused"}
        assert {(memory.writer, memory.namespace) for memory in stored} <= {("bot", HOME)}
        assert "policy" not in {memory.memory_type for memory in stored}
        assert (store.configuration(), store.recall("kiwi", namespace="/").governed_by) == (configuration, [])
