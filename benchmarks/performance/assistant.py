"""Questions, updates and `similar` on the model-written notes that the ranking was chosen on."""

import json

from benchmarks.performance import workload
from memstore import Store

_DATA = workload.PROJECT / "benchmarks" / "data" / "assistant.json"


def measure(*, semantic: bool) -> dict[str, list[bool]]:
    """For each measure, whether each case came out so."""
    data = json.loads(_DATA.read_text("utf-8"))
    changes, look_alikes = data["changes"], data["look_alikes"]
    with Store(":memory:", mode="repair", semantic=semantic) as store:
        agent = store.agent("assistant", clearance=["pii"])

        def found(query: str) -> list[str]:
            return [hit.text for hit in agent.recall(query).hits]

        def leads(pair: dict[str, str], first: str, second: str) -> bool:
            order = [*found(pair["query"]), pair[second], pair[first]]
            return order.index(pair[first]) < order.index(pair[second])

        agent.add_many({"text": text} for text in data["notes"])
        answered = [case["note"] in found(case["query"]) for case in data["facts"]]
        silent = [not found(query) for query in data["unrelated"]]
        earlier = [agent.add(pair["earlier"]).id for pair in changes + look_alikes]
        similar = [agent.add(pair["later"]).similar for pair in changes + look_alikes]
        named = [name in names for name, names in zip(earlier, similar, strict=True)]
        return {
            "A question, mostly in other words, finds its note in the top 5": answered,
            "A query about nothing stored finds nothing": silent,
            "An update ranks above the stale fact": [leads(pair, "later", "earlier") for pair in changes],
            "A newer look-alike stays below the answer": [leads(p, "earlier", "later") for p in look_alikes],
            "`similar` names the stale fact": named[: len(changes)],
            "`similar` leaves a look-alike out": [not is_named for is_named in named[len(changes) :]],
        }
