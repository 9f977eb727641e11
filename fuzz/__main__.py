"""Run each harness in a process of its own, and print what it did and found."""

import argparse
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from fuzz import NAMES


def fuzz(name: str, seconds: int, folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    started, cpu_before = time.monotonic(), _cpu_of_children()
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "fuzz.engine", name, str(seconds), str(folder)]
        code = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
    done = re.search(r"Done (\d+) runs in (\d+) second", (folder / "log").read_text(errors="replace"))
    faults = sorted(folder.glob("fault-*.input"))
    ending = f"{int(done[1]):,} executions in {done[2]} s" if done else f"ended early, see {folder / 'log'}"
    print(
        f"{name}: {ending}; with start-up {time.monotonic() - started:.0f} s, "
        f"{_cpu_of_children() - cpu_before:.0f} s of CPU; {len(faults)} faults",
        *faults,
        sep="\n  ",
        flush=True,
    )
    return code == 0 and not faults


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="HARNESS", help=f"default: {', '.join(NAMES)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each harness; default: 600")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="default: build/fuzz")
    options = parser.parse_args()
    if not set(options.names) <= set(NAMES):
        parser.error(f"the harnesses are {', '.join(NAMES)}")
    clean = [fuzz(name, options.seconds, options.out / name) for name in options.names or NAMES]
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
