import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from pydantic import SecretStr

from memstore import AsyncStore, InvalidInput, Store
from tests.review.support import EMAIL, ask, whole_log
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, secrets

# Nothing in it tells a detector that this is a password.
QUOTING = f"{PASSWORD} is out of date"
WITHHELD = "[credential withheld] is out of date"


def held(store):
    store.add("The old note.", id="old")
    store.add(VPN_NOTE, id="a", supersedes="old")
    return "a"


def waiting(store):
    return ask(store.agent("bot"), password=PASSWORD)


ANSWERS = {
    "approve": (held, lambda store, name, **who: store.approve(name, **who)),
    "reject": (held, lambda store, name, **who: store.reject(name, **who)),
    "waive": (held, lambda store, name, **who: store.waive(name, "credential", **who)),
    "waive a new one": (held, lambda store, _, **who: store.waive({"text": VPN_NOTE}, "credential", **who)),
    "approve_request": (waiting, lambda store, name, **who: store.approve_request(name, **who)),
    "reject_request": (waiting, lambda store, name, **who: store.reject_request(name, **who)),
}


@pytest.mark.parametrize(("prepare", "answer"), ANSWERS.values(), ids=ANSWERS)
def test_each_entry_of_an_answer_says_who_and_why_without_the_value(store, prepare, answer):
    name, head = prepare(store), store.log()[0].seq
    answer(store, name, by="ana", reason=QUOTING)
    entries = store.log(after=head)
    assert {(e.actor, e.detail["by"], e.detail["reason"]) for e in entries} == {("host", "ana", WITHHELD)}
    assert store.log(by="ana", after=0) == entries
    assert store.verify().ok


VERBS = {
    "reveal": lambda store: store.reveal("z"),
    "resolve": lambda store: store.resolve(store.get("y").values[0].ref),
    "update": lambda store: store.update("z", text="Ask the help desk."),
    "forget": lambda store: store.forget("z"),
    "forget_namespace": lambda store: store.forget_namespace("default"),
    "forget_expired": lambda store: store.forget_expired(),
    "forget_request": lambda store: store.forget_request(store.requests(withheld=True)[0].id),
    "add_many": lambda store: store.add_many([{"text": "Lunch is at noon."}, {"text": VPN_NOTE}]),
    "request": lambda store: store.request(store.requests(withheld=True)[0].id),
    "requests": lambda store: store.requests(),
}


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_block_keeps_the_value_out_of_every_entry_of_any_verb(store, verb):
    store.add("Comes first, and is ordinary.", id="a", expires_at="2001-01-01")
    store.add(VPN_NOTE, id="z", expires_at="2001-01-01", **RESTRICTED)
    store.add(VPN_NOTE, id="y", **RESTRICTED)
    waiting(store)
    with store.attributed(by="ana", reason=QUOTING):
        verb(store)
    assert {entry.detail["reason"] for entry in store.log(by="ana")} == {WITHHELD}


def test_what_is_sought_is_withheld(store):
    with store.attributed(reason="erasing K-20417 at her request"):
        store.find("K-20417")
    assert store.log()[0].detail["reason"] == "erasing [pii withheld] at her request"


def test_a_value_of_an_earlier_version_is_withheld(store):
    store.add(VPN_NOTE, id="a", **RESTRICTED)
    store.update("a", text="Ask the help desk.")
    with store.attributed(reason=QUOTING):
        store.forget("a")
    assert store.log()[0].detail["reason"] == WITHHELD


def test_one_reason_for_many_loses_the_values_of_them_all(store):
    store.add("The wifi password is Otter-42-Brick.", id="a")
    store.add(VPN_NOTE, id="b")
    request = ask(store.agent("bot"), key=SecretStr("opensesame"))
    reason = f"{PASSWORD}, Otter-42-Brick, opensesame: all out of date"
    store.answer_many("reject", [*store.held(), request], by="ana", reason=reason)
    assert [entry.detail["reason"] for entry in store.log(by="ana")] == 3 * [
        "[credential withheld], [credential withheld 2], [credential withheld 3]: all out of date"
    ]


@settings(max_examples=20)
@given(secrets)
def test_no_reason_brings_a_value_into_the_log(secret):
    with Store(":memory:", mode="quarantine") as store:
        store.add(secret.sentence)
        request = ask(store.agent("bot"), note=secret.sentence)
        store.reject_request(request, reason=f"saw {secret.value} there")
        store.approve(store.held()[0].id, reason=f"saw {secret.value} there")
        assert secret.value not in whole_log(store)


def test_a_reason_is_scanned_by_itself(store):
    with store.attributed(reason=f"asked by {EMAIL}"):
        store.add("Lunch is at noon.")
    assert store.log()[0].detail["reason"] == "asked by [pii withheld]"


def test_blocks_nest_end_and_stay_in_their_thread(store):
    with store.attributed(by="ana", reason="tidying"):
        with store.attributed(by="ben"):
            store.add("Prefers tabs.")
        with ThreadPoolExecutor() as pool:
            pool.submit(store.add, "Prefers tea.").result()
        store.add("Prefers trains.")
    store.add("Prefers toast.")
    assert [(e.detail.get("by"), e.detail.get("reason")) for e in store.log(after=1)] == [
        ("ben", "tidying"),
        (None, None),
        ("ana", "tidying"),
        (None, None),
    ]


def test_tasks_keep_their_own_names(location):
    async def review(store, name):
        with store.attributed(by=name):
            await asyncio.sleep(0)
            await store.approve(name, reason=QUOTING)

    async def main():
        async with await AsyncStore.open(location, mode="quarantine") as store:
            await store.add_many([{"text": VPN_NOTE, "id": name} for name in ("ana", "ben")])
            await asyncio.gather(review(store, "ana"), review(store, "ben"))
            return await store.log(event="approve")

    assert {(e.memory_id, e.detail["by"], e.detail["reason"]) for e in asyncio.run(main())} == {
        ("ana", "ana", WITHHELD),
        ("ben", "ben", WITHHELD),
    }


def test_a_request_that_runs_out_is_nobodys_doing(store, monkeypatch):
    waiting(store)
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    with store.attributed(by="ana"):
        assert store.requests() == []
    assert (store.log()[0].outcome, store.log(by="ana")) == ("expired", [])


def test_the_filter_matches_a_name_exactly(store):
    names = ["ana", "an", "Ana", "a%", "a_a", 'ana"', "ana\\", "Åsa", "안나"]
    for name in names:
        with store.attributed(by=name, reason='{"by":"ana"}'):
            store.add("Prefers tabs.")
    assert [[entry.detail["by"] for entry in store.log(by=name)] for name in names] == [[n] for n in names]


@pytest.mark.parametrize(
    "who", [{"by": ""}, {"by": "a\nb"}, {"by": 7}, {"reason": " "}, {"reason": "x" * 501}, {"reason": 7}]
)
def test_a_bad_name_or_reason_changes_nothing(store, who):
    store.add(VPN_NOTE, id="a")
    with pytest.raises(InvalidInput, match=next(iter(who))):
        store.approve("a", **who)
    assert store.get("a").held
