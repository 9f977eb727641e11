"""Paging the queue while other tenants write. Rows are numbered as a write begins, and seen as it commits."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import pytest

from memstore import ApprovalRequired, Store
from memstore.store.session import Session
from tests.samples import VPN_NOTE


def hold(store, tenant):
    store.add(VPN_NOTE, namespace=tenant)


def ask(store, tenant):
    guard = store.agent("bot", namespace=tenant).guard
    with suppress(ApprovalRequired):
        guard(action_type="send", target_resource="mail", recipient="team", scope="news")(lambda: None)()


@pytest.mark.parametrize(
    ("write", "page"),
    [
        (hold, lambda store, after: store.held(oldest_first=True, after=after, limit=1)),
        (ask, lambda store, after: store.requests(withheld=True, after=after, limit=1)),
    ],
)
def test_what_began_first_and_commits_last_is_on_a_later_page(url, monkeypatch, write, page):
    begun, resume, finish = Event(), Event(), Session.finish

    def slow_for_north(session):
        if "north" in session.tx.sharing.claim.namespaces:
            begun.set()
            assert resume.wait(30)
        finish(session)

    with Store(url, mode="quarantine") as store, ThreadPoolExecutor(1) as thread:
        monkeypatch.setattr(Session, "finish", slow_for_north)
        north = thread.submit(write, store, "north")
        assert begun.wait(30)
        write(store, "south")
        seen = list(page(store, None))
        resume.set()
        north.result()
        while more := page(store, seen[-1]):
            seen += more
    assert [item.namespace if write is hold else item.call["namespace"] for item in seen] == [
        "south",
        "north",
    ]
