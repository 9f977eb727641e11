"""Show that the suite can fail: break a scratch copy of memstore, one way at a time, and run it there."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_CHECKOUT = Path(__file__).resolve().parents[2]


class Sabotage(NamedTuple):
    part: str
    file: str
    sound: str
    broken: str


_BEGIN = 'self._writer("BEGIN IMMEDIATE")'
_YIELD = "yield connection\n                    if begin:"
SABOTAGES = {
    "no transactions": Sabotage("kills", "storage/sqlite.py", _BEGIN, "self._writer()"),
    "no commit of a single add": Sabotage(
        "kills",
        "storage/sqlite.py",
        _YIELD,
        f"before = connection.total_changes; {_YIELD[:-1]} and connection.total_changes - before != 6:",
    ),
    "erased rows are not overwritten": Sabotage(
        "kills", "storage/contents.py", "SET body = ? WHERE doc = ?", "SET body = ? WHERE doc = -?"
    ),
    "the WAL is not emptied after an erasure": Sabotage(
        "kills", "storage/sqlite.py", "wal_checkpoint(TRUNCATE)", "wal_checkpoint(PASSIVE)"
    ),
    "a writer takes its lock late": Sabotage(
        "processes", "storage/sqlite.py", _BEGIN, 'self._writer("BEGIN")'
    ),
    "duplicates are not looked for": Sabotage(
        "threads", "store/saver.py", "memories.with_same_fields(form)", "[]"
    ),
    "connections cross a fork": Sabotage("forks", "forks.py", 'hasattr(os, "register_at_fork")', "False"),
    "a table is not compared with its copy": Sabotage(
        "damage", "storage/sql.py", "raise StoreCorrupt(mismatch(self._table))", "pass"
    ),
    "rows have no checksum": Sabotage(
        "damage", "storage/contents.py", " and checksum == zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)", ""
    ),
}


def first_problem(sabotage):
    with tempfile.TemporaryDirectory(prefix="memstore-sabotage-") as folder:
        for name in ("memstore", "schemas", "admission_rules", "tests/faults"):
            shutil.copytree(_CHECKOUT / name, Path(folder, name))
        file = Path(folder, "memstore", sabotage.file)
        source = file.read_text()
        assert source.count(sabotage.sound) == 1, f"{sabotage.file} has changed; update its sabotage"
        file.write_text(source.replace(sabotage.sound, sabotage.broken))
        command = [sys.executable, "-m", "tests.faults", "--scale", "0.2", sabotage.part]
        environment = {**os.environ, "PYTHONPATH": folder}
        output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout
    return next((line.strip() for line in output.splitlines() if "PROBLEM" in line), None)


def main():
    missed = 0
    for name, sabotage in SABOTAGES.items():
        problem = first_problem(sabotage)
        print(f"{name}\n  {problem or 'NOT CAUGHT'}", flush=True)
        missed += problem is None
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
