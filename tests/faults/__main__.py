"""The fault suite at full size. It prints the figures of docs/faults.md, and exits 1 on any problem."""

import argparse
import math
import sys
import tempfile
import time
from pathlib import Path

from tests.faults import crowds, damage, disks, kills
from tests.faults.report import Report

_ROOMS = [0, 0, *range(5_000, 100_000, 6_500), *range(100_000, 800_000, 50_000)]


def _tmpfs(folder, _):
    with disks.small_disk(folder) as mounted:
        return disks.full(folder, disks.ballast, _ROOMS) if mounted else None


# Each takes a scratch folder, and a function that scales a count.
PARTS = {
    "kills": lambda folder, n: kills.run(folder, kills_per_verb=n(112)),
    "processes": lambda folder, n: crowds.run(folder, processes=8, threads=1, rounds=n(200)),
    "threads": lambda folder, n: crowds.run(folder, processes=1, threads=8, rounds=n(200)),
    "both": lambda folder, n: crowds.run(folder, processes=8, threads=8, rounds=n(25)),
    "creation": lambda folder, n: crowds.creation_races(folder, processes=8, races=n(50)),
    "forks": lambda folder, _: crowds.forks(folder, children=8),
    "tmpfs": _tmpfs,
    "size-limit": lambda folder, _: disks.full(folder, disks.size_limit, _ROOMS),
    "read-only": lambda *_: disks.read_only(),
    "damage": lambda folder, n: damage.run(folder, trials_per_harm=n(500)),
    "cells": lambda folder, _: damage.cells(folder),
    "wal": lambda folder, n: damage.wal(folder, trials=n(200)),
}


def _run(name, scale):
    with tempfile.TemporaryDirectory(prefix="memstore-faults-") as folder:
        try:
            return PARTS[name](Path(folder), lambda count: math.ceil(count * scale))
        except ChildProcessError as error:
            print(error, file=sys.stderr)
            return Report(problems=[f"a child failed: {str(error).splitlines()[-1]}"])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {', '.join(PARTS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the counts; default: 1")
    options = parser.parse_args()
    names = options.parts or list(PARTS)
    if not set(names) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    failed = False
    for name in names:
        started = time.monotonic()
        report = _run(name, options.scale)
        if report is None:
            print(f"{name}: not run: this user cannot mount one")
            continue
        print(f"{name}: {len(report.problems)} problems, {time.monotonic() - started:.0f} s")
        for figure, number in sorted(report.figures.items()):
            print(f"{number:>9,}  {figure}")
        for problem in report.problems[:20]:
            print(f"  PROBLEM  {problem}")
        sys.stdout.flush()
        failed = failed or bool(report.problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
