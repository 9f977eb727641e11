"""Work that a recall leaves out must not change its result."""

import json
from pathlib import Path

from memstore import Store
from memstore.recall import ranking
from memstore.recall.action import contenders
from memstore.recall.similar import Ranked

STORE = Path(__file__).parents[2] / "benchmarks/data/assistants/chosen_on/landlady.json"


def test_ranking_every_match_gives_what_picking_the_best_first_does(monkeypatch):
    data = json.loads(STORE.read_text("utf-8"))
    with Store(":memory:", mode="repair") as store:
        store.add_many({"id": note["id"], "text": note["text"]} for note in data["notes"])

        def results(few):
            monkeypatch.setattr(ranking, "_FEW_POSTINGS", few)
            return [store.recall(question["text"]).to_dict() for question in data["questions"]]

        assert results(0) == results(10_000)


def test_the_query_is_read_only_for_a_match_within_reach():
    asked = []
    matches = [Ranked(doc, score, score, 1, 1) for doc, score in enumerate([10, 8, 2, 1])]
    assert contenders(matches, asked.append) == [0, 1]
    assert asked == [1]
