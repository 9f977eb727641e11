"""Many writers and readers on one file at once."""

import os
import signal
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext

from memstore import Store, VersionConflict
from tests.faults.children import child, in_child
from tests.faults.report import Report


def run(folder, processes, threads, rounds):
    """Each process races to create the store, then shares its `Store` among its threads."""
    path = folder / "crowd.db"
    results = _together(_process, [(path, f"p{n}", threads, rounds) for n in range(processes)])
    return _audit(path, [worker for process in results for worker in process], rounds)


def creation_races(folder, processes, races):
    report = Report()
    for race in range(races):
        path = folder / f"race{race}.db"
        _together(_create, [(path, f"p{n}") for n in range(processes)])
        with Store(path, create=False) as store:
            found = len(store), len(store.log(event="init")), store.verify().problems
        report.fail("creation", [] if found == (processes, 1, []) else [f"memories, inits, verify: {found}"])
        report.count("races to create a store")
    return report


def _together(function, argument_lists):
    with ExitStack() as stack:
        children = [stack.enter_context(child(function, *arguments)) for arguments in argument_lists]
        for each in children:
            each.receive()
        for each in children:
            each.pipe.send("go")
        return [each.receive() for each in children]


def _wait_for_the_others(pipe):
    pipe.send("ready")
    pipe.recv()


def _create(pipe, path, name):
    _wait_for_the_others(pipe)
    with Store(path) as store:
        store.add(f"{name} was here")


def _process(pipe, path, name, threads, rounds):
    _wait_for_the_others(pipe)
    with Store(path) as store, ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda n: _work(store, path, f"{name}t{n}", rounds, own=n == 1), range(threads)))


def _work(shared, path, name, rounds, *, own):
    """One thread of each process opens and closes a `Store` of its own in every round."""
    report, shared_ids = Report(), []
    for number in range(rounds):
        try:
            with Store(path) if own else nullcontext(shared) as store:
                shared_ids.append(_round(store, f"{name}n{number}", number, report))
        except Exception as error:
            report.fail(name, [repr(error)])
    return name, report, shared_ids


def _round(store, word, number, report):
    def call(verb, *arguments, **options):
        started = time.monotonic()
        result = getattr(store, verb)(*arguments, **options)
        longest = max(report.figures["longest call, ms"], round(1000 * (time.monotonic() - started)))
        report.figures["longest call, ms"] = longest
        report.count("recalls" if verb == "recall" else "writes")
        return result

    own = call("add", f"kept {word}").id
    if [hit.id for hit in call("recall", word).hits] != [own]:
        report.fail(word, ["a write was not recalled by its own writer"])
    same = call("add", f"everybody writes this in round {number}")
    report.count("first writes of a shared text", not same.duplicate)
    if number % 5 == 0:
        call("forget", call("add", f"dropped {word}").id)
        call("add_many", [{"id": "counter", "text": "A counter."}], namespace="once")
        seen = store.get("counter", namespace="once")
        try:
            tally = {"n": seen.metadata.get("n", 0) + 1}
            call("update", "counter", namespace="once", metadata=tally, expected_version=seen.version)
            report.count("increments")
        except VersionConflict:
            report.count("stale updates refused")
    return same.id


def _audit(path, workers, rounds):
    report = Report()
    longest = max(part.figures.pop("longest call, ms", 0) for _, part, _ in workers)
    for _, part, _ in workers:
        report.include(part)
    report.count("longest call, ms", longest)
    wanted = Counter(f"kept {name}n{number}" for name, _, _ in workers for number in range(rounds))
    wanted.update(f"everybody writes this in round {number}" for number in range(rounds))
    with Store(path, create=False) as store:
        found = Counter(memory["text"] for memory in store.export(namespace="default"))
        checks = {
            f"{(wanted - found).total()} memories are lost": wanted - found,
            f"{(found - wanted).total()} memories are duplicates, or were forgotten": found - wanted,
            "writers of one text got different ids": len({tuple(ids) for _, _, ids in workers}) != 1,
            "a text was new twice": report.figures.pop("first writes of a shared text") != rounds,
            "an increment is lost": store.get("counter", namespace="once").metadata["n"]
            != report.figures["increments"],
        }
        report.fail(
            "crowd", [problem for problem, failed in checks.items() if failed] + store.verify().problems
        )
    return report


def forks(folder, children):
    """A store that is in use crosses forks. The children write on after the parent has closed it."""
    path, report = folder / "forked.db", Report()
    written, failures = in_child(_fork_while_busy, path, children)
    report.fail("fork", failures)
    with Store(path, create=False) as store:
        lost = set(written) - {memory["text"] for memory in store.export()}
        report.fail("fork", [f"{len(lost)} memories are lost"] * bool(lost) + store.verify().problems)
    report.count("forks of a busy store", children)
    return report


def _fork_while_busy(path, children):
    store, stop, written = Store(path), threading.Event(), []

    def keep_busy(name):
        while not stop.is_set():
            # With authority, since the classifier may take a long number for somebody's id.
            store.add(text := f"parent {name} {len(written)}", priority="high")
            written.append(text)
            store.recall(text)

    closed, announce_closed = os.pipe()
    started, announce_started = os.pipe()
    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_busy, name) for name in "ab"]
        pids = []
        for number in range(children):
            store.recall("parent")
            if (pid := os.fork()) == 0:
                os.close(announce_closed)
                _forked(store, number, announce_started, closed)
            pids.append(pid)
        os.close(announce_started)
        os.read(started, 1)
        stop.set()
    failures = [repr(future.exception()) for future in busy if future.exception()]
    store.close()
    os.close(announce_closed)
    failures += [f"a child ended with status {status}" for pid in pids if (status := os.waitpid(pid, 0)[1])]
    return written + [f"child {n} {when}" for n in range(children) for when in ("before", "after")], failures


def _forked(store, number, announce_started, closed):
    signal.alarm(60)
    try:
        store.add(f"child {number} before")
        os.close(announce_started)
        os.read(closed, 1)
        store.add(f"child {number} after")
        assert store.recall(f"child {number} after").hits
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    # As multiprocessing ends a worker: with nothing closed.
    os._exit(0)
