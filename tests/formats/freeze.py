"""Freeze a store of the current format, once: `python -m tests.formats.freeze`."""

import json
from contextlib import suppress
from pathlib import Path

from memstore import PermissionDenied, Store
from memstore.storage.schema import format_version
from tests.samples import RESTRICTED, VPN_NOTE

FOLDER = Path(__file__).parent
KEYS = {"plain": None, "encrypted": bytes(range(32))}
CALL = {
    "agent_id": "bot",
    "action_type": "pay",
    "target_resource": "invoices/17",
    "recipient": "supplier",
    "scope": "billing",
}
BADGES = {
    "id": "badges",
    "classes": {"badge": {}},
    "patterns": [{"id": "badge-number", "class": "badge", "regex": r"BDG-\d{5}"}],
    "examples": {"pass": [{"text": "BDG-1"}], "fail": [{"text": "BDG-40417"}]},
}


def fill(store):
    """A little of everything that a store can hold."""
    store.add_many({"id": f"n{n}", "text": f"Shelf {n}.", "namespace": "bulk"} for n in range(130))
    store.add(
        "금요일 회의", id="pinned", pinned=True, metadata={"n": [1, 1.5, None]}, expires_at="2999-01-01"
    )
    store.add("limit 500", id="old")
    store.add("limit 50", id="new", supersedes="old")
    store.add(VPN_NOTE, id="vpn", metadata={"pin": 482193, "ann.roe@mailhaven.net": True})
    store.update("vpn", source="chat")
    store.add("Visitor BDG-40417.", id="badge", **RESTRICTED)
    store.add(
        "No kiwis.",
        id="policy",
        memory_type="policy",
        allowed_action_hint="block",
        governs={"any_terms": ["fruit"]},
    )
    store.waive(
        {"text": "The sample password is Demo-1234.", "id": "waived"}, "credential", reason="a sample"
    )
    store.forget(store.add("Erased.").id)
    store.agent("bot", mode="quarantine").add(VPN_NOTE, id="held")

    grant = store.grant(**CALL, expires_at=None, max_uses=2)
    store.revoke(store.delegate(grant.id, agent_id="intern").id)
    store.authorize(CALL)
    store.set_role(
        "writer", {"id": "notes", "principals": ["editor"], "action_types": ["draft"], "recipients": ["wiki"]}
    )
    with suppress(PermissionDenied):
        store.agent("bot", namespace="default").reveal("vpn")


def observe(store):
    """What the store holds, as JSON. Anything that it has must still be there in every later release."""
    exported = list(store.export())
    seen = {
        "configuration": store.configuration(),
        "memories": {f"{record['namespace']}/{record['id']}": record for record in exported},
        "history": [version.to_dict() for version in store.history("vpn")],
        "grants": [grant.model_dump(mode="json") for grant in store.grants()],
        "roles": {agent: role.model_dump(mode="json") for agent, role in store.roles().items()},
    }
    return json.loads(json.dumps(seen))


def main():
    for name, key in KEYS.items():
        path = FOLDER / f"{format_version()}-{name}.db"
        with Store(":memory:", mode="repair", rules=BADGES, key=key) as store:
            fill(store)
            frozen = {"holds": observe(store), "head": store.verify().head}
            store.backup(path)
        path.with_suffix(".json").write_text(json.dumps(frozen) + "\n")


if __name__ == "__main__":
    main()
