"""Child processes. They are forked from a server that has loaded memstore and has no store open."""

import multiprocessing
import sys
import traceback
from contextlib import contextmanager

PATIENCE = 300

context = multiprocessing.get_context("forkserver")
# Each child imports the main module again, and under pytest that is slow.
context.set_forkserver_preload(
    ["tests.faults.preload", "memstore.storage.postgres", *({"pytest"} & sys.modules.keys())]
)


class Child:
    def __init__(self, process, pipe):
        self.process, self.pipe = process, pipe

    def receive(self):
        if not self.pipe.poll(PATIENCE):
            raise TimeoutError("a child process hangs")
        message = self.pipe.recv()
        if isinstance(message, ChildProcessError):
            raise message
        return message

    def kill(self):
        self.process.kill()
        self.process.join()


@contextmanager
def child(function, *arguments):
    """Runs `function(pipe, *arguments)`. Its result is its last message, and it never outlives the block."""
    ours, theirs = context.Pipe()
    process = context.Process(target=_main, args=(theirs, function, arguments))
    process.start()
    theirs.close()
    running = Child(process, ours)
    try:
        yield running
    finally:
        running.kill()
        ours.close()


def in_child(function, *arguments):
    with child(_without_pipe, function, *arguments) as running:
        return running.receive()


def _without_pipe(_, function, *arguments):
    return function(*arguments)


def _main(pipe, function, arguments):
    try:
        pipe.send(function(pipe, *arguments))
    except Exception:
        pipe.send(ChildProcessError(traceback.format_exc()))
