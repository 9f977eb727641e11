"""A disk that fills up during each verb, and a store that may not be written."""

import logging
import os
import resource
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from memstore import Store, StoreFull, StoreReadOnly
from tests.faults.children import in_child
from tests.faults.report import Report
from tests.faults.workload import VERBS, Model, Step, differences, perform, plan, traces

_TMPFS_BYTES = 8 << 20
_NOBODY = 65534


@contextmanager
def small_disk(folder):
    """Whether a tmpfs could be mounted on the folder, which takes root on Linux."""
    command = ["mount", "-t", "tmpfs", "-o", f"size={_TMPFS_BYTES}", "tmpfs", folder]
    mounted = os.geteuid() == 0 and subprocess.run(command, capture_output=True, check=False).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)


@contextmanager
def size_limit(_, room):
    """No file can be written past this offset. It needs no privilege."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def ballast(disk, room):
    usage = shutil.disk_usage(disk)
    assert usage.total <= _TMPFS_BYTES, "only the small disk is ever filled"
    (disk / "ballast").write_bytes(bytes(max(0, usage.free - room)))
    try:
        yield
    finally:
        (disk / "ballast").unlink()


def _populate(path, chance):
    model = Model()
    with Store(path) as store:
        for verb in ("add_many", "add_many", "update", "configure", "add_many", "forget"):
            step = plan(verb, model, chance)
            perform(step, store, path)
            model = step.after
    return model


def full(folder, squeeze, rooms):
    """Each verb with each number of bytes to spare, on a store that was opened before, and after."""
    return in_child(_full, folder, squeeze, rooms)


def _full(folder, squeeze, rooms):
    logging.getLogger("memstore").setLevel(logging.ERROR)
    report, chance, live = Report(), Random(1), folder / "live"
    model = _populate(folder / "original.db", chance)
    for verb in (*VERBS, "compact", "backup"):
        for number, room in enumerate(rooms):
            shutil.rmtree(live, ignore_errors=True)
            live.mkdir()
            before = Model() if verb == "create" else model
            if verb != "create":
                shutil.copy(folder / "original.db", live / "store.db")
            arguments = {"destination": live / "backup.db"} if verb == "backup" else {}
            step = plan(verb, before, chance) if verb in VERBS else Step(verb, arguments, before)
            problems = _squeezed(live, before, step, squeeze(folder, room), report, open_first=number % 2)
            report.fail(f"{verb} with {room} bytes to spare", problems)
    return report


def _squeezed(live, before, step, squeeze, report, *, open_first):
    path, problems, refused = live / "store.db", [], None
    store = Store(path) if open_first and step.verb != "create" else None
    with squeeze:
        if step.verb != "create":
            store = store or Store(path)
        try:
            store, _ = perform(step, store, path)
        except StoreFull as error:
            refused = str(error)
        model = before if refused else step.after
        if store and len(store) != sum(not entry.held for entry in model.memories.values()):
            problems.append("a read on the full disk is wrong")
    report.count("calls refused with StoreFull" if refused else "calls that fitted")
    if refused and ("full" not in refused or str(step.arguments.get("destination", path)) not in refused):
        problems.append(f"the error does not name the cause and the file: {refused}")
    # With room again, the same handle carries on.
    with store or Store(path) as store:
        problems += differences(store, model)
        if refused and step.verb != "create" and not problems:
            perform(step, store, path)
    with Store(path, key=step.after.key) as store:
        problems += differences(store, step.after) + store.verify().problems
    if strays := {file.name for file in live.iterdir()} - {"store.db", "backup.db"}:
        problems.append(f"files are left over: {strays}")
    return problems + traces(live, step.after)


def drop_privileges():
    """Root ignores file modes. After this, the process may be unable to import anything."""
    import tests.faults.preload  # noqa: F401

    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)
        tempfile.tempdir = "/tmp"


def read_only():
    """A read-only file, folder or both, of a store that was closed, and of one that has a live WAL."""
    return in_child(_read_only)


def _read_only():
    drop_privileges()
    report = Report()
    for what in ("file", "folder", "file and folder"):
        for with_wal in (False, True):
            if what == "folder" and with_wal:
                continue  # nothing has to be created, so it can be written
            with tempfile.TemporaryDirectory() as scratch:
                problems = _locked_away(Path(scratch), what, with_wal, report)
            report.fail(f"read-only {what}{', with a WAL' * with_wal}", problems)
    return report


def _locked_away(scratch, what, with_wal, report):
    chance, live = Random(1), scratch / "live"
    (scratch / "source").mkdir()
    model = _populate(scratch / "source/store.db", chance)
    with Store(scratch / "source/store.db") as store:
        step = plan("add", model, chance)
        perform(step, store, None)
        model, wanted = step.after, _reads(store)
        if not with_wal:
            store.close()
        shutil.copytree(scratch / "source", live)
    files = {file: file.read_bytes() for file in live.iterdir()}
    for file in files:
        file.chmod(0o400 if "file" in what else 0o600)
    live.chmod(0o500 if "folder" in what else 0o700)
    problems = []
    with Store(live / "store.db") as store:
        for verb in VERBS[1:]:
            with suppress(StoreReadOnly):
                perform(plan(verb, model, chance), store, None)
                problems.append(f"{verb} did not fail")
            report.count("writes refused with StoreReadOnly")
        if _reads(store) != wanted:
            problems.append("a read is wrong")
        store.backup(scratch / "backup.db")
    if {file: file.read_bytes() for file in live.iterdir()} != files:
        problems.append("a file was changed, or left beside the store")
    live.chmod(0o700)
    for file in files:
        file.chmod(0o600)
    for path in (live / "store.db", scratch / "backup.db"):
        with Store(path) as store:
            problems += differences(store, model)
    report.count("read-only stores read, verified and backed up")
    return problems


def _reads(store):
    return store.list(namespace="/").items, store.recall("green tea", namespace="/"), store.verify()
