"""Time and peak memory of `memstore admit --dry-run` on JSON Lines files of growing size.

    python benchmarks/audit.py [RECORDS...]

Beside each stands a bare `json.loads` loop over the same file, the least that any audit must do.
"""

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
    """Seconds on the clock, CPU seconds and peak resident megabytes of a fresh interpreter."""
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
        f"{'records':>10} {'refused':>8} {'wall s':>8} {'CPU s':>8} {'CPU µs each':>12}"
        f" {'peak MB':>8} {'parse only, CPU s':>18}"
    )
    with tempfile.TemporaryDirectory() as folder:
        source, report = Path(folder, "records.jsonl"), Path(folder, "report.json")
        for count in map(int, sys.argv[1:] or SIZES):
            write_records(source, count)
            report.unlink(missing_ok=True)
            wall, cpu, peak = measure(
                AUDIT, "admit", "--dry-run", source, "--format=json", "--output", report
            )
            summary = read_summary(report)
            if summary["scanned"] != count:
                sys.exit(f"only {summary['scanned']:,} of {count:,} records were scanned")
            print(
                f"{count:>10,} {summary['refused']:>8,} {wall:>8.1f} {cpu:>8.1f} {cpu / count * 1e6:>12.0f}"
                f" {peak:>8.0f} {measure(PARSE_ONLY, source)[1]:>18.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
