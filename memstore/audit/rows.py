"""The rows of a report, kept in a temporary database so that memory does not grow with their number."""

import hmac
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator

from memstore.audit.report import MOST_SPOTS, UNREADABLE, ReportRow, Spot
from memstore.audit.severity import SEVERITIES
from memstore.classes import by_precedence

_TABLES = """
    CREATE TABLE rows (
        number INTEGER PRIMARY KEY, repeat BLOB UNIQUE, class TEXT, severity INTEGER, confidence REAL,
        fails INTEGER, row TEXT, count INTEGER
    );
    CREATE TABLE spots (number INTEGER, spot TEXT);
    CREATE INDEX spots_by_row ON spots (number);
"""


class Findings:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        # A repeat is known by a hash of its values, which must be of no use if it is left on a disk.
        self._key = os.urandom(16)
        self.by_group: Counter[tuple[str, str]] = Counter()
        self.by_severity: Counter[str] = Counter()

    def add(self, row: ReportRow, repeat: bytes | None = None) -> None:
        """A row with the same `repeat` as an earlier one only adds to that one's count and places."""
        if repeat:
            repeat = hmac.digest(self._key, repeat, "sha256")
            query = "SELECT number, count FROM rows WHERE repeat = ?"
            if earlier := self._database.execute(query, (repeat,)).fetchone():
                self._fold(row, *earlier)
                return
        order = row.group, SEVERITIES.index(row.severity), row.confidence, row.fails
        self._database.execute(
            "INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, 1)",
            (repeat, *order, row.model_dump_json()),
        )
        self.by_group[row.group, row.outcome] += 1
        self.by_severity[row.severity] += 1

    def _fold(self, row: ReportRow, number: int, count: int) -> None:
        change = "UPDATE rows SET count = count + 1, fails = max(fails, ?) WHERE number = ?"
        self._database.execute(change, (row.fails, number))
        if count <= MOST_SPOTS:
            spots = [Spot(location=row.location, line=row.line, column=row.column, id=row.id), *row.also]
            listed = [(number, spot.model_dump_json()) for spot in spots]
            self._database.executemany("INSERT INTO spots VALUES (?, ?)", listed)

    def __len__(self) -> int:
        return self.by_group.total()

    def __iter__(self) -> Iterator[ReportRow]:
        """In the order of the sources."""
        return self._select("ORDER BY number")

    def worst_first(self, group: str | None = None) -> Iterator[ReportRow]:
        order = "fails DESC, severity DESC, class = 'credential' DESC, confidence DESC, number"
        return self._select(f"WHERE class = coalesce(?, class) ORDER BY {order}", group)

    def groups(self) -> list[str]:
        """The classes by their worst finding, then findings with no class, then what could not be read."""
        worst = dict(self._database.execute("SELECT class, max(severity) FROM rows GROUP BY class"))
        return sorted(
            by_precedence(worst), key=lambda group: (group == UNREADABLE, group == "other", -worst[group])
        )

    def passing(self) -> int:
        """How many rows are reported and fail nothing."""
        return int(self._database.execute("SELECT count(*) FROM rows WHERE NOT fails").fetchone()[0])

    def _select(self, clauses: str, *values: object) -> Iterator[ReportRow]:
        query = f"SELECT number, row, count, fails FROM rows {clauses}"
        for number, text, count, fails in self._database.execute(query, values):
            row = ReportRow.model_validate_json(text)
            if count > 1:
                more = "SELECT spot FROM spots WHERE number = ? ORDER BY rowid LIMIT ?"
                spots = self._database.execute(more, (number, MOST_SPOTS - len(row.also)))
                also = [*row.also, *(Spot.model_validate_json(spot) for (spot,) in spots)]
                row = row.model_copy(update={"count": count, "fails": bool(fails), "also": also})
            yield row

    def close(self) -> None:
        self._database.close()
