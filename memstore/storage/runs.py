"""What each run has read, as a graph of steps that only grows.

A step follows the run's previous one, and adds either an origin or all that lies behind another step. A
memory or a call names one step, and has every origin that can be reached from it. So a write costs the same
however much its run has read, and following the graph forwards finds all that an origin has led to.

A run's first step has the run's key for its id, and no row. A step of no run joins two trails.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from memstore.model.namespaces import new_id
from memstore.model.origins import Trail, latest
from memstore.model.record import ERASED_TEXT
from memstore.storage.backend import Row, Transaction, batches, subtree, within
from memstore.storage.mirror import Mirror

# SQL that selects the ids of some steps, with its values.
Steps = tuple[str, list[Any]]

_ADD_STEP = "INSERT INTO steps (id, run, previous, source, origin) VALUES (?, ?, ?, ?, ?)"


class RunRow(NamedTuple):
    key: str
    name: str
    agent_id: str
    namespace: str


def with_origin(origin: str) -> Steps:
    """The steps that added this origin, or one below it."""
    return "SELECT id FROM steps WHERE origin = ? OR (origin >= ? AND origin < ?)", [origin, *subtree(origin)]


def starting(runs: Sequence[RunRow]) -> Steps:
    return f"SELECT key FROM runs WHERE key IN ({','.join('?' * len(runs)) or 'NULL'})", [r.key for r in runs]


def and_after(steps: Steps) -> Steps:
    """Those steps, and every one that they lead to."""
    sql, params = steps
    onwards = "SELECT steps.id FROM steps JOIN later ON previous = later.id OR source = later.id"
    return f"WITH RECURSIVE later (id) AS ({sql} UNION {onwards}) SELECT id FROM later", params


class Runs:
    def __init__(self, tx: Transaction) -> None:
        # A run whose row was lost would pass for a clean one.
        self._tx, self._rows = tx, Mirror(tx, "runs")

    def trail(self, key: str) -> Trail:
        """Where the run is now. One that has no row has read nothing."""
        rows = self._rows.all("SELECT step, origins FROM runs WHERE key = ?", (key,))
        return Trail(rows[0][0], tuple(json.loads(rows[0][1]))) if rows else Trail(key)

    def register(self, run: RunRow) -> Trail:
        """As `trail`, for a run that is about to leave a trace, and must then be found by its name."""
        columns = "key, name, agent_id, namespace, step, origins"
        sql = f"INSERT INTO runs ({columns}) VALUES (?, ?, ?, ?, ?, '[]') ON CONFLICT DO NOTHING"
        self._rows.run(sql, (*run, run.key))
        return self.trail(run.key)

    def named(self, name: str) -> list[RunRow]:
        rows = self._rows.all("SELECT key, name, agent_id, namespace FROM runs WHERE name = ?", (name,))
        return list(map(RunRow._make, rows))

    def unread(self, key: str, origins: Iterable[str], trails: Iterable[Trail]) -> list[str | Trail]:
        """Those that the run does not have yet."""
        wanted: dict[str, Trail] = {trail.step: trail for trail in trails}
        new = dict.fromkeys(origins)
        for known, column in ((new, "origin"), (wanted, "source"), (wanted, "id")):
            for marks, batch in batches(list(known)):
                sql = f"SELECT {column} FROM steps WHERE run = ? AND {column} IN ({marks})"
                for (found,) in self._tx.all(sql, (key, *batch)):
                    known.pop(found, None)
        return [*new, *wanted.values()]

    def extend(self, run: RunRow, read: Sequence[str | Trail]) -> Trail:
        """Add a step for each origin or trail. The caller has locked the run's namespace."""
        step, origins = self.register(run)
        rows, added = [], list(origins)
        for one in read:
            previous, step = step, new_id()
            source, origin = (None, one) if isinstance(one, str) else (one.step, None)
            rows.append((step, run.key, previous, source, origin))
            added += [one] if isinstance(one, str) else one.origins
        self._tx.run_many(_ADD_STEP, rows)
        trail, sql = Trail(step, latest(added)), "UPDATE runs SET step = ?, origins = ? WHERE key = ?"
        self._rows.run(sql, (step, json.dumps(trail.origins), run.key))
        return trail

    def joined(self, one: Trail, other: Trail) -> Trail:
        if not (one.step and other.step) or one.step == other.step:
            return one if one.step else other
        self._tx.run(_ADD_STEP, (step := new_id(), None, one.step, other.step, None))
        return Trail(step, latest([*one.origins, *other.origins]))

    def origins(self, step: str) -> tuple[str, ...]:
        """All that lie behind a step, in the order that they were first read."""
        select = "SELECT steps.id, steps.previous, steps.source, steps.origin FROM steps"
        rows = self._tx.all(
            f"WITH RECURSIVE earlier (id, previous, source, origin) AS ({select} WHERE id = ? "
            f"UNION {select} JOIN earlier ON steps.id IN (earlier.previous, earlier.source)) "
            "SELECT origin FROM earlier WHERE origin IS NOT NULL GROUP BY origin ORDER BY min(id)",
            (step,),
        )
        return tuple(origin for (origin,) in rows)

    def ids(self, steps: Steps) -> set[str]:
        return {step for (step,) in self._tx.all(*steps)}

    def has_any(self, steps: Steps) -> bool:
        return self._tx.one(f"{steps[0]} LIMIT 1", steps[1]) is not None

    def tally(self, namespace: str, under: str | None, after: str, limit: int) -> list[Row]:
        """(origin, how many runs of the namespace and below it read it themselves), in order of origin."""
        tree, params = within(namespace)
        if under is not None:
            tree += " AND (origin = ? OR (origin >= ? AND origin < ?))"
            params += [under, *subtree(under)]
        return self._tx.all(
            f"SELECT origin, count(*) FROM steps JOIN runs ON run = key WHERE origin > ?{tree} "
            f"GROUP BY origin ORDER BY origin LIMIT {int(limit)}",
            [after, *params],
        )

    def blank(self, namespace: str) -> None:
        """Erase the names of the runs there, and of what they read. None becomes clean by that."""
        tree, names = within(namespace)
        theirs = f"run IN (SELECT key FROM runs WHERE 1 = 1{tree})"
        self._tx.run(f"UPDATE steps SET origin = ? WHERE origin <> '' AND {theirs}", [ERASED_TEXT, *names])
        origins = "CASE origins WHEN '[]' THEN origins ELSE ? END"
        sql = f"UPDATE runs SET name = ?, origins = {origins} WHERE 1 = 1{tree}"
        self._rows.run(sql, [ERASED_TEXT, json.dumps([ERASED_TEXT]), *names])

    def has_gaps(self) -> bool:
        """Whether anything names a step that is not there."""
        named = ("previous FROM steps", "source FROM steps", "step FROM runs", "trail FROM memories")
        wanted = " UNION ".join(f"SELECT {column}" for column in named)
        there = "EXCEPT SELECT id FROM steps EXCEPT SELECT key FROM runs"
        return any(step for (step,) in self._tx.all(f"{wanted} {there} LIMIT 2"))
