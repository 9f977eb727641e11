"""Run each harness in a process of its own, and print what it did and found."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz import FIGURES, NAMES


def fuzz(name: str, seconds: int, folder: Path) -> bool:
    """The corpus in `folder` grows from run to run, and the input of an earlier fault is tried again."""
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    (folder / FIGURES).unlink(missing_ok=True)
    for earlier in folder.glob("fault-*.input"):
        earlier.with_suffix(".txt").unlink(missing_ok=True)
        earlier.replace(folder / "corpus" / earlier.stem)
    started = time.monotonic()
    # The engine leaves without tidying up.
    with tempfile.TemporaryDirectory(prefix="memstore-fuzz-") as scratch, (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "fuzz.engine", name, str(seconds), str(folder)]
        subprocess.run(command, stdout=log, stderr=log, env={**os.environ, "TMPDIR": scratch}, check=False)
    ending = f"ended early, see {folder / 'log'}"
    if finished := (folder / FIGURES).exists():
        ending = "{executions:,} executions in {cpu:.0f} s of CPU".format_map(
            json.loads((folder / FIGURES).read_text())
        )
    faults = sorted(folder.glob("fault-*.input"))
    summary = f"{name}: {ending}; {time.monotonic() - started:.0f} s by the clock; {len(faults)} faults"
    print("\n  ".join([summary, *map(str, faults)]), flush=True)
    return finished and not faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="HARNESS", help=f"default: {', '.join(NAMES)}")
    parser.add_argument(
        "--seconds", type=int, default=600, help="of CPU for each harness, after its start-up; default: 600"
    )
    parser.add_argument("--jobs", type=int, default=1, help="harnesses to run at once; default: 1")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="default: build/fuzz")
    options = parser.parse_args()
    if not set(options.names) <= set(NAMES):
        parser.error(f"the harnesses are {', '.join(NAMES)}")
    if min(options.seconds, options.jobs) < 1:
        parser.error("--seconds and --jobs must be at least 1")
    with ThreadPoolExecutor(options.jobs) as pool:
        names = dict.fromkeys(options.names or NAMES)
        clean = list(pool.map(lambda name: fuzz(name, options.seconds, options.out / name), names))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
