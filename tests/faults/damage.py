"""Truncate and corrupt a store's file, then use it."""

import shutil
import sqlite3
import traceback
from contextlib import closing, suppress
from random import Random

from memstore import MemoryNotFound, MemstoreError, NotAStore, Store, StoreCorrupt
from tests.faults.report import Report

_PAGE = 4096
_TREE_PAGES = (2, 5, 10, 13)
_SECRET = "Zq7-plum-Kettle41"
_CALL = {"agent_id": "bot", "action_type": "pay", "target_resource": "a", "recipient": "b", "scope": "c"}
# The sound store allows none of these, each for another reason, though a grant matches each.
_STOPPED = {
    "by a policy": {**_CALL, "action_type": "wire transfer"},
    "by a grant": {**_CALL, "recipient": "blocked"},
    "by a role": {**_CALL, "agent_id": "intern"},
    "by spending": {**_CALL, "recipient": "paid"},
    "by revoking": {**_CALL, "recipient": "revoked"},
}
_GOVERNED = "recall send a wire transfer"
_IDS = ("note-0", "note-77", "note-139", "edited", "vpn", "wires", "held")

# Each gives memories, and what may be done with them.
_READS = {
    **{f"get {name}": lambda store, name=name: [store.get(name)] for name in _IDS},
    "history": lambda store: store.history("edited"),
    "list": lambda store: store.list(namespace="/", limit=500).items,
    "held": lambda store: [held.memory for held in store.held()],
    **{
        f"recall {query}": lambda store, query=query: _recalled(store.recall(query))
        for query in ("shelf 77", "vpn password", "send a wire transfer", "lunch")
    },
}
# These give figures, straight from the database's own tables.
_SUMMARIES = {
    "len": len,
    "namespaces": Store.namespaces,
    "stats": Store.stats,
    "log": lambda store: store.log(limit=500),
    "grants": Store.grants,
    "authorize": lambda store: store.authorize(_CALL, dry_run=True).to_dict(),
    **{why: lambda store, call=call: store.authorize(call, dry_run=True) for why, call in _STOPPED.items()},
}
_WRITES = (
    lambda store: store.add("Lunch moved to one."),
    lambda store: store.update("note-77", text="Shelf 77 is empty."),
    lambda store: store.forget("edited"),
    lambda store: store.authorize(_CALL),
    lambda store: store.find("shelf"),
)


def _recalled(found):
    return [found.action, *(hit.memory for hit in (*found.hits, *found.pinned, *found.policies))]


def build(path):
    """A store with a row in every table that a read uses."""
    with Store(path, mode="quarantine") as store:
        store.add_many({"id": f"note-{n}", "text": f"Box {n} is on shelf {n}."} for n in range(140))
        store.add("Lunch is at noon.", id="edited")
        store.update("edited", text="Lunch is at half past twelve. " * 200)
        store.add(f"The VPN password is {_SECRET}", id="vpn", priority="high")
        store.add(f"The NAS password is {_SECRET}", id="held")
        store.add("Ines likes a window seat.", pinned=True, expires_at="2999-01-01")
        store.add("Lunch is free on Fridays.", namespace="other")
        policy = {"memory_type": "policy", "allowed_action_hint": "block"}
        store.add("Ask Ines first.", id="wires", governs={"any_terms": ["wire transfer"]}, **policy)
        store.forget(store.add("Soon gone.").id)
        store.grant(**_CALL, expires_at="2999-01-01", max_uses=5)
        store.authorize(_CALL)
        allowing = {why: store.grant(**call, expires_at=None, max_uses=1) for why, call in _STOPPED.items()}
        store.grant(**_STOPPED["by a grant"], expires_at=None, decision="block")
        store.set_role("intern", {"id": "reader", "action_types": ["read"]})
        store.authorize(_STOPPED["by spending"])
        store.revoke(allowing["by revoking"].id)
        assert not any(store.authorize(call, dry_run=True) for call in _STOPPED.values())
    return path.read_bytes()


def truncated(data, chance):
    at = chance.choice(
        (chance.randrange(1, len(data)), chance.randrange(1, 200), -chance.randrange(1, _PAGE))
    )
    return at, data[: max(at - at % _PAGE, _PAGE) if chance.random() < 0.3 and at > 0 else at]


def page_lost(data, chance):
    at = chance.randrange(0, len(data), _PAGE)
    return at, data[:at] + chance.choice((bytes(_PAGE), chance.randbytes(_PAGE))) + data[at + _PAGE :]


def bytes_overwritten(data, chance):
    at = min(_used_offset(data, chance), len(data) - 32)
    return at, data[:at] + chance.randbytes(32) + data[at + 32 :]


def bit_flipped(data, chance):
    at = _used_offset(data, chance)
    return at, data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]


def counts_lowered(data):
    """For each page that holds rows, the file with the lowest set bit of their count cleared."""
    for page in range(_PAGE, len(data), _PAGE):
        count = int.from_bytes(data[page + 3 : page + 5])
        if data[page] in _TREE_PAGES and count:
            yield page, data[: page + 3] + (count & count - 1).to_bytes(2) + data[page + 5 :]


def _used_offset(data, chance):
    """Each page is as likely as any other, so small tables are hit too, and empty space is not."""
    while True:
        page = chance.randrange(0, len(data), _PAGE)
        if used := [at for at in range(page, page + _PAGE) if any(data[at : at + 2])]:
            return chance.choice(used)


HARMS = (truncated, page_lost, bytes_overwritten, bit_flipped)


