"""A tenant's words are in no byte of a SQLite store once it is erased, nor ever in an encrypted one."""

import json
import random
import re
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstore import Store
from memstore.storage.grants import _key
from tests.at_rest import bytes_at_rest
from tests.authorize.examples import CALL, issue
from tests.formats.freeze import FOLDER, KEYS, embedder
from tests.store.test_whole_erasure import ask

TENANTS = ("acme", "acme/eu", "acme2", "globex")


def canary(tenant):
    return f"zqx{'abcd'[TENANTS.index(tenant)]}xqz"


def tenants_in(path):
    return {TENANTS[b"abcd".index(found)] for found in re.findall(rb"zqx([a-d])xqz", bytes_at_rest(path))}


def act(store, number, verb, tenant, size):
    """Leave the tenant's canary somewhere, in a row of about this many words."""
    word, text = canary(tenant), f"{canary(tenant)} " * size
    if verb == "memory":
        store.add(text, id=f"m{number}", namespace=tenant, metadata={word: word})
    elif verb == "past version":
        store.add(text, id=f"m{number}", namespace=tenant)
        store.update(f"m{number}", namespace=tenant, text="Prefers tea.")
    elif verb in ("request", "approved request"):
        request = ask(store, tenant, to=word, body=[number, text])
        if verb == "approved request":
            store.approve_request(request)
            ask(store, tenant, to=word, body=number)
    elif verb == "block":
        issue(store, recipient=word, scope=text, namespace=tenant, decision="block")
    else:
        grant = issue(
            store, recipient=word, target_resource=text, namespace=tenant, max_uses=3, granted_by=word
        )
        store.authorize({**CALL, "recipient": word, "target_resource": text}, namespace=tenant)
        if verb == "revoked grant":
            store.delegate(grant.id, agent_id="clerk")
            store.revoke(grant.id)


VERBS = ("memory", "past version", "request", "approved request", "block", "grant", "revoked grant")
steps = st.tuples(st.sampled_from(VERBS), st.sampled_from(TENANTS), st.sampled_from([1, 12, 200]))


@settings(max_examples=15)
@given(st.lists(steps, min_size=4, max_size=24), st.sampled_from(sorted(KEYS)), st.integers(0, 40))
def test_an_erased_tenant_is_in_no_byte(tmp_path_factory, steps, kind, compact_at):
    path = tmp_path_factory.mktemp("store") / "store.db"
    with Store(path, key=KEYS[kind], embedder=embedder) as store:
        for number, step in enumerate(steps):
            act(store, number, *step)
            if number == compact_at:
                store.compact()
        readable = set() if KEYS[kind] else {tenant for _, tenant, _ in steps}
        assert tenants_in(path) == readable
        assert store.forget_namespace("acme").complete
        assert tenants_in(path) == readable - {"acme", "acme/eu"}
        assert store.verify().problems == []


def test_nor_after_enough_interleaved_rows_to_move_pages(tmp_path):
    rng, path = random.Random(0), tmp_path / "store.db"
    with Store(path, embedder=embedder) as store:
        for number in range(300):
            act(store, number, rng.choice(VERBS), rng.choice(TENANTS), rng.choice([1, 12, 60]))
        assert store.forget_namespace("acme").complete
        assert tenants_in(path) == {"acme2", "globex"}
        assert store.verify().problems == []


@pytest.mark.parametrize("kind", KEYS)
def test_an_upgrade_leaves_no_copy_of_a_grant_where_it_was(tmp_path, kind):
    """The store is 0.1.0's: tests/formats/tenants.py says how it was made."""
    path = tmp_path / "store.db"
    shutil.copy(FOLDER / f"1-tenants-{kind}.db", path)
    head = json.loads((FOLDER / "1-tenants.json").read_text())[kind]
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as old:
        assert old.execute("PRAGMA user_version").fetchone() == (1,)
    guess = struct.pack(">q", _key({**CALL, "recipient": canary("acme")}.values()))
    assert tenants_in(path) == set(TENANTS) and guess in bytes_at_rest(path)

    with Store(path, key=KEYS[kind]) as store:
        assert store.verify(head=head).problems == []
        assert (guess in bytes_at_rest(path)) == (kind == "plain")
        assert tenants_in(path) == (set(TENANTS) if kind == "plain" else set())
        erasure = store.forget_namespace("acme")
        assert (erasure.complete, erasure.requests) == (True, 2)
        assert tenants_in(path) == ({"acme2", "globex"} if kind == "plain" else set())
        call = {**CALL, "recipient": canary("globex")}
        assert [store.authorize(call, namespace="globex").allowed for _ in range(2)] == [True, False]
        assert store.verify(head=head).problems == []
