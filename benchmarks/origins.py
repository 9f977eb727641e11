"""What runs cost: a write and a recall by how much the run has read, and an undo in a large store.

python -m benchmarks.origins [MEMORIES] [POSTGRESQL_URL]
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from memstore import Store

SUBJECTS = ["garden", "boiler", "school", "holiday", "invoice", "meeting", "bicycle", "concert", "library"]
REMARKS = ["was moved to", "is easier in", "needs a look in", "gets busy in", "was quiet in"]
MONTHS = ["January", "March", "May", "July", "September", "November"]
ROUNDS = 400


def notes(seed):
    draw = random.Random(seed)
    for number in range(10**9):
        yield f"The {draw.choice(SUBJECTS)} {draw.choice(REMARKS)} {draw.choice(MONTHS)}, says page {number}."


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def by_origins(store):
    """The handles take turns, and each recalls what it wrote, so that its hits have all its origins."""
    handles = {"no run": store.agent("plain"), "clean run": store.agent("clean").start_run()}
    for count in (10, 10_000):
        handles[f"{count:,} origins"] = run = store.agent(f"read{count}").start_run()
        run.saw(*(f"tool:fetch/{number}" for number in range(count)))
    times = {name: ([], []) for name in handles}
    for _, text in zip(range(ROUNDS), notes(1), strict=False):
        for name, handle in handles.items():
            times[name][0].append(timed(handle.add, text)[0])
            times[name][1].append(timed(lambda one: one.recall("garden in May").to_prompt(), handle)[0])
    print("| Handle | add, ms | recall just after it, ms |\n| --- | --- | --- |")
    for name, both in times.items():
        print(f"| {name} |", *(f"{statistics.median(each) * 1000:.2f} |" for each in both))


def long_trail(store):
    """Only these two follow every step of a run."""
    run = store.agent("long").start_run()
    run.saw(*(f"web:page/{number}" for number in range(10_000)))
    run.add("The last page was about tides.")
    listing, undoing = timed(tuple, run.origins)[0], timed(store.undo, origin="web:page/0")[0]
    print(f"10,000 origins: {listing:.2f} s to list them, {undoing:.2f} s to undo the first")


def undo(store, size):
    """A tenth of the store comes from a hundred runs that read mail, written among the rest."""
    agent, texts = store.agent("large", mode="repair"), notes(2)
    for number in range(100):
        run = agent.start_run()
        run.saw(f"email:inbox/{number}")
        for handle, count in ((agent, size * 9 // 1000), (run, size // 1000)):
            handle.add_many([{"text": next(texts)} for _ in range(count)])
    for dry_run in (True, False):
        seconds, undone = timed(store.undo, origin="email:inbox", dry_run=dry_run)
        print(f"undo of {len(undone.taken_back):,} of {len(agent):,}, dry_run={dry_run}: {seconds:.1f} s")


def main(size="100000", url=None):
    with tempfile.TemporaryDirectory() as folder, Store(url or Path(folder) / "runs.db") as store:
        by_origins(store)
        long_trail(store)
        undo(store, int(size))


if __name__ == "__main__":
    main(*sys.argv[1:])
