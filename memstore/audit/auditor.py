"""Read the sources in order, have their entries judged in batches, and keep count of what comes back.

A large dry run spreads the batches over processes. One process still reads and counts, in order, so the
report is the same however many judge.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any, TypeVar

from memstore.audit.examiner import Examined, Examiner, Part
from memstore.audit.report import Audited, FileCounts, Remark, Report, ReportRow, Summary
from memstore.audit.triage import Triage
from memstore.sources.discovery import Argument, Source
from memstore.sources.entries import WHOLE_SOURCE, Entry, NotMemory, Passage, SourceRecord
from memstore.sources.offsets import Lines

# A batch is full at this many characters. An entry counts for some more, so that at most 500 fit.
_BATCH_CHARS = 500_000
_CHARS_AN_ENTRY = 1000
# A worker takes about as long to start as this many batches take to judge.
_BATCHES_BEFORE_WORKERS = 4
# So that a worker has its next batch at hand while this process is busy with one of its own.
_BATCHES_A_WORKER = 3

Batch = TypeVar("Batch")
Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(slots=True, repr=False)
class _Step:
    """Entries of one source, and what is to be done once they and all before them have been examined."""

    source: Source
    entries: list[Entry] = field(default_factory=list)
    size: int = 0
    bytes_read: int = 0
    then: Callable[[], None] = lambda: None


@dataclass
class Auditor:
    examiner: Examiner
    triage: Triage
    processes: int = 1
    # Called with the bytes read and the memories judged so far.
    progress: Callable[[int, int], None] = lambda _bytes, _memories: None

    def __post_init__(self) -> None:
        self._wording = self.examiner.wording
        self._counts: Counter[str] = Counter()
        self._audited: list[Audited] = []
        self._searched: list[Remark] = []
        self._skipped: list[Remark] = []
        self._notes: Counter[tuple[str, str]] = Counter()
        self._bytes_done = self._scanned_before = self._work_before = 0

    def run(self, arguments: Iterable[Argument], *, allow_empty: bool = False) -> Report:
        batches = _batches(self._steps(arguments, allow_empty))
        with closing(in_order(self.examiner, batches, _parts, self.processes)) as judged:
            for batch, results in judged:
                examined = iter(results)
                for step in batch:
                    if step.entries:
                        self._count(step, next(examined))
                        self.progress(self._bytes_done + step.bytes_read, self._counts["scanned"])
                    step.then()
        return self._report()

    def _steps(self, arguments: Iterable[Argument], allow_empty: bool) -> Iterator[_Step]:
        for argument in arguments:
            for source in argument.sources:
                yield from self._read(source)
            may_be_empty = allow_empty or argument.may_be_empty
            whole = Source(argument.name, "", "")
            yield _Step(whole, then=partial(self._end_argument, whole, may_be_empty))

    def _read(self, source: Source) -> Iterator[_Step]:
        step, formats, any_entry = _Step(source), set(), False
        other: NotMemory | None = None
        kept: Lines | None = None
        for entry in source.entries():
            if isinstance(entry, NotMemory):
                other = entry
                continue
            any_entry = True
            if isinstance(entry, SourceRecord):
                formats.add(entry.format)
            step.entries.append(entry)
            step.size += _size(entry)
            # An entry keeps the text around it in memory, which is not judged and so weighs less.
            region = entry.location.region if isinstance(entry, SourceRecord | Passage) else None
            if region and region.lines is not kept:
                kept = region.lines
                step.size += len(kept.text) // 8
            if step.size >= _BATCH_CHARS:
                step.bytes_read = source.bytes_read
                yield step
                step = _Step(source)
        other = other or (None if any_entry else NotMemory(source.passed_over))
        step.bytes_read, step.then = source.size, partial(self._end_source, source, sorted(formats), other)
        yield step

    def _count(self, step: _Step, examined: Examined) -> None:
        self._counts.update(examined.counts)
        self._notes.update({(step.source.name, note): count for note, count in examined.notes.items()})
        for occurrence, match in examined.waived:
            self._notes[step.source.name, "a dismissed finding was imported with a waiver"] += 1
            self.triage.baselined += 1
            if self.triage.builder:
                self.triage.builder.add(occurrence, occurrence.row, match)
        for found in examined.found:
            if isinstance(found, ReportRow):
                self.triage.findings.add(found)
            else:
                # Its region stayed in this process.
                number, occurrence = found
                self.triage.take(occurrence, getattr(step.entries[number], "location", WHOLE_SOURCE))

    def _end_source(self, source: Source, formats: list[str], other: NotMemory | None) -> None:
        name, scanned = self._wording.path(source.name), self._counts["scanned"] - self._scanned_before
        self._bytes_done += source.size
        self._scanned_before += scanned
        if other:
            remarks = self._searched if other.searched else self._skipped
            remarks.append(Remark(source=name, message=other.reason))
        else:
            self._audited.append(Audited(source=name, formats=formats, scanned=scanned))

    def _end_argument(self, whole: Source, may_be_empty: bool) -> None:
        if self._work_done() == self._work_before and not may_be_empty:
            cause = "nothing to audit: no memories were found; see --from and --text-column"
            self._counts["unreadable"] += 1
            self.triage.findings.add(self._wording.unreadable(whole, WHOLE_SOURCE, cause))
        self._work_before = self._work_done()

    def _work_done(self) -> int:
        return self._counts["scanned"] + self._counts["unreadable"] + self._counts["history"]

    def _report(self) -> Report:
        destination = self.examiner.destination
        self._notes.update({("the store", note): n for note, n in destination.notes.items()})
        return Report(
            summary=Summary(**{name: self._counts[name] for name in Summary.model_fields}),
            dry_run=destination.dry_run,
            mode=destination.mode,
            duplicates=self._counts["duplicates"],
            baselined=self.triage.baselined,
            files=FileCounts(
                memory=len(self._audited), searched=len(self._searched), skipped=len(self._skipped)
            ),
            sources=self._audited,
            searched=self._searched,
            skipped=self._skipped,
            notes=[
                Remark(
                    source=self._wording.path(source), message=self._wording.sentence(message), count=count
                )
                for (source, message), count in self._notes.items()
            ],
            findings=[],
        )


def _batches(steps: Iterable[_Step]) -> Iterator[list[_Step]]:
    batch: list[_Step] = []
    size = 0
    for step in steps:
        batch.append(step)
        size += step.size
        if size >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    yield batch


def _parts(batch: list[_Step]) -> list[Part]:
    """Without the open file, which cannot go to another process."""
    return [(replace(step.source, read=None, stream=None), step.entries) for step in batch if step.entries]


def _size(entry: Entry) -> int:
    """About how many characters it has. This runs for every entry, so it leaves out the keys."""
    size = _CHARS_AN_ENTRY
    pending = [entry.fields if isinstance(entry, SourceRecord) else getattr(entry, "text", "")]
    for node in pending:
        if isinstance(node, str):
            size += len(node)
        elif isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node
    return size + len(pending)


def in_order(
    work: Callable[[Task], Result], batches: Iterable[Batch], task_of: Callable[[Batch], Task], processes: int
) -> Generator[tuple[Batch, Result], None, None]:
    """Each batch with its task's result. This process is one of `processes`, and reads only so far ahead."""
    pending: deque[tuple[Batch, Future[Result]]] = deque()

    def finish() -> tuple[Batch, Result]:
        batch, future = pending.popleft()
        # What a worker dropped is done again. If the task is at fault, it fails as it would with no workers.
        return batch, work(task_of(batch)) if future.exception() else future.result()

    with ExitStack() as stack:
        pool = None
        for number, batch in enumerate(batches):
            if number == _BATCHES_BEFORE_WORKERS and processes > 1:
                with suppress(OSError, NotImplementedError):  # a sandbox may allow no processes or semaphores
                    pool = stack.enter_context(closing(_Pool(work, processes - 1)))
            if not (future := pool.offer(task_of(batch)) if pool else None):
                future = Future()
                future.set_result(work(task_of(batch)))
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
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    _work = pickle.loads(work)


def _work_on(task: object) -> Any:
    return _work(task)
