"""Connections that die, go silent, or cross a fork."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from unittest import mock

import pytest

from memstore import OutcomeUnknown, StorageError, Store, StoreLocked, StoreUnreachable
from memstore.storage.locations import open_backend
from memstore.storage.postgres import connection as postgres_connection
from memstore.storage.postgres.connection import Connection
from memstore.storage.postgres.transaction import MOST_READERS, MOST_WRITERS
from memstore.store import engine
from tests.authorize.examples import CALL, issue
from tests.postgres.relay import Relay
from tests.postgres.test_urls import everything_in


@pytest.fixture
def relay(url):
    with Relay(url) as running:
        yield running


def named(url):
    """The URL with a name by which the server lists its sessions, and that name."""
    name = url.rpartition("schema=")[2]
    return f"{url}&application_name={name}", name


def test_a_commit_whose_acknowledgement_is_lost_succeeds_once(relay):
    with Store(relay.url) as store:
        issue(store, max_uses=2)
        relay.fault = "lose-acknowledgement"
        added = store.add("Ines likes tea.")
        relay.fault = "lose-acknowledgement"
        allowed = [store.authorize(CALL).allowed for _ in range(3)]
        assert relay.hang_ups == 2
        assert store.get(added.id).text == "Ines likes tea."
        assert len(store.log(event="add")) == 1
        assert allowed == [True, True, False]


def test_a_commit_that_never_arrives_says_that_nothing_was_written(relay):
    with Store(relay.url) as store:
        relay.fault, relay.marker = "lose-commit", b"\0COMMIT\0"
        with pytest.raises(StoreUnreachable, match="nothing was written") as caught:
            store.add("Ines likes tea.")
        assert isinstance(caught.value.__context__, OutcomeUnknown)
        assert len(store) == 0
        store.add("Ines likes tea.")
        assert store.verify().ok


def test_a_lost_commit_does_not_take_a_rivals_use_of_a_grant_for_its_own(relay, url, monkeypatch):
    with Store(relay.url) as store, Store(url) as rival:
        issue(store, max_uses=1)
        settle, now = engine.settle, time.time()

        def settle_after_the_rival(*arguments):
            assert rival.authorize(CALL).allowed
            settle(*arguments)

        monkeypatch.setattr(time, "time", lambda: now)
        monkeypatch.setattr(engine, "settle", settle_after_the_rival)
        relay.fault, relay.marker = "lose-commit", b"\0COMMIT\0"
        with pytest.raises(StoreUnreachable):
            store.authorize(CALL)


def test_an_outcome_that_cannot_be_learnt_is_called_unknown(relay):
    with Store(relay.url, timeout=0.3) as store:
        relay.fault, relay.stay_down = "lose-acknowledgement", True
        with pytest.raises(OutcomeUnknown, match="may or may not") as caught:
            store.add("Ines likes tea.")
        assert not isinstance(caught.value, StoreUnreachable)
        relay.down = False
        assert len(store) == 1


def test_a_server_that_goes_silent_is_given_up_on(relay, monkeypatch):
    monkeypatch.setattr(postgres_connection, "QUIET_SECONDS", 0.1)
    with Store(f"{relay.url}&connect_timeout=2") as store:
        relay.fault = "silence"
        with pytest.raises(StoreUnreachable):
            store.recall("tea")
        relay.fault = None
        assert len(store) == 0


def test_waiting_for_the_lock_is_not_taken_for_silence(url, monkeypatch):
    monkeypatch.setattr(postgres_connection, "QUIET_SECONDS", 0.1)
    with Store(url, timeout=0.5) as store, closing(open_backend(url, create=False, timeout=1)) as other:
        with other.write() as tx:
            tx.all("SELECT 1")
            with pytest.raises(StoreLocked):
                store.add("Ines likes tea.")
            assert store.recall("tea").hits == []
        store.add("Ines likes tea.")


def test_idle_connections_that_died_are_replaced_unseen(url, postgres_admin):
    url, name = named(url)
    with Store(url) as store:
        for call in (lambda: store.add("Ines likes tea."), lambda: store.recall("tea").hits[0]):
            end = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = %s"
            assert postgres_admin.execute(end, (name,)).fetchall()
            call()
        assert len(store) == 1


def test_many_threads_share_few_connections(url, postgres_admin):
    url, name = named(url)
    with Store(url) as store, ThreadPoolExecutor(24) as threads:
        list(threads.map(lambda n: (store.add(f"Note {n} on tea."), store.recall("tea")), range(72)))
        sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = %s"
        assert postgres_admin.execute(sessions, (name,)).fetchone()[0] <= MOST_READERS + MOST_WRITERS
        assert len(store) == 72
        assert store.verify().ok


def test_statements_travel_together(relay):
    with Store(relay.url) as store:
        store.add("The first.")  # which also looks for anything that is due to be erased
        store.add("The second.")
        before = relay.round_trips
        store.add("Ines likes tea.")
        store.add("Omar likes coffee.", id="omar")
        assert relay.round_trips - before == 4


@pytest.mark.parametrize("named", [True, False])
def test_a_batch_is_not_looked_up_one_by_one(url, named):
    memories = [{"text": f"Note {n}.", **({"id": f"n{n}"} if named else {})} for n in (*range(300), 7, 299)]
    with Store(url) as store:
        store.add(**memories[0])
        with mock.patch.object(
            Connection, "exchange", autospec=True, side_effect=Connection.exchange
        ) as trips:
            decisions = store.add_many(memories)
        assert [n for n, decision in enumerate(decisions) if decision.duplicate] == [0, 300, 301]
        assert trips.call_count < 20


def test_a_large_batch_with_large_answers_does_not_stall(url):
    with closing(open_backend(url, create=True, timeout=5)) as backend, backend.write() as tx:
        tx.run_many("SELECT ?", [(bytes(1 << 20),)] * 40)
        assert tx.all("SELECT ?, '?'", (b"\0%s",)) == [(b"\0%s", "?")]


def test_a_failed_statement_quotes_no_row_and_cannot_be_committed_past(url):
    with closing(open_backend(url, create=True, timeout=5)) as backend:
        value = "zq7" + "Heron"
        with pytest.raises(StorageError, match="roles_pkey") as caught, backend.write() as tx:
            tx.run_many("INSERT INTO roles VALUES (?, '', '')", [(value,)] * 2)
            with suppress(StorageError):
                tx.all("SELECT 1")
        assert value not in everything_in(caught.value)
        with backend.read() as tx:
            assert tx.all("SELECT * FROM roles") == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_session_alone(url):
    with Store(url) as store:
        store.add("Before the fork.")
        with store._engine.backend.read() as tx:
            session = tx.all("SELECT pg_backend_pid()")
        if (child := os.fork()) == 0:
            try:
                store.add("From the child.")
                store.close()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        with store._engine.backend.read() as tx:
            assert tx.all("SELECT pg_backend_pid()") == session
        assert len(store) == 2


DIES_HOLDING_THE_LOCK = """
import os, sys
from memstore import Store
with Store(sys.argv[1])._engine.writing():
    if os.fork() == 0:
        print("forked", flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def test_a_killed_writer_frees_the_lock_though_its_child_lives(url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", DIES_HOLDING_THE_LOCK, url], **pipes) as writer:
        assert writer.stdout.readline() == b"forked\n"
        writer.send_signal(signal.SIGKILL)
        with Store(url, timeout=5) as store:
            store.add("Ines likes tea.")