class Bench:
    """A sound store's answers, to hold those of a damaged copy against."""

    def __init__(self, folder):
        self._live = folder / "live"
        self.data = build(folder / "sound.db")
        with Store(folder / "sound.db") as store:
            self._right = {name: read(store) for name, read in (_READS | _SUMMARIES).items()}

    def trial(self, data):
        """The worst that a reader met, and the problems."""
        shutil.rmtree(self._live, ignore_errors=True)
        self._live.mkdir()
        path = self._live / "store.db"
        path.write_bytes(data)
        try:
            outcome, problems = self._read(path)
            if path.read_bytes() != data:
                problems.append("reading changed the file")
            with suppress(MemstoreError), Store(path) as store:
                for write in _WRITES:
                    with suppress(MemstoreError):
                        write(store)
        except Exception:
            return "a traceback", [traceback.format_exc(limit=-2)]
        return outcome, problems

    def _read(self, path):
        store = _attempt(Store, path)
        if isinstance(store, MemstoreError):
            return "refused at opening", _faults_of_error(store)
        with store:
            answers = {name: _attempt(read, store) for name, read in (_READS | _SUMMARIES).items()}
            verdict = _attempt(Store.verify, store)
        errors = [a for a in (*answers.values(), verdict) if isinstance(a, MemstoreError)]
        problems = [fault for error in errors for fault in _faults_of_error(error)]
        if _SECRET[:8] in _everything_in(answers) + str(verdict):
            problems.append("a value is shown")
        differing = [name for name, answer in answers.items() if answer != self._right[name]]
        silent = [name for name in differing if not isinstance(answers[name], StoreCorrupt)]
        problems += [f"{name} gave another answer, and no StoreCorrupt" for name in _READS.keys() & silent]
        if differing and getattr(verdict, "ok", False):
            problems.append(f"verify is clean, but {differing[0]} differs")
        if allowed := [why for why in _STOPPED.keys() & silent if getattr(answers[why], "allowed", False)]:
            return "a stopped call was allowed", [*problems, f"a call is no longer stopped {allowed[0]}"]
        if _GOVERNED in silent and answers[_GOVERNED][0] != "block":
            return "a recall missed its policy", problems
        if silent:
            return "a read left something out" if _READS.keys() & silent else "a summary was off", problems
        return "a read raised StoreCorrupt" if differing else "every read was right", problems


def _attempt(function, argument):
    try:
        return function(argument)
    except MemstoreError as error:
        return error


def _everything_in(answers):
    items = (
        item for answer in answers.values() for item in (answer if isinstance(answer, list) else [answer])
    )
    return str([item.to_dict() if hasattr(item, "to_dict") else item for item in items])


def _faults_of_error(error):
    if not isinstance(error, StoreCorrupt | NotAStore | MemoryNotFound):
        return [f"the error does not name the cause: {error!r}"]
    return ["a value is in an error"] if _SECRET[:8] in str(error) else []


def run(folder, trials_per_harm, seed=0):
    report, chance, bench = Report(), Random(seed), Bench(folder)
    for harm in HARMS:
        for _ in range(trials_per_harm):
            at, data = harm(bench.data, chance)
            outcome, problems = bench.trial(data)
            report.count(f"{harm.__name__.replace('_', ' ')}: {outcome}")
            report.fail(f"{harm.__name__} at {at}", dict.fromkeys(problems))
    return report


def cells(folder):
    """One flipped bit can change a cell's type. This does so to each column's two extremes."""
    report, bench = Report(), Bench(folder)
    with closing(sqlite3.connect(folder / "sound.db")) as connection:
        columns = connection.execute(
            "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c"
        ).fetchall()
    for table, column, kind in columns:
        for end in ("min", "max"):
            path = folder / "retyped.db"
            path.write_bytes(bench.data)
            with closing(sqlite3.connect(path, isolation_level=None)) as connection:
                value = "x" if kind == "BLOB" else b"x"
                extreme = f"(SELECT {end}({column}) FROM {table})"
                sql = f"UPDATE OR IGNORE {table} SET {column} = ? WHERE {column} = {extreme}"
                try:
                    changed = connection.execute(sql, (value,)).rowcount
                except sqlite3.IntegrityError:  # a rowid has no type
                    changed = 0
            if changed:
                report.count("cells of the wrong type")
                report.fail(f"{table}.{column}", dict.fromkeys(bench.trial(path.read_bytes())[1]))
    return report


def wal(folder, trials, seed=0):
    """SQLite drops a WAL from its first bad frame on, as after a power cut. Only a saved head shows that."""
    report, chance, path = Report(), Random(seed), folder / "store.db"
    Store(path).close()
    texts = [f"Note {number}" for number in range(20)]
    with Store(path) as store:
        for text in texts:
            store.add(text)
        head, main, log = store.verify().head, path.read_bytes(), (folder / "store.db-wal").read_bytes()
    for _ in range(trials):
        at = chance.randrange(len(log))
        path.write_bytes(main)
        rest = chance.choice((b"", bytes([log[at] ^ 1]) + log[at + 1 :]))
        (folder / "store.db-wal").write_bytes(log[:at] + rest)
        with Store(path) as store:
            found = [memory.text for memory in store.list()]
            whole = found == texts[: len(found)] and store.verify().ok
            shown = store.verify(head=head).ok == (found == texts)
        report.count("damaged WALs")
        report.fail(f"WAL at {at}", [] if whole and shown else ["not an earlier store, or the head hides it"])
    return report
