"""Fit recall's three logistic models, on the stores in the `chosen_on` folders of benchmarks/data.

    python -m training.ranking

It needs the `semantic` extra, takes under a minute, and rewrites memstore/recall/weights.toml. The features
are recorded from real recalls, so they cannot differ from those that the product computes. One of them comes
from the network of `training.intent`, so run this after that.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np

from memstore import Store
from memstore.recall import action, confidence, similar
from memstore.recall.wording import picked
from memstore.store import recalling

PROJECT = Path(__file__).resolve().parents[1]
STORES = PROJECT / "benchmarks" / "data" / "assistants" / "chosen_on"
PACKETS = PROJECT / "benchmarks" / "data" / "actions" / "chosen_on"
WEIGHTS = PROJECT / "memstore" / "recall" / "weights.toml"
# How many questions about the people of other stores each store is asked.
STRANGERS = 15
SHRINKING = 0.1
# A missed answer or a stale fact costs more than a false alarm, so a model passes this share of true cases.
# Words alone tell an update from a look-alike too poorly to pass so many.
PASSED = {"answer.words": 0.85, "answer.vectors": 0.9, "update.words": 0.6, "update.vectors": 0.72}
PASSED |= {"contender.words": 0.92, "contender.vectors": 0.86}

# A model's name, its features, and what it should have said.
Example = tuple[str, dict[str, float], bool]


def examples(data: dict[str, Any], strangers: list[str], **options: Any) -> Iterator[Example]:
    stale = {note["id"]: note["updates"] for note in data["notes"]}
    ids = {note["text"]: note["id"] for note in data["notes"]}
    questions = [(question["text"], question["answers"]) for question in data["questions"]]
    with Store(":memory:", mode="off", **options) as store:
        store.add_many({"id": note["id"], "text": note["text"]} for note in data["notes"])
        for query, answers in questions + [(query, []) for query in strangers]:
            with _watched(similar, "_is_update") as pairs, _watched(confidence, "is_likely") as pages:
                hits = store.recall(query, 5).hits
            for (_, signs), _ in pages.call_args_list:
                yield "answer", signs, any(hit.id in answers for hit in hits)
            for (earlier, later, *rest), _ in pairs.call_args_list:
                # Behind a wrong best match, it is no error to put either first.
                if any(ids[earlier] in (answer, stale[answer]) for answer in answers):
                    with _watched(similar, "is_likely") as asked:
                        similar._is_update(earlier, later, *rest)
                    yield from (("update", call.args[1], ids[later] in answers) for call in asked.mock_calls)


def contests(notes: list[Any], questions: list[tuple[str, list[str]]], **options: Any) -> Iterator[Example]:
    """Each sensitive match within reach of a plain first hit, for a reader with and without a clearance."""
    with Store(":memory:", mode="repair", **options) as store:
        store.add_many({"id": note["id"], "text": note["text"]} for note in notes)
        readers = store, store.agent("cleared", namespace="default", clearance=["pii"])
        for reader, (query, answers) in product(readers, questions):
            with (
                _watched(similar, "_is_update"),
                _watched(confidence, "is_likely"),
                _watched(action, "is_likely") as asked,
                patch.object(recalling, "odds_sought", wraps=action.odds_sought) as read,
            ):
                hits = reader.recall(query, similar.PAGE).hits
            if answers and hits and not hits[0].classes:
                # Where the answer is sensitive, it is no error to count another sensitive match too.
                is_plain = not any(hit.classes for hit in hits if hit.id in answers)
                weighed = [
                    call.args[1] for call in read.mock_calls if action.odds_sought(*call.args) is not None
                ]
                for hit, call in zip(weighed, asked.mock_calls, strict=True):
                    if is_plain or hit.id in answers:
                        yield "contender", call.args[1], not is_plain


def _watched(module: ModuleType, name: str) -> Any:
    """The function says no meanwhile, so that the weights do not depend on those of the last run."""
    return patch.object(module, name, return_value=False)


def strangers_of(name: str, stores: dict[str, Any]) -> list[str]:
    others = (data for other, data in stores.items() if other != name)
    named = [q["text"] for data in others for q in data["questions"] if picked("name", q["text"])]
    return random.Random(name).sample(named, STRANGERS)


def fitted(rows: list[tuple[dict[str, float], bool]], passed: float) -> dict[str, float]:
    """A logistic regression, by Newton's method, with its threshold taken off its bias."""
    names = list(rows[0][0])
    features = np.array([[1, *map(signs.get, names)] for signs, _ in rows], float)
    labels = np.array([label for _, label in rows])
    weights, penalty = np.zeros(len(names) + 1), np.diag([0, *[SHRINKING] * len(names)])
    for _ in range(30):
        chances = 1 / (1 + np.exp(-features @ weights))
        curvature = (features.T * (chances * (1 - chances))) @ features + penalty
        weights -= np.linalg.solve(curvature, features.T @ (chances - labels) + penalty @ weights)
    weights[0] -= np.quantile(features[labels] @ weights, 1 - passed)
    return dict(zip(["bias", *names], weights.tolist(), strict=True))


def recorded() -> dict[str, list[tuple[str, dict[str, float], bool]]]:
    """For each table of weights, its examples, each after the name of its store."""
    stores = {file.stem: json.loads(file.read_text("utf-8")) for file in sorted(STORES.glob("*.json"))}
    asked = {
        name: (data["notes"], [(q["text"], q["answers"]) for q in data["questions"]])
        for name, data in stores.items()
    }
    for file in sorted(PACKETS.glob("*.json")):
        packet = json.loads(file.read_text("utf-8"))
        questions = [(s["query"], [s["correct_memory_id"]]) for s in packet["scenarios"]]
        asked[file.name] = packet["memories"], questions
    tables = defaultdict(list)
    for kind, name in product(("words", "vectors"), asked):
        found = list(contests(*asked[name], semantic=kind == "vectors"))
        if name in stores:
            found += examples(stores[name], strangers_of(name, stores), semantic=kind == "vectors")
        for model, signs, label in found:
            tables[f"{model}.{kind}"].append((name, signs, label))
    return tables


def main() -> None:
    lines = ["# Written by training/ranking.py."]
    for table, rows in sorted(recorded().items()):
        weights = fitted([(signs, label) for _, signs, label in rows], PASSED[table])
        lines += ["", f"[{table}]", *(f"{name} = {weight:.2f}" for name, weight in weights.items())]
    WEIGHTS.write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
