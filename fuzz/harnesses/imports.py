"""Import records, with the state that an export gives them: what comes in can be read and exported."""

import json
from collections.abc import Iterator
from typing import Any

from fuzz.inputs import MEMORIES, decoded, encoded
from memstore import Store

_MODES = ("enforce", "repair", "quarantine")


def seeds() -> Iterator[bytes]:
    with Store(":memory:", mode="quarantine") as store:
        store.add_many({"id": f"m{number}", **memory} for number, memory in enumerate(MEMORIES))
        store.waive({"id": "false-alarm", "text": "The password is required1x"}, "credential", reason="prose")
        times = {"created_at": "2024-05-01T10:00:00Z", "updated_at": "2024-06-01"}
        records = [{**record, **times} for record in store.export()]
    for number, record in enumerate(records):
        yield encoded({"records": [record], "mode": _MODES[number % 3], "trusted": number % 2 == 0})
    yield encoded({"records": [MEMORIES[0], {**MEMORIES[0], "text": "Stand-up is at ten."}, MEMORIES[0]]})
    yield encoded({"records": MEMORIES[::3], "mode": "repair"})


def run(data: bytes) -> None:
    if not (case := decoded(data, records=list)):
        return
    mode = case["mode"] if case.get("mode") in _MODES else None
    records = case["records"][:5]
    with Store(":memory:") as store:
        decisions = store.import_many(records, mode=mode, trust_policies=bool(case.get("trusted")))
        assert len(decisions) == len(records)
        assert "check-failed" not in {violation.rule for d in decisions for violation in d.violations}
        if all(decision.outcome == "refused" for decision in decisions):
            return
        assert store.verify().problems == []
        for memory in [*store.list(namespace="/"), *(held.memory for held in store.held())]:
            json.dumps(memory.to_dict(), ensure_ascii=False, allow_nan=False).encode()
            assert not memory.classes or memory.action in ("verify_first", "block", "archive_only")
            store.recall(memory.text[:200], namespace=memory.namespace)
        exported = json.loads(json.dumps(list(store.export())))
    with Store(":memory:") as copy:
        copy.import_many(exported, mode="quarantine", trust_policies=True)
        assert _texts(copy.export()) == _texts(exported), "an export did not import whole"


def _texts(records: Any) -> list[tuple[str, str, str]]:
    return [(record["namespace"], record["id"], record["text"]) for record in records]
