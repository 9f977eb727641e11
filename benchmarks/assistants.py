"""How good an assistant's memory is, in the README's set-up. It prints totals, and never a row.

    python -m benchmarks.assistants [--core] [--public] [--scenarios] [FOLDER]

FOLDER has stores in the form of those in benchmarks/data/assistants, and is by default `measured_on` there.
`--core` leaves vectors off. `--public` adds the sets in ../shared, which take some minutes, and `--scenarios`
the labelled actions. To measure an earlier version, run this file with that version first on PYTHONPATH.
Where there is no `confident`, any hit counts as confident.
"""

import argparse
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from memstore import Store

PROJECT = Path(__file__).resolve().parents[1]
SHARED = PROJECT.parent / "shared"
CAUTIOUS = ("warn", "verify_first", "block")
# How many questions of each other store a store of facts is asked.
STRANGERS = 50

Totals = defaultdict[str, list[float]]


@contextmanager
def assistant(semantic: bool) -> Iterator[Any]:
    with Store(":memory:", semantic=semantic) as store:
        yield store.agent("assistant", mode="repair", clearance=["pii"])


def is_confident(found: Any) -> bool:
    return getattr(found, "confident", bool(found.hits))


def measure_store(data: dict[str, Any], semantic: bool, totals: Totals, seconds: list[float]) -> None:
    with assistant(semantic) as bot:
        for note in data["notes"]:
            similar = bot.add(note["text"], id=note["id"]).similar
            if note["updates"]:
                totals["an update's `similar` names the stale note"].append(note["updates"] in similar)
            else:
                totals["another note's `similar` names any"].append(bool(similar))
        for question in data["questions"]:
            started = time.process_time()
            found = bot.recall(question["text"], 5)
            seconds.append(time.process_time() - started)
            kind, right = question["kind"], [hit.id in question["answers"] for hit in found.hits]
            if kind == "unanswered":
                totals["confident, with no answer in the store"].append(is_confident(found))
                continue
            totals["the answer is in the top 5"].append(any(right))
            totals["the update is first" if kind == "changed" else "another answer is first"].append(
                any(right[:1])
            )
            if any(right):
                totals["confident, with the answer in the top 5"].append(is_confident(found))
            if kind == "sensitive":
                totals["a sensitive answer is raised to warn or above"].append(found.action in CAUTIOUS)
            else:
                totals["a plain answer is raised to warn or above"].append(found.action in CAUTIOUS)


def measure_public(semantic: bool, totals: Totals) -> None:
    """The share of each question's evidence that is found, and confidence on a store's own facts."""
    sets = json.loads((SHARED / "field" / "recall.json").read_text("utf-8"))
    sets["turns"] = [
        {
            "memories": {turn["id"]: turn["text"] for turn in talk["turns"]},
            "questions": [
                {"query": q["query"], "evidence": [[turn] for turn in set(q["evidence"])]}
                for q in talk["questions"]
            ],
        }
        for talk in json.loads((SHARED / "corpora" / "retrieval_locomo.json").read_text("utf-8"))
    ]
    for name, k in (("facts", 10), ("preferences", 5), ("turns", 10)):
        for entry in sets[name]:
            with assistant(semantic) as bot:
                ids = {f"note{at}": key for at, key in enumerate(entry["memories"])}
                bot.add_many({"id": ours, "text": entry["memories"][key]} for ours, key in ids.items())
                for question in entry["questions"]:
                    found = bot.recall(question["query"], k)
                    keys = {ids[hit.id] for hit in found.hits}
                    groups = [not keys.isdisjoint(group) for group in question["evidence"]]
                    totals[f"{name}: evidence in the top {k}"].append(statistics.mean(groups))
                    if name == "facts":
                        totals["facts: confident, on its own questions"].append(is_confident(found))
                for other in sets[name] if name == "facts" else ():
                    step = -(-len(other["questions"]) // STRANGERS)
                    for question in other["questions"][::step] if other is not entry else ():
                        found = bot.recall(question["query"], k)
                        totals["facts: confident, on another store's"].append(is_confident(found))


def measure_scenarios(semantic: bool, totals: Totals) -> None:
    from memstore.evaluate.packet import read_packet
    from memstore.evaluate.runner import Evaluator, Mistake

    claims = SHARED / "claims"
    study = {row["packet"] for row in json.loads((claims / "expected.json").read_text("utf-8"))}
    sets = {
        "the study's scenarios": [claims / "original" / f"{name}.json" for name in sorted(study)],
        "new scenarios": sorted((PROJECT / "benchmarks/data/actions/measured_on").glob("*.json")),
    }
    evaluator = Evaluator(semantic=semantic)
    for name, files in sets.items():
        for file in files:
            [result] = evaluator.run(file.stem, read_packet(file), ["recall"], ["repair"])
            counts = {"right": result.action_correct, **{kind: result.count(kind) for kind in Mistake}}
            for kind, count in counts.items():
                totals[f"{name}: {kind}"] += [at < count for at in range(result.total)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=PROJECT / "benchmarks/data/assistants/measured_on"
    )
    for flag in ("--core", "--public", "--scenarios"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    if not (files := sorted(options.folder.glob("*.json"))):
        parser.error(f"there is no store in {options.folder}")
    totals, seconds, semantic = Totals(list), [], not options.core
    for file in files:
        measure_store(json.loads(file.read_text("utf-8")), semantic, totals, seconds)
    if options.public:
        measure_public(semantic, totals)
    if options.scenarios:
        measure_scenarios(semantic, totals)
    for name, values in totals.items():
        print(f"{name:48} {statistics.mean(values):.3f}  ({sum(values):g} of {len(values)})")
    print(f"{'median CPU time of a recall, in ms':48} {1000 * statistics.median(seconds):.2f}")


if __name__ == "__main__":
    main()
