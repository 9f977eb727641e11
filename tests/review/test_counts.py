"""Queries and counts of the log."""

import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from memstore import InvalidInput, Store
from tests.review.support import CONTACT, ask
from tests.samples import VPN_NOTE

NOON = datetime(2031, 5, 6, 12, tzinfo=UTC)
TEXTS = ("Prefers tabs.", VPN_NOTE, CONTACT)


@pytest.fixture
def clock(monkeypatch):
    def set_to(**after_noon):
        monkeypatch.setattr(time, "time", lambda: (NOON + timedelta(**after_noon)).timestamp())

    set_to(days=-9)
    return set_to


def test_paging_forward_misses_nothing_while_others_write(store):
    store.add_many([{"text": "Prefers tabs."}] * 7)
    seen = store.log(after=0, limit=3)
    while page := store.log(after=seen[-1].seq, limit=3):
        seen += page
        if len(seen) < 12:
            store.add_many([{"text": "Prefers tea."}] * 2)
    assert seen == store.log()[::-1]
    assert [entry.seq for entry in store.log(after=2, before=5)] == [3, 4]


def test_since_finds_an_entry_behind_one_from_a_slow_clock(clock, store):
    for name, minutes in (("early", -1), ("on time", 0), ("slow", -90), ("late", 5)):
        clock(minutes=minutes)
        store.add("Prefers tabs.", id=name)
    assert [entry.memory_id for entry in store.log(since=NOON)] == ["late", "on time"]


@pytest.mark.parametrize("wrong", [{"after": -1}, {"after": "3"}, {"after": 2**63}, {"since": "lately"}])
def test_a_bad_bound_is_an_error(store, wrong):
    with pytest.raises(InvalidInput, match=next(iter(wrong))):
        store.log(**wrong)


def test_stats_of_a_namespace_and_a_time(clock, open_store):
    store = open_store()
    for minutes, namespace in ((-1, "t/a"), (1, "t/a"), (1, "t/a/deep"), (1, "t/ab")):
        clock(minutes=minutes)
        store.add_many([{"text": VPN_NOTE}, {"text": "Prefers tabs."}], namespace=namespace)

    def totals(**filters):
        stats = store.stats(**filters)
        return stats["stored"]["total"], stats["refused"]["total"], stats["log_entries"]

    assert totals() == (3, 4, 9)
    assert totals(namespace="t/a") == (2, 3, 6)
    assert totals(namespace="t/a", since=NOON) == (2, 2, 4)


def recount(store, namespace, width):
    entries = [
        e for e in store.log(limit=1000) if namespace == "/" or f"{e.namespace}/".startswith(f"{namespace}/")
    ]
    return Counter(
        (e.at.timestamp() // width * width, e.event, e.outcome, e.would_be, e.actor, e.classes)
        for e in entries
    )


def counted(outcomes):
    return {
        (o.start.timestamp(), o.event, o.outcome, o.would_be, o.actor, o.classes): o.count for o in outcomes
    }


def test_the_tally_keeps_up_with_other_writers_and_their_clocks(clock, open_store):
    reader, writer = open_store(mode="shadow"), open_store()
    for hours, namespace in ((0, "t/a"), (0.5, "t/a/deep"), (13, "t/ab"), (-30, "t/a"), (0, "t/a")):
        clock(hours=hours)
        bot = writer.agent("bot", namespace=namespace)
        with writer.attributed(reason='"would_be":"refused"'):
            bot.add_many(
                [{"text": text, "id": f"{at}-{hours}-{len(writer)}"} for at, text in enumerate(TEXTS)]
            )
        for tree in ("/", "t/a"):
            assert counted(reader.outcomes(namespace=tree, per="hour")) == recount(reader, tree, 3600)
            assert counted(reader.outcomes(namespace=tree)) == recount(reader, tree, 86_400)
    today = reader.outcomes(namespace="t/a", since=NOON + timedelta(hours=1))
    assert {(o.would_be, o.classes, o.count) for o in today} == {
        (None, (), 3),
        ("refused", ("credential",), 3),
        ("refused", ("pii",), 3),
    }


def test_the_tally_starts_again_if_the_database_goes_back(tmp_path):
    with Store(tmp_path / "live.db") as store:
        store.backup(tmp_path / "old.db")
        store.add("Prefers tabs.")
        store.outcomes()
        with (
            closing(sqlite3.connect(tmp_path / "old.db")) as old,
            closing(sqlite3.connect(tmp_path / "live.db")) as live,
        ):
            old.backup(live)
        store.add_many([{"text": VPN_NOTE}] * 2)
        assert counted(store.outcomes()) == recount(store, "/", 86_400)


SCREENS = {
    "waiting": lambda store: store.waiting(),
    "waiting in a namespace": lambda store: store.waiting(namespace="t"),
    "held": lambda store: store.held(limit=5),
    "held by age": lambda store: store.held(oldest_first=True, limit=5),
    "held, filtered": lambda store: store.held(oldest_first=True, namespace="t", sensitivity="pii", limit=5),
    "held, by id": lambda store: store.held(id="absent"),
    "requests": lambda store: store.requests(withheld=True, limit=5),
    "outcomes": lambda store: store.outcomes(),
    "log": lambda store: (store.log(limit=5), store.log(after=3, limit=5)),
}


def test_no_screen_does_more_work_in_a_larger_store():
    """Counted in steps of SQLite's virtual machine, which do not depend on load."""
    with Store(":memory:", mode="quarantine") as store:
        store.add_many([{"text": VPN_NOTE, "id": name} for name in "abcdefgh"], namespace="t")
        ask(store.agent("bot"))
        steps = []
        with store._engine.backend.read() as tx:
            tx.set_progress_handler(lambda: steps.append(1), 1)

        def work():
            taken = {}
            for name, screen in SCREENS.items():
                screen(store)
                steps.clear()
                screen(store)
                taken[name] = len(steps)
            return taken

        small = work()
        store.add_many([{"text": "Prefers tabs.", "id": f"n{n}"} for n in range(300)], namespace="t")
        assert all(small.values())
        assert {name: n for name, n in work().items() if n > small[name] + 100} == {}
