"""Spread work over processes, and give its results in order.

A worker is a fresh interpreter on two pipes. Unlike one of `multiprocessing`, it neither inherits the
caller's state nor runs its script again, and it ends with its pipe when this process is killed.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, Generic, TypeVar, cast

Item = TypeVar("Item")
Task = TypeVar("Task")
Result = TypeVar("Result")

# A worker takes about as long to start as this many batches take to judge.
TASKS_BEFORE_SPREADING = 4
# One process reads for all, and cannot feed more.
_MOST_PROCESSES = 8
# So that a worker has its next task at hand while this process is busy with one of its own.
_TASKS_A_WORKER = 3
_SERVE = "from memstore.audit.workers import serve; serve()"


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_PROCESSES)


class Workers(Generic[Task, Result]):
    """`work` is pickled for each worker. This process is one of `processes`, and redoes what one drops."""

    def __init__(self, work: Callable[[Task], Result], processes: int) -> None:
        self._work, self._processes = work, processes
        self._workers: list[_Worker] = []

    def map(self, items: Iterable[Item], task_of: Callable[[Item], Task]) -> Iterator[tuple[Item, Result]]:
        pending: deque[tuple[Item, Future[Result]]] = deque()

        def finish() -> tuple[Item, Result]:
            item, future = pending.popleft()
            # If the task itself is at fault, it fails here as it would have with no workers.
            return item, self._work(task_of(item)) if future.exception() else future.result()

        for number, item in enumerate(items):
            # One more with each task, so that a middling job starts few.
            if number >= TASKS_BEFORE_SPREADING and len(self._workers) + 1 < self._processes:
                self._start()
            pending.append((item, self._submit(task_of(item))))
            most = 2 * _TASKS_A_WORKER * (len(self._workers) + 1)
            while pending and (pending[0][1].done() or len(pending) > most):
                yield finish()
        while pending:
            yield finish()

    def _start(self) -> None:
        try:
            self._workers.append(_Worker(self._work))
        except OSError:
            self._processes = len(self._workers) + 1

    def _submit(self, task: Task) -> Future[Result]:
        free = (worker for worker in self._workers if worker.load < _TASKS_A_WORKER)
        if worker := min(free, key=lambda worker: worker.load, default=None):
            with suppress(RecursionError, TypeError, pickle.PicklingError):
                return worker.submit(task)
        future: Future[Result] = Future()
        future.set_result(self._work(task))
        return future

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class _Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._process = subprocess.Popen(
            # -P keeps the working folder, which may be what is audited, from supplying modules.
            [sys.executable, "-P", "-c", _SERVE],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a traceback could show a value
            start_new_session=True,  # Ctrl-C is for this process to handle
        )
        self._input, self._output = (
            cast(IO[bytes], self._process.stdin),
            cast(IO[bytes], self._process.stdout),
        )
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._open: list[Future[Any]] = []
        self._ready = self.submit(work)

    @property
    def load(self) -> float:
        """Its unfinished tasks. It takes none while it starts, or once it has failed."""
        self._open = [future for future in self._open if not future.done()]
        usable = self._ready.done() and not self._ready.exception() and self._process.poll() is None
        return len(self._open) if usable else float("inf")

    def submit(self, task: object) -> Future[Any]:
        self._sender.submit(self._send, pickle.dumps(task))
        self._open.append(self._receiver.submit(self._receive))
        return self._open[-1]

    def _send(self, data: bytes) -> None:
        self._input.write(data)
        self._input.flush()

    def _receive(self) -> Any:
        try:
            return pickle.load(self._output)
        except Exception:
            # Whatever else it sends would be taken for the answer to another task.
            self._process.kill()
            self._output.close()
            raise

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for threads, pipe in ((self._sender, self._input), (self._receiver, self._output)):
            threads.shutdown(cancel_futures=True)
            with suppress(OSError):
                pipe.close()


def serve() -> None:
    tasks, results = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    work, result = pickle.load(tasks), None
    while True:
        results.write(pickle.dumps(result))
        results.flush()
        result = work(pickle.load(tasks))
