"""Spread work over processes, and take its results in order."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any, TypeVar

# A worker takes about as long to start as this many batches take to judge.
_BATCHES_BEFORE_WORKERS = 4
# So that a worker has its next batch at hand while this process is busy with one of its own.
_BATCHES_A_WORKER = 3

Batch = TypeVar("Batch")
Result = TypeVar("Result")


def in_order(
    work: Callable[[Batch], Result], batches: Iterable[Batch], processes: int
) -> Generator[tuple[Batch, Result], None, None]:
    """Each batch with its result. This process is one of `processes`, and reads only so far ahead."""
    pending: deque[tuple[Batch, Future[Result]]] = deque()

    def finish() -> tuple[Batch, Result]:
        batch, future = pending.popleft()
        # What a worker dropped is done again. If the task is at fault, it fails as it would with no workers.
        return batch, work(batch) if future.exception() else future.result()

    with ExitStack() as stack:
        pool = None
        for number, batch in enumerate(batches):
            if number == _BATCHES_BEFORE_WORKERS and processes > 1:
                with suppress(OSError, NotImplementedError):  # a sandbox may allow no processes or semaphores
                    pool = stack.enter_context(closing(_Pool(work, processes - 1)))
            if not (future := pool.offer(batch) if pool else None):
                future = Future()
                future.set_result(work(batch))
            pending.append((batch, future))
            while pending and (pending[0][1].done() or len(pending) > 2 * _BATCHES_A_WORKER * processes):
                yield finish()
        while pending:
            yield finish()


class _Pool:
    """Workers that each get `work` once, and that end with this process even if it is killed."""

    def __init__(self, work: Callable[[Any], Any], workers: int) -> None:
        self._most_tasks = _BATCHES_A_WORKER * workers
        self._running: list[Future[Any]] = []
        watched, self._alive = multiprocessing.Pipe(duplex=False)
        with _starting_safely():
            self._executor = ProcessPoolExecutor(
                workers, multiprocessing.get_context("spawn"), _start_worker, (watched, pickle.dumps(work))
            )
        with _starting_safely():
            self._started = self._executor.submit(int)

    def offer(self, task: object) -> Future[Any] | None:
        """None if the workers are still starting, have enough to do, or have died."""
        self._running = [future for future in self._running if not future.done()]
        if self._started.done() and len(self._running) < self._most_tasks:
            with suppress(BrokenExecutor, OSError), _starting_safely():
                self._running.append(self._executor.submit(_work_on, task))
                return self._running[-1]
        return None

    def close(self) -> None:
        wait(self._running)  # The executor would wait for ever for the rest of a result that was cut short.
        self._alive.close()
        self._executor.shutdown()


@contextmanager
def _starting_safely() -> Iterator[None]:
    """For the calls in which the executor may start a process.

    Left to itself, a new process imports from the working folder, which may be the one that is audited. It
    also runs the caller's script again, and prints a traceback on Ctrl-C.
    """
    with ExitStack() as stack:
        if "PYTHONSAFEPATH" not in os.environ:
            os.environ["PYTHONSAFEPATH"] = "1"
            stack.callback(os.environ.pop, "PYTHONSAFEPATH")
        stack.callback(sys.modules.update, __main__=sys.modules["__main__"])
        sys.modules["__main__"] = ModuleType("__main__")
        if sys.platform != "win32":
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


_work: Callable[[Any], Any]


def _start_worker(parent: "Connection[Any, Any]", work: bytes) -> None:
    def end_with_parent() -> None:
        with suppress(OSError):
            parent.poll(None)
        os._exit(0)

    global _work
    gc.set_threshold(50_000)  # as the command does
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    _work = pickle.loads(work)


def _work_on(task: object) -> Any:
    return _work(task)
