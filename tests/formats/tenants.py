"""How the `1-tenants` stores were made: this file, run as a script with memstore 0.1.0 installed.

The tenants' grants are interleaved, and revoking some has made their rows grow and move.
"""

import json
import random
from contextlib import suppress
from pathlib import Path

from memstore import ApprovalRequired, Store

FOLDER = Path(__file__).parent
CALL = {"agent_id": "payer", "action_type": "pay", "target_resource": "invoices/7", "scope": "purchasing"}
CANARIES = {"acme": "zqxaxqz", "acme/eu": "zqxbxqz", "acme2": "zqxcxqz", "globex": "zqxdxqz"}


def fill(store):
    for tenant, word in CANARIES.items():
        store.add(f"A note on {word}.", id="note", namespace=tenant)
        store.update("note", namespace=tenant, text="Prefers tea.")
        store.grant(**CALL, recipient=word, namespace=tenant, expires_at=None, max_uses=2)
        store.authorize({**CALL, "recipient": word}, namespace=tenant)
        guard = store.agent("mailer", namespace=tenant).guard
        send = guard(action_type="send", target_resource="mail", recipient="{to}", scope="support")(
            lambda to: None
        )
        with suppress(ApprovalRequired):
            send(word)
    rng = random.Random(0)
    grants = [
        store.grant(
            **CALL, recipient=CANARIES[tenant] * rng.choice([2, 9]), namespace=tenant, expires_at=None
        )
        for tenant in rng.choices(sorted(CANARIES), k=40)
    ]
    for grant in rng.sample(grants, 25):
        store.revoke(grant.id)


if __name__ == "__main__":
    heads = {}
    for name, key in {"plain": None, "encrypted": bytes(range(32))}.items():
        with Store(FOLDER / f"1-tenants-{name}.db", key=key) as store:
            fill(store)
            heads[name] = store.verify().head
    (FOLDER / "1-tenants.json").write_text(json.dumps(heads) + "\n")
