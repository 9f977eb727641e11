"""A store against a plain model of it, through random sequences of every verb."""

from dataclasses import dataclass, replace
from functools import partial

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memstore import AdmissionRefused, PermissionDenied, Store
from memstore.store.core import indexing
from tests.samples import Secret, holds, ordinary_texts, secrets

contents = st.one_of(ordinary_texts, secrets)
writers = st.sampled_from(["host", "ann", "bob"])
HOMES = {"host": "team", "ann": "team", "bob": "team2"}


@dataclass(frozen=True)
class Expected:
    content: str | Secret
    writer: str
    governed: bool
    sensitive: bool
    held: bool = False

    @property
    def text(self):
        return f"Router note. {self.content.sentence if isinstance(self.content, Secret) else self.content}"


class StoreMachine(RuleBasedStateMachine):
    def __init__(self, location):
        super().__init__()
        self.location = location
        self.store = Store(location)
        # A second connection, which must see the same through its own cached index.
        self.observer = Store(location)
        self.mode = "enforce"
        self.model = {}
        self.values = set()

    def teardown(self):
        problems = self.store.verify().problems
        self.store.close()
        self.observer.close()
        assert problems == []

    def handle(self, writer):
        return self.store if writer == "host" else self.store.agent(writer, namespace=HOMES[writer])

    def pick(self, data, *, held=None):
        return data.draw(st.sampled_from([key for key, m in self.model.items() if held in (None, m.held)]))

    def settle(self, key, wanted, write):
        """Make the write, and check that the gate did what the mode says."""
        if isinstance(wanted.content, Secret):
            self.values.add(wanted.content.value)
        outcome = "admitted"
        if wanted.sensitive and not wanted.governed:
            outcome = {"enforce": "refused", "repair": "repaired", "quarantine": "quarantined"}[self.mode]
        if wanted.held and outcome != "refused":
            wanted, outcome = (
                replace(wanted, governed=wanted.governed or outcome == "repaired"),
                "quarantined",
            )
        try:
            decision = write()
        except AdmissionRefused as refusal:
            decision = refusal.decision
        assert decision.outcome == outcome
        if outcome != "refused":
            governed = wanted.governed or outcome == "repaired"
            self.model[key] = replace(wanted, governed=governed, held=outcome == "quarantined")

    @rule(writer=writers, content=contents, governed=st.booleans(), memory_id=st.sampled_from("abcdef"))
    def add(self, writer, content, governed, memory_id):
        key = (HOMES[writer], memory_id)
        if key not in self.model:
            wanted = Expected(content, writer, governed, isinstance(content, Secret))
            fields = {"id": memory_id, "namespace": key[0], "verification_required": governed}
            self.settle(key, wanted, lambda: self.handle(writer).add(wanted.text, **fields))

    @precondition(lambda self: self.model)
    @rule(data=st.data(), content=contents)
    def rewrite_as_an_agent(self, data, content):
        key = self.pick(data)
        before = self.model[key]
        writer = "ann" if key[0] == "team" else "bob"
        wanted = replace(
            before, content=content, writer=writer, sensitive=before.sensitive or isinstance(content, Secret)
        )
        write = partial(self.handle(writer).update, key[1], text=wanted.text)
        if before.writer == "host":
            with pytest.raises(AdmissionRefused, match="host-owned"):
                write()
        else:
            self.settle(key, wanted, write)

    @precondition(lambda self: self.model)
    @rule(data=st.data(), writer=writers)
    def forget(self, data, writer):
        key = self.pick(data)
        allowed = writer == "host" or (HOMES[writer] == key[0] and self.model[key].writer != "host")
        try:
            self.handle(writer).forget(key[1], namespace=key[0])
        except PermissionDenied:
            assert not allowed
        else:
            assert allowed
            del self.model[key]

    @precondition(lambda self: any(memory.held for memory in self.model.values()))
    @rule(data=st.data())
    def approve(self, data):
        key = self.pick(data, held=True)
        self.store.approve(key[1], namespace=key[0])
        self.model[key] = replace(self.model[key], held=False, governed=True)

    @rule(content=secrets, loose=st.sampled_from(["off", "shadow"]), governed=st.booleans())
    def slip_one_in_while_the_gate_is_down(self, content, loose, governed):
        key = ("team", f"slipped{len(self.store.log(limit=10**6))}")
        self.store.configure(mode=loose)
        self.model[key] = Expected(content, "ann", governed, True, held=not governed)
        self.values.add(content.value)
        self.handle("ann").add(self.model[key].text, id=key[1], verification_required=governed)
        self.observer.recall("router", namespace="team")
        self.store.configure(mode=self.mode)

    @rule(mode=st.sampled_from(["enforce", "repair", "quarantine"]))
    def configure(self, mode):
        assert self.store.configure(mode=mode).quarantined == 0
        self.mode = mode

    @rule(compact=st.booleans())
    def reopen(self, compact):
        if compact:
            self.store.compact()
        self.store.close()
        self.store = Store(self.location)

    @invariant()
    def recall_gives_exactly_the_live_memories_with_caution_and_no_value(self):
        for namespace in ("team", "team2"):
            found = self.observer.recall("router", k=100, namespace=namespace)
            assert {(hit.namespace, hit.id): (hit.action, hit.memory.writer) for hit in found.hits} == {
                key: ("verify_first" if memory.sensitive or memory.governed else "answer", memory.writer)
                for key, memory in self.model.items()
                if key[0] == namespace and not memory.held
            }
            assert not any(holds(value, found) for value in self.values)

    @invariant()
    def nothing_is_lost_and_the_log_holds_no_value(self):
        stored = {(record["namespace"], record["id"]): record["text"] for record in self.store.export()}
        assert stored == {key: memory.text for key, memory in self.model.items()}
        log = str(self.store.log(limit=10))
        assert not any(value in log for value in self.values)


def test_a_store_behaves_as_its_model(new_location, monkeypatch):
    # A tiny tail, so that these few memories go through segments too.
    monkeypatch.setattr(indexing, "TAIL_SIZE", 3)
    run_state_machine_as_test(
        lambda: StoreMachine(new_location()), settings=settings(max_examples=25, stateful_step_count=25)
    )
