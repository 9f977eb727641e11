"""What each run has read, as a graph of steps that only grows.

A step follows the run's previous one, and adds either an origin or all that lies behind another step. A
memory or a call names one step, and has every origin that can be reached from it. So a write costs the same
however much its run has read, and following the graph forwards finds all that an origin has led to.

A step has a row for each of its parents, so a query follows either direction by one index. A run's first step
has the run's key for its id, and no row. A step of no run joins two trails.
"""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memstore.model.namespaces import new_id
from memstore.model.origins import Trail, latest
from memstore.model.record import ERASED_TEXT
from memstore.storage.backend import Row, Transaction
from memstore.storage.sql import ALL, Rows, Sql, among, batches, within


class RunRow(NamedTuple):
    key: str
    name: str
    agent_id: str
    namespace: str


def with_origin(origin: str) -> Sql:
    """Selects the ids of the steps that added this origin, or one below it."""
    where = within(origin, "origin")
    return Sql(f"SELECT id FROM steps WHERE {where.text}", *where.values)


def starting(runs: Sequence[RunRow]) -> Sql:
    where = among("key", [run.key for run in runs])
    return Sql(f"SELECT key FROM runs WHERE {where.text}", *where.values)


def and_after(steps: Sql) -> Sql:
    """Those steps, and every one that they lead to."""
    onwards = "SELECT steps.id FROM steps JOIN later ON parent = later.id"
    both = f"{steps.text} UNION {onwards}"
    return Sql(f"WITH RECURSIVE later (id) AS ({both}) SELECT id FROM later", *steps.values)


class Runs:
    def __init__(self, tx: Transaction) -> None:
        self._tx, self._rows, self._steps = tx, Rows(tx, "runs"), Rows(tx, "steps")

    def trail(self, key: str) -> Trail:
        """Where the run is now. One that has no row has read nothing, which is why the table has a copy."""
        rows = self._rows.select("step, origins", Sql("key = ?", key))
        return Trail(rows[0][0], tuple(json.loads(rows[0][1]))) if rows else Trail(key)

    def register(self, run: RunRow) -> Trail:
        """As `trail`, for a run that is about to leave a trace, and must then be found by its name."""
        values = "(key, name, agent_id, namespace, step, origins) VALUES (?, ?, ?, ?, ?, '[]')"
        for table in ("runs", "runs_copy"):
            self._tx.run(f"INSERT INTO {table} {values} ON CONFLICT DO NOTHING", (*run, run.key))
        return self.trail(run.key)

    def named(self, name: str) -> list[RunRow]:
        return [RunRow(*row) for row in self._rows.select(", ".join(RunRow._fields), Sql("name = ?", name))]

    def unread(self, key: str, origins: Iterable[str], trails: Iterable[Trail]) -> list[str | Trail]:
        """Those that the run does not have yet."""
        new, wanted = dict.fromkeys(origins), {trail.step: trail for trail in trails}
        for known, column in ((new, "origin"), (wanted, "parent"), (wanted, "id")):
            for some in batches(column, list(known)):
                for found in self._steps.column(column, Sql("run = ?", key) & some):
                    known.pop(found, None)
        return [*new, *wanted.values()]

    def extend(self, run: RunRow, read: Sequence[str | Trail]) -> Trail:
        """Add a step for each origin or trail. The caller has locked the run's namespace."""
        step, origins = self.register(run)
        added = list(origins)
        for one in read:
            previous, step = step, new_id()
            if isinstance(one, str):
                self._steps.insert(id=step, parent=previous, run=run.key, origin=one)
                added.append(one)
            else:
                self._join(step, previous, one.step, run.key)
                added += one.origins
        self._rows.update(Sql("key = ?", run.key), step=step, origins=json.dumps(origins := latest(added)))
        return Trail(step, origins)

    def joined(self, one: Trail, other: Trail) -> Trail:
        if not (one.step and other.step) or one.step == other.step:
            return one if one.step else other
        self._join(step := new_id(), one.step, other.step, None)
        return Trail(step, latest([*one.origins, *other.origins]))

    def _join(self, step: str, one: str, other: str, run: str | None) -> None:
        for parent in (one, other):
            self._steps.insert(id=step, parent=parent, run=run)

    def origins(self, step: str) -> tuple[str, ...]:
        """All that lie behind a step, in the order that they were first read."""
        select = "SELECT steps.id, steps.parent, steps.origin FROM steps"
        rows = self._tx.all(
            f"WITH RECURSIVE earlier (id, parent, origin) AS ({select} WHERE id = ? "
            f"UNION {select} JOIN earlier ON steps.id = earlier.parent) "
            "SELECT origin FROM earlier WHERE origin IS NOT NULL GROUP BY origin ORDER BY min(id)",
            (step,),
        )
        return tuple(origin for (origin,) in rows)

    def ids(self, steps: Sql, most: int = 2**30) -> set[str]:
        return {step for (step,) in self._tx.all(f"{steps.text} LIMIT {most:d}", steps.values)}

    def tally(self, namespace: str, under: str | None, after: str, limit: int) -> list[Row]:
        """(origin, how many runs of the namespace and below it read it themselves), in order of origin."""
        where = Sql("origin > ?", after) & within(namespace, "namespace")
        where &= ALL if under is None else within(under, "origin")
        order = f"GROUP BY origin ORDER BY origin LIMIT {limit:d}"
        return Rows(self._tx, "steps JOIN runs ON run = key").select("origin, count(*)", where, order)

    def blank(self, namespace: str) -> None:
        """Erase the names of the runs there, and of what they read. None becomes clean by that."""
        there = within(namespace, "namespace")
        theirs = Sql(f"origin <> '' AND run IN (SELECT key FROM runs WHERE {there.text})", *there.values)
        self._steps.update(theirs, origin=ERASED_TEXT)
        self._rows.update(there, name=ERASED_TEXT)
        self._rows.update(there & Sql("origins <> '[]'"), origins=json.dumps([ERASED_TEXT]))

    def has_gaps(self) -> bool:
        """Whether anything names a step that is not there."""
        named = ("parent FROM steps", "step FROM runs", "trail FROM memories")
        wanted = " UNION ".join(f"SELECT {column}" for column in named)
        there = "EXCEPT SELECT id FROM steps EXCEPT SELECT key FROM runs"
        return any(step for (step,) in self._tx.all(f"{wanted} {there} LIMIT 2"))
