"""Keep a fork from falling in the middle of another thread's work.

A child inherits every lock that was held, and no thread to release it: that of a module being imported, or
one inside a detector. It also inherits SQLite's record of the file locks that the process holds, and not the
locks, so even its new connections believe that they hold them, and its writes go to a WAL that the parent
deletes when it closes. So a fork waits until no other thread is at work, and closes SQLite's connections.
"""

import os
import threading
from weakref import WeakSet

_LONGEST_WAIT_SECONDS = 15


class Watcher:
    """Something that must act around a fork, as an open connection to a database must."""

    def before_fork(self) -> None:
        """No other thread is at work."""

    def after_fork_in_child(self) -> None:
        """Only the thread that forked is left."""


class _ForkGuard:
    """A fork waits for every other thread to leave its `with` block. A thread may nest them."""

    def __init__(self) -> None:
        self._watchers: WeakSet[Watcher] = WeakSet()
        self._depths: dict[int, int] = {}
        self._changed = threading.Condition()
        self._forks = 0

    def watch(self, watcher: Watcher) -> None:
        with self._changed:
            self._watchers.add(watcher)

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            while self._forks and thread not in self._depths:
                self._changed.wait()
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            if depth := self._depths.pop(thread, 1) - 1:
                self._depths[thread] = depth
            elif self._forks:
                self._changed.notify_all()

    def before_fork(self) -> None:
        self._changed.acquire()
        self._forks += 1
        self._changed.wait_for(lambda: self._depths.keys() <= {threading.get_ident()}, _LONGEST_WAIT_SECONDS)
        for watcher in self._watchers:
            watcher.before_fork()

    def after_fork_in_parent(self) -> None:
        self._forks -= 1
        self._changed.notify_all()
        self._changed.release()

    def after_fork_in_child(self) -> None:
        self._depths, self._changed, self._forks = {}, threading.Condition(), 0
        for watcher in self._watchers:
            watcher.after_fork_in_child()


no_fork = _ForkGuard()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=no_fork.before_fork,
        after_in_parent=no_fork.after_fork_in_parent,
        after_in_child=no_fork.after_fork_in_child,
    )
