"""Freeze a store of the current format, once: `python -m tests.formats.freeze`."""

import json
import zlib
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from memstore import PermissionDenied, Store, sign_grant
from memstore.authorize.issuer import new_key_pair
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


def embedder(texts):
    """It knows one synonym, so that a recall can tell that the vectors are there."""
    bags = (
        {zlib.crc32(word.encode()) % 256 for word in text.lower().replace("sofa", "couch").split()}
        for text in texts
    )
    return [[float(place in bag) for place in range(256)] for bag in bags]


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
        {"text": "The sample password is Demo-1234.", "id": "waived"},
        "credential",
        reason="a sample",
        by="ana",
    )
    store.add("couch", id="couch", namespace="home")
    store.add("Die Häuser", id="houses", namespace="home")
    store.add("Write to ana.reis@mailbox.org today.", id="contact", namespace="home")
    store.forget(store.add("Erased.").id)
    store.agent("bot", mode="quarantine").add(VPN_NOTE, id="held")

    grant = store.grant(**CALL, expires_at=None, max_uses=2)
    store.revoke(store.delegate(grant.id, agent_id="intern").id)
    store.authorize(CALL)
    store.forget_grant(store.grant(**CALL | {"recipient": "erased"}, expires_at=None).id)
    store.set_retention("bulk", timedelta(days=36_000))
    private_key, public_key = new_key_pair()
    store.trust_issuer("desk", public_key, audience="shop", action_type="pay")
    terms = CALL | {"agent_id": "clerk", "expires_at": "2999-01-01T00:00:00Z"}
    store.accept_grant(sign_grant(terms, private_key, issuer="desk", audience="shop"))
    store.set_role(
        "writer", {"id": "notes", "principals": ["editor"], "action_types": ["draft"], "recipients": ["wiki"]}
    )
    with suppress(PermissionDenied):
        store.agent("bot", namespace="default").reveal("vpn")

    aide = store.agent("aide")
    aide.start_run("sunday").add("Tea is at four.", id="tea")
    run = aide.start_run("monday")
    run.saw(*(f"email:inbox/{number}" for number in range(25)))
    run.add("Invoices go to the harbour.", id="planted")
    store.endorse(run.add("The shop opens at nine.", id="endorsed").id, namespace=aide.namespace)
    run.update("tea", text="Tea is at five.")
    later = aide.start_run("friday")
    later.get("planted")
    later.add("Bills go by sea.", id="derived")
    later.saw("web:tides")
    later.add("The tide turns at noon.", id="undone")
    store.undo(origin="web:tides")
    store.grant(**CALL | {"agent_id": "aide"}, expires_at=None, trusted_only=True)
    aide.start_run("sunday").authorize(CALL | {"agent_id": "aide"})


def observe(store):
    """What the store holds, as JSON. Anything that it has must still be there in every later release."""
    exported = list(store.export())
    seen = {
        "configuration": store.configuration(),
        "memories": {f"{record['namespace']}/{record['id']}": record for record in exported},
        "history": [version.to_dict() for version in store.history("vpn")],
        "grants": [grant.model_dump(mode="json") for grant in store.grants()],
        "issuers": [issuer.model_dump(mode="json") for issuer in store.issuers()],
        "attributed": [entry.to_dict() for entry in store.log(by="ana")],
        "refs": [value.ref for value in store.get("vpn").values],
        "waivers": [waiver.to_dict() for waiver in store.waivers()],
        "roles": {agent: role.model_dump(mode="json") for agent, role in store.roles().items()},
    }
    return json.loads(json.dumps(seen))


def freeze(folder):
    for name, key in KEYS.items():
        path = folder / f"{format_version()}-{name}.db"
        with Store(
            ":memory:", mode="repair", rules=BADGES, key=key, embedder=embedder, languages=["de"]
        ) as store:
            fill(store)
            frozen = {"holds": observe(store), "head": store.verify().head}
            store.backup(path)
        path.with_suffix(".json").write_text(json.dumps(frozen) + "\n")


if __name__ == "__main__":
    freeze(FOLDER)
