"""Time and peak memory of `memstore admit --dry-run`, in one process and in two, and beside another version.

    python benchmarks/audit.py [--baseline CHECKOUT] [RECORDS...]

It audits short records made from a few phrases, varied notes, and Claude Code transcripts of two sizes.
Beside each stands a bare `json.loads` loop over the same file, the least that any audit must do.
"""

import argparse
import filecmp
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SECRET_EVERY = 20
PEOPLE = ["Ines", "Tomas", "Mei", "Oluwaseun", "Priya", "Jonas"]
HABITS = ["prefers", "asked about", "is reading about", "wants a summary of", "wrote notes on"]
TOPICS = ["the spring roadmap", "sourdough", "the design review", "night trains", "the search page", "chess"]
AUDIT = "from memstore.cli import main; main()"
PARSE_ONLY = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def secret(number: int) -> str:
    return f"The password for host {number} is tide-Heron-{random.Random(number).randrange(10_000)}"


def phrases() -> Iterator[str]:
    chance = random.Random(0)
    for number in range(sys.maxsize):
        words = (chance.choice(choices) for choices in (PEOPLE, HABITS, TOPICS))
        yield f"{' '.join(words)}, as of week {number}."


def notes() -> Iterator[str]:
    """Model-written, and not trained on. There are more than fit in a batch, so none holds one twice."""
    data = ROOT / "benchmarks/data"
    rows = map(json.loads, (data / "agent_notes.jsonl").read_text("utf-8").splitlines())
    texts = [row["text"] for row in rows if row["label"] == "ordinary"]
    for file in sorted(data.glob("assistants/chosen_on/*.json")):
        texts += (note["text"] for note in json.loads(file.read_bytes())["notes"] if not note["sensitive"])
    return cycle(texts)


def records(texts: Iterator[str]) -> Iterator[dict[str, object]]:
    for number, text in enumerate(texts):
        text = text if number % SECRET_EVERY else secret(number)
        yield {"id": f"m{number}", "content": text, "user_id": f"user-{number % 500}"}


def transcript() -> Iterator[dict[str, object]]:
    """After each prompt the model reads four files, which are pieces of Python's own library."""
    chance, said = random.Random(0), notes()
    library = sorted(Path(os.__file__).parent.glob("[a-z]*.py"))

    def event(role: str, content: object) -> dict[str, object]:
        name, parent = (str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(2))
        known = {"uuid": name, "parentUuid": parent, "sessionId": "s1", "timestamp": "2026-03-01T10:00:00Z"}
        return {
            **known,
            "type": role,
            "cwd": "/home/ines/shop",
            "message": {"role": role, "content": content},
        }

    for number in range(sys.maxsize):
        yield event("user", next(said) if number % SECRET_EVERY else secret(number))
        for file in chance.sample(library, 4):
            call, code = f"toolu_{chance.randbytes(12).hex()}", file.read_text("utf-8")
            use = {"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": file.name}}
            yield event("assistant", [{"type": "text", "text": next(said)}, use])
            piece = code[chance.randrange(len(code)) :][:4000]
            yield event("user", [{"type": "tool_result", "tool_use_id": call, "content": piece}])


def measure(code: str, *arguments: object, checkout: Path = ROOT) -> tuple[float, float, float]:
    """Of a fresh interpreter and its workers: seconds on the clock, CPU seconds, and the largest's MB."""
    command, env = [sys.executable, "-P", "-c", code, *map(str, arguments)], {"PYTHONPATH": str(checkout)}
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | env)
    _, _, usage = os.wait4(process.pid, 0)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def read_summary(report: Path) -> dict[str, int]:
    with report.open() as file:
        head = file.read(1000)
    return json.JSONDecoder().raw_decode(head, head.index("{", 1))[0]


def compare(name: str, source: Path, baseline: Path | None) -> None:
    runs = [("1 process", ROOT, 1), ("2 processes", ROOT, 2)]
    runs += [("baseline", baseline.resolve(), 1)] if baseline else []
    reports = [source.with_name(f"report-{number}.json") for number in range(len(runs))]
    print(
        f"{name}, {source.stat().st_size / 1e6:.0f} MB; parsing alone {measure(PARSE_ONLY, source)[1]:.1f} s"
    )
    for (label, checkout, jobs), report in zip(runs, reports, strict=True):
        options = ["--format=json", f"--jobs={jobs}", "--output", report]
        wall, cpu, peak = measure(AUDIT, "admit", "--dry-run", source, *options, checkout=checkout)
        summary, load = read_summary(report), os.getloadavg()[0]
        print(
            f"  {label:<12} CPU {cpu:6.1f} s, clock {wall:6.1f} s, {peak:4.0f} MB, load {load:.1f}: scanned"
            f" {summary['scanned']:,}, refused {summary['refused']:,}, exposed {summary['exposed']:,}",
            flush=True,
        )
    if not filecmp.cmp(*reports[:2], shallow=False):
        sys.exit("the report of two processes differs from that of one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[40_000], metavar="RECORDS")
    parser.add_argument("--baseline", type=Path, help="a checkout of another version, to compare speed with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "records.jsonl")
        for size in options.sizes:
            for name, lines, count in (
                ("short records", records(phrases()), size),
                ("varied notes", records(notes()), size),
                ("lines of transcript", transcript(), size // 20),
                ("lines of transcript", transcript(), size // 2),
            ):
                with source.open("w") as file:
                    file.writelines(json.dumps(line) + "\n" for line in islice(lines, count))
                compare(f"{count:,} {name}", source, options.baseline)


if __name__ == "__main__":
    main()
