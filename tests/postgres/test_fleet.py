"""Sixteen processes on one store, while the server is restarted under them."""

import time
from collections import Counter
from contextlib import contextmanager
from itertools import chain

from memstore import Store
from tests.audit.support import SECRET
from tests.authorize.examples import issue
from tests.faults.children import context
from tests.postgres.workers import PATIENCE, do_as_asked, write_until_told

WRITERS = 16


@contextmanager
def fleet(work, url):
    """Gives a pipe to each of the processes."""
    pipes = [context.Pipe() for _ in range(WRITERS)]
    workers = [context.Process(target=work, args=(url, n, far)) for n, (_, far) in enumerate(pipes)]
    for worker, (_, far) in zip(workers, pipes, strict=True):
        worker.start()
        far.close()
    try:
        yield [near for near, _ in pipes]
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def answers(pipes):
    assert all(pipe.poll(PATIENCE) for pipe in pipes)
    return [pipe.recv() for pipe in pipes]


def ask(pipes, question):
    for pipe in pipes:
        pipe.send(question)
    return answers(pipes)


def wait_for_writes(store, more):
    goal, deadline = len(store) + more, time.monotonic() + PATIENCE
    while len(store) < goal:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_restarts_lose_and_double_nothing(cluster):
    url = cluster.url(cluster.new_database())
    with Store(url) as store:
        for number in range(60):
            issue(store, target_resource=f"invoices/{number}", max_uses=1)
        with fleet(write_until_told, url) as pipes:
            answers(pipes)
            for mode in ("immediate", "fast", "immediate"):
                wait_for_writes(store, 60)
                cluster.stop(mode)
                cluster.start()
            wait_for_writes(store, 60)
            written, failed, allowed = (list(chain(*part)) for part in zip(*ask(pipes, "stop"), strict=True))
        assert failed
        assert Counter(memory["text"] for memory in store.export()) == Counter(written)
        assert len(store.log(event="add", limit=10**6)) == len(written)
        assert set(Counter(allowed).values()) == {1}
        assert len(store.log(event="authorize", outcome="allow", limit=10**6)) == len(allowed)
        assert store.verify().ok


def test_every_clients_next_call_obeys_a_change(url):
    toothless = {"text": SECRET, "priority": "high"}
    with Store(url) as store, fleet(do_as_asked, url) as pipes:
        assert set(ask(pipes, {"text": SECRET})) == {"refused"}
        store.configure(mode="repair")
        assert set(ask(pipes, {"text": SECRET})) == {"repaired"}
        store.configure(mode="enforce")
        assert set(ask(pipes, toothless)) == {"admitted"}
        store.configure(rules=["strict"])
        assert set(ask(pipes, {**toothless, "id": "again"})) == {"refused"}

        assert not any(ask(pipes, "pay"))
        grant = issue(store)
        assert all(ask(pipes, "pay"))
        store.revoke(grant.id)
        assert not any(ask(pipes, "pay"))
        issue(store, max_uses=1)
        assert sum(ask(pipes, "pay")) == 1
