"""Time and peak memory of `memstore admit --dry-run` on JSON Lines files, in one process and in two.

    python benchmarks/audit.py [RECORDS...]

Beside each stands a bare `json.loads` loop over the same file, the least that any audit must do.
"""

import filecmp
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (10_000, 100_000, 1_000_000)
SECRET_EVERY = 20
PEOPLE = ["Ines", "Tomas", "Mei", "Oluwaseun", "Priya", "Jonas"]
HABITS = ["prefers", "asked about", "is reading about", "wants a summary of", "wrote notes on"]
TOPICS = ["the spring roadmap", "sourdough", "the design review", "night trains", "the search page", "chess"]
AUDIT = "from memstore.cli import main; main()"
PARSE_ONLY = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def write_records(path: Path, count: int) -> None:
    chance = random.Random(0)
    with path.open("w") as file:
        for number in range(count):
            words = (chance.choice(choices) for choices in (PEOPLE, HABITS, TOPICS))
            text = f"{' '.join(words)}, as of week {number}."
            if number % SECRET_EVERY == 0:
                text = f"The password for host {number} is tide-Heron-{chance.randrange(10_000)}"
            record = {"id": f"m{number}", "content": text, "user_id": f"user-{number % 500}"}
            file.write(json.dumps(record) + "\n")


def measure(code: str, *arguments: object) -> tuple[float, float, float]:
    """Of a fresh interpreter and its workers: seconds on the clock, CPU seconds, and the largest's MB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, _, usage = os.wait4(process.pid, 0)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def read_summary(report: Path) -> dict[str, int]:
    with report.open() as file:
        head = file.read(1000)
    return json.JSONDecoder().raw_decode(head, head.index("{", 1))[0]


def main() -> None:
    print(
        f"{'records':>10} {'refused':>8} {'processes':>9} {'wall s':>7} {'speed-up':>8} {'CPU s':>7}"
        f" {'CPU µs each':>11} {'peak MB':>7} {'parse only, CPU s':>17} {'load before':>11}"
    )
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "records.jsonl")
        for count in map(int, sys.argv[1:] or SIZES):
            write_records(source, count)
            parsing, walls = measure(PARSE_ONLY, source)[1], []
            for jobs in (1, 2):
                report, load = Path(folder, f"{count}-{jobs}.json"), os.getloadavg()[0]
                options = ["--format=json", f"--jobs={jobs}", "--output", report]
                wall, cpu, peak = measure(AUDIT, "admit", "--dry-run", source, *options)
                walls.append(wall)
                summary = read_summary(report)
                if summary["scanned"] != count:
                    sys.exit(f"only {summary['scanned']:,} of {count:,} records were scanned")
                if not filecmp.cmp(report, Path(folder, f"{count}-1.json"), shallow=False):
                    sys.exit(f"the report of {jobs} processes differs from that of one")
                print(
                    f"{count:>10,} {summary['refused']:>8,} {jobs:>9} {wall:>7.1f} {walls[0] / wall:>8.2f}"
                    f" {cpu:>7.1f} {cpu / count * 1e6:>11.0f} {peak:>7.0f} {parsing:>17.1f} {load:>11.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
