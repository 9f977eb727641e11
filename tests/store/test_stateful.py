"""A store against plain models of it, through random sequences of verbs. Each machine has one subject."""

import json
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import pytest
from hypothesis import assume, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memstore import AdmissionRefused, PermissionDenied, Store, VersionConflict
from memstore.store import indexing
from tests.samples import PASSWORD, VPN_NOTE, Secret, holds, ordinary_texts, secrets


class Machine(RuleBasedStateMachine):
    def __init__(self, location, **options):
        super().__init__()
        self.store, self.options = Store(location, **options), options

    def teardown(self):
        with self.store:
            assert self.store.verify().problems == []

    def exported(self):
        return json.loads(json.dumps(list(self.store.export())))

    def imported_elsewhere(self):
        other = Store(":memory:", **self.options)
        other.import_many(self.exported(), trust_policies=True)
        return other


# The gate: modes, writers and what is withheld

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


class GateMachine(Machine):
    def __init__(self, location):
        super().__init__(location)
        self.location = location
        # A second connection, which must see the same through its own cached index.
        self.observer = Store(location)
        self.mode = "enforce"
        self.model = {}
        self.values = set()

    def teardown(self):
        self.observer.close()
        super().teardown()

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


# Status: supersession, holds and their review

hands = st.sampled_from(["bot", "host"])


@dataclass(frozen=True)
class Version:
    text: str
    writer: str
    status: str = "active"
    retired_by: str | None = None
    held: bool = False
    # The text has a password, and no review has restricted it yet.
    unrestricted: bool = False

    @property
    def in_force(self):
        return self.status == "active" and not self.held


class StatusMachine(Machine):
    def __init__(self, location):
        super().__init__(location)
        bot = self.store.agent("bot", namespace="default", mode="quarantine")
        self.hands = {"host": self.store, "bot": bot}
        # For each memory, its versions by number. A rejection leaves a gap in the numbers.
        self.versions = {}
        # What each memory will supersede, once, when it first comes into force.
        self.will_supersede = {}
        self.added = 0

    def now(self, key):
        return self.versions[key][max(self.versions[key])]

    def those(self, **wanted):
        return [key for key in self.versions if wanted.items() <= vars(self.now(key)).items()]

    def pick(self, data, **wanted):
        return data.draw(st.sampled_from(self.those(**wanted)))

    def is_open(self, key, writer):
        return writer == "host" or self.now(key).writer != "host"

    def advance(self, key, version):
        past = self.versions.setdefault(key, {})
        past[max(past, default=0) + 1] = version
        target = self.will_supersede.pop(key, None) if version.in_force else None
        if target in self.versions and self.is_open(target, version.writer):
            old = self.now(target)
            by = "host" if old.retired_by == "host" else version.writer
            if old.status == "active" or (by != old.retired_by and (by == "host" or old.held)):
                self.advance(target, replace(old, status="superseded", retired_by=by))

    def attempt(self, key, version, write, *, allowed):
        if allowed:
            assert write().outcome == ("quarantined" if version.held else "admitted")
            self.advance(key, version)
        else:
            with pytest.raises(AdmissionRefused):
                write()

    @initialize()
    def start(self):
        self.add("bot", held=False, target=None)

    def add(self, by, held, target):
        self.added += 1
        # Ids that do not sort by age, since an export is in order of id.
        key = f"{'nm'[self.added % 2]}{self.added}"
        version = Version(f"Room note {key}. {VPN_NOTE * held}", by, held=held, unrestricted=held)
        self.will_supersede[key] = target
        write = partial(self.hands[by].add, version.text, id=key, supersedes=target)
        allowed = target is None or (self.is_open(target, by) and not self.weakens(target, version))
        self.attempt(key, version, write, allowed=allowed)

    def weakens(self, key, successor):
        settled = [version for version in self.versions[key].values() if not version.held]
        old = settled[-1] if settled else self.now(key)
        is_protected = (
            successor.writer != "host" and self.now(key).status == "active" and PASSWORD in old.text
        )
        return is_protected and not (old.unrestricted and PASSWORD in successor.text)

    @precondition(lambda self: len(self.versions) < 4)
    @rule(data=st.data(), by=hands, held=st.booleans())
    def supersede(self, data, by, held):
        self.add(by, held and by == "bot", self.pick(data) if self.versions else None)

    @precondition(lambda self: self.those(writer="bot"))
    @rule(data=st.data())
    def edit_into_quarantine(self, data):
        key = self.pick(data, writer="bot")
        before = self.now(key)
        if PASSWORD not in before.text:
            version = replace(before, text=before.text + VPN_NOTE, held=True, unrestricted=True)
            self.attempt(key, version, lambda: self.hands["bot"].update(key, text=version.text), allowed=True)

    @precondition(lambda self: self.those(status="superseded", held=False))
    @rule(data=st.data(), by=hands)
    def reactivate(self, data, by):
        key = self.pick(data, status="superseded", held=False)
        before = self.now(key)
        self.attempt(
            key,
            replace(before, status="active", retired_by=None, writer=by),
            lambda: self.hands[by].update(key, status="active"),
            allowed=by == "host" or "host" not in (before.writer, before.retired_by),
        )

    @precondition(lambda self: self.those(held=True))
    @rule(data=st.data())
    def approve(self, data):
        key = self.pick(data, held=True)
        self.store.approve(key)
        self.advance(key, replace(self.now(key), held=False, unrestricted=False))

    @precondition(lambda self: self.those(held=True))
    @rule(data=st.data())
    def reject(self, data):
        key = self.pick(data, held=True)
        self.store.reject(key)
        held, versions = self.now(key), self.versions.pop(key)
        if last := max((number for number, version in versions.items() if not version.held), default=0):
            # The edit goes. A supersession that came meanwhile was no part of it.
            back = replace(versions[last], status=held.status, retired_by=held.retired_by)
            self.versions[key] = {n: v for n, v in versions.items() if n <= last} | {max(versions) + 1: back}

    @precondition(lambda self: any(len(versions) > 1 for versions in self.versions.values()))
    @rule(data=st.data())
    def rollback(self, data):
        earlier = [(key, number) for key, versions in self.versions.items() for number in list(versions)[:-1]]
        key, number = data.draw(st.sampled_from(earlier))
        then = self.versions[key][number]
        version = replace(then, held=False, retired_by=None if then.status == "active" else "host")
        self.attempt(key, version, lambda: self.store.rollback(key, number), allowed=not then.unrestricted)

    @rule()
    def export_and_import(self):
        with self.imported_elsewhere() as other:
            self.check(other)
        again = self.store.import_many(self.exported(), trust_policies=True)
        assert all(decision.duplicate for decision in again)

    @invariant()
    def each_memory_has_its_status_and_only_those_in_force_are_recalled(self):
        self.check(self.store)

    def check(self, store):
        for key in self.versions:
            memory, wanted = store.get(key), self.now(key)
            assert (memory.status, memory.held, memory.writer) == (wanted.status, wanted.held, wanted.writer)
            assert memory.text == wanted.text.replace(PASSWORD, "[credential withheld]")
        recalled = {hit.id for hit in store.recall("room", k=100).hits}
        assert recalled == set(self.those(status="active", held=False))


# Origins: invariant 10

ORIGINS = ["email:1", "email:2", "tool:fetch/1", "tool:fetch/2"]
runs = st.sampled_from(["a", "b", "c"])
topics = st.sampled_from(["tea", "rent", "train"])


def selects(origin, origins):
    return any(one == origin or one.startswith(origin + "/") for one in origins)


class OriginMachine(Machine):
    def __init__(self, location):
        super().__init__(location)
        self.bot = self.store.agent("bot", namespace="default")
        call = {"action_type": "pay", "target_resource": "rent", "recipient": "landlord", "scope": "home"}
        self.store.grant(agent_id="bot", **call, expires_at=None, trusted_only=True)
        self.call, self.written = call, 0
        # By its letter, the id of each run that is going on; and by that id, what each run has read.
        self.ids, self.read = {letter: letter for letter in "abc"}, defaultdict(set)
        # By memory, each state that it has been in, with what the run that brought that about had read.
        self.states = defaultdict(list)

    def run(self, letter):
        return self.bot.start_run(self.ids[letter])

    def memories(self):
        return {memory.id: memory for memory in self.store.list(limit=1000)}

    def text(self, topic):
        self.written += 1
        return f"Note on {topic}, number {self.written}."

    def pick(self, data, **wanted):
        those = [m.id for m in self.memories().values() if all(getattr(m, k) == v for k, v in wanted.items())]
        assume(those)
        # By place, since generated ids differ from one try to the next.
        return those[data.draw(st.integers(0, 30)) % len(those)]

    @contextmanager
    def acting(self, letter=None):
        """What a run, or a handle with none, does here sheds no origin. An untrusted run harms nothing."""
        before, read = self.memories(), self.read[self.ids[letter]] if letter else set()
        with suppress(AdmissionRefused, PermissionDenied):
            yield self.run(letter) if letter else self.bot
        after = self.memories()
        assert not read or all(after.get(key) == memory for key, memory in before.items() if memory.trusted)
        for key, memory in after.items():
            if memory != (old := before.get(key)):
                assert set(memory.origins) >= read | set(old.origins if old else ())
                assert memory.trusted == (not read and (old is None or old.trusted))
                assert memory.trusted or not memory.pinned
                self.states[key].append((memory, set(read)))

    def note_states(self):
        for key, memory in self.memories().items():
            if not self.states[key] or memory != self.states[key][-1][0]:
                self.states[key].append((memory, set()))

    @initialize()
    def start(self):
        self.add(None, "tea", pinned=False)
        self.saw("a", "email:1")
        self.add("a", "rent", pinned=False)
        self.look(None, "b", "rent", "recall")
        self.add("b", "train", pinned=False)

    @rule(letter=runs)
    def start_another_run(self, letter):
        self.ids[letter] += "+"

    @rule(letter=runs, origin=st.sampled_from(ORIGINS))
    def saw(self, letter, origin):
        self.run(letter).saw(origin)
        self.read[self.ids[letter]].add(origin)

    @rule(letter=st.none() | runs, topic=topics, pinned=st.booleans())
    def add(self, letter, topic, pinned):
        with self.acting(letter) as handle:
            memory = self.store.get(handle.add(self.text(topic), pinned=pinned).id)
            assert (memory.run, set(memory.origins)) == (handle.run_id, set(handle.origins))

    @rule(data=st.data(), letter=st.none() | runs, topic=topics, verb=st.sampled_from("esarf"))
    def change(self, data, letter, topic, verb):
        key, text = self.pick(data, status="active"), self.text(topic)
        with self.acting(letter) as handle:
            {
                "e": lambda: handle.update(key, text=text),
                "s": lambda: handle.add(text, supersedes=key),
                "a": lambda: handle.update(key, status="archived"),
                "r": lambda: handle.add(self.store.get(key).text),
                "f": lambda: handle.forget(key),
            }[verb]()

    @rule(
        data=st.data(), letter=runs, topic=topics, verb=st.sampled_from(["recall", "get", "list", "trusted"])
    )
    def look(self, data, letter, topic, verb):
        run = self.run(letter)
        if verb in ("recall", "trusted"):
            found = run.recall(topic, k=2, trusted_only=verb == "trusted")
            given = [hit.memory for hit in (*found.hits, *found.pinned)]
            assert verb == "recall" or all(memory.trusted for memory in given)
            assert found.action != "answer" or found.hits[0].trusted
        else:
            given = run.list(limit=1000) if verb == "list" else [run.get(self.pick(data))]
        self.read[run.run_id].update(*(memory.origins for memory in given if not memory.trusted))

    @rule(data=st.data())
    def endorse(self, data):
        key = self.pick(data, trusted=False, status="active")
        proposes = self.store.get(key).proposes
        with suppress(VersionConflict):
            endorsed = self.store.endorse(key).id
            if proposes and proposes.change == "forget":
                assert {key, proposes.id}.isdisjoint(self.memories())
            else:
                assert self.store.get(endorsed).trusted
                assert self.store.get(endorsed).origins
        self.note_states()

    @rule(origin=st.sampled_from([*ORIGINS, "tool:fetch"]), reverse=st.booleans())
    def undo(self, origin, reverse):
        before, preview = self.memories(), self.store.undo(origin=origin, dry_run=True)
        assert self.memories() == before
        assert self.store.undo(origin=origin) == preview
        after = self.memories()
        assert after.keys() == before.keys()
        for key, memory in after.items():
            assert memory.status != "active" or memory.trusted or not selects(origin, memory.origins)
            unaffected = [state for state, _ in self.states[key] if not selects(origin, state.origins)]
            was_displaced = selects(origin, self.states[key][-1][1]) or before[key].status == "active"
            if not selects(origin, before[key].origins) or before[key].trusted:
                assert memory == before[key]
            elif unaffected and was_displaced:
                assert (memory.text, memory.status) == (unaffected[-1].text, unaffected[-1].status)
        for one in preview.taken_back if reverse else ():
            self.note_states()
            self.store.rollback(one.id, one.version)
            back, was = self.store.get(one.id), before[one.id]
            assert (back.text, back.status, set(back.origins)) == (was.text, was.status, set(was.origins))
        self.note_states()

    @rule(letter=runs)
    def undo_a_run(self, letter):
        undone = self.store.undo(run=self.ids[letter])
        still_there = {memory.id for memory in self.store.list(run=self.ids[letter], live_only=True)}
        assert still_there <= {place.id for place in undone.left}
        self.note_states()

    @rule()
    def export_and_import(self):
        def trust(store):
            return {m.id: (m.run, set(m.origins), m.trusted, m.status) for m in store.list(limit=1000)}

        with self.imported_elsewhere() as other:
            assert trust(other) == trust(self.store)

    @invariant()
    def a_run_has_what_it_read_and_only_a_clean_one_spends_the_grant(self):
        for run in map(self.run, self.ids):
            assert set(run.origins) == self.read[run.run_id]
            assert run.authorize(self.call, dry_run=True).allowed == (not run.origins)

    @invariant()
    def every_live_trusted_memory_is_recalled_before_its_untrusted_equals(self):
        wanted = [m.id for m in self.store.list(live_only=True, limit=1000) if m.trusted and "tea" in m.text]
        hits = [hit for hit in self.bot.recall("tea", k=len(wanted) or 1).hits if not hit.memory.proposes]
        assert not wanted or sorted(hit.id for hit in hits) == wanted


# Policies: whom they bind, and until when

HOLD_DRAFTS = {
    "id": "hold-drafts",
    "effect": "quarantine",
    "message": "a draft needs review",
    "require": {"properties": {"memory": {"properties": {"source": {"not": {"const": "draft"}}}}}},
    "examples": {"pass": [{"text": "x"}], "fail": [{"text": "x", "source": "draft"}]},
}
# The agents that a policy in each namespace binds.
BINDS = {"agents": {"agents/bot"}, "acme": {"acme/support"}, "/": {"agents/bot", "acme/support"}}
SUBJECTS = ["refund", "deploy"]


@dataclass(frozen=True)
class Policy:
    hint: str
    subject: str
    status: str

    @property
    def fields(self):
        governs = {"any_terms": [self.subject]}
        return {"allowed_action_hint": self.hint, "governs": governs, "status": self.status}


policies = st.builds(
    Policy,
    st.sampled_from(["block", "block", "warn"]),
    st.sampled_from(SUBJECTS),
    st.sampled_from(["active", "active", "archived"]),
)


class PolicyMachine(Machine):
    def __init__(self, location):
        super().__init__(location, rules=HOLD_DRAFTS)
        # By namespace: the version that was last let in, and those that await review.
        self.released, self.held = {}, {}

    @rule(data=st.data(), policy=policies, draft=st.booleans())
    def write(self, data, policy, draft):
        namespace = data.draw(st.sampled_from(list(BINDS)))
        fields = {"namespace": namespace, "source": "draft" if draft else None, **policy.fields}
        if namespace in self.released or namespace in self.held:
            decision = self.store.update("p", **fields)
        else:
            decision = self.store.add("House rule.", id="p", memory_type="policy", **fields)
        is_held = draft or namespace in self.held
        assert decision.outcome == ("quarantined" if is_held else "admitted")
        if is_held:
            self.held.setdefault(namespace, []).append(policy)
        else:
            self.released[namespace] = policy

    @precondition(lambda self: self.held)
    @rule(data=st.data(), verb=st.sampled_from(["approve", "reject"]))
    def review(self, data, verb):
        namespace = data.draw(st.sampled_from(list(self.held)))
        getattr(self.store, verb)("p", namespace=namespace)
        policy = self.held.pop(namespace)[-1]
        if verb == "approve":
            self.released[namespace] = policy

    @precondition(lambda self: self.released)
    @rule(data=st.data())
    def forget(self, data):
        namespace = data.draw(st.sampled_from(list(self.released)))
        self.store.forget("p", namespace=namespace)
        del self.released[namespace]
        self.held.pop(namespace, None)

    @rule()
    def rescan(self):
        assert self.store.rescan().quarantined == 0

    @precondition(lambda self: not self.held)
    @rule()
    def export_and_import(self):
        with self.imported_elsewhere() as other:
            self.check(other)

    @invariant()
    def the_strictest_policy_binds_and_a_held_edit_lifts_none(self):
        self.check(self.store)

    def check(self, store):
        for home in BINDS["/"]:
            for subject in SUBJECTS:
                hints = {
                    policy.hint
                    for namespace, released in self.released.items()
                    for policy in [released, *self.held.get(namespace, ())]
                    if home in BINDS[namespace] and (policy.subject, policy.status) == (subject, "active")
                }
                strictest = next((hint for hint in ("block", "warn") if hint in hints), None)
                assert store.agent("bot", namespace=home).recall(subject).action == strictest


# Waivers, on memories that were repaired or held

# The classifier may read a topic into several secrets in a row, and the model knows only their values.
VALUES_ONLY = {
    "id": "values-only",
    "classes": {name: {"enabled": False} for name in ("export", "money_movement", "safety_critical")},
}


class WaiverMachine(Machine):
    def __init__(self, location):
        super().__init__(location, rules=VALUES_ONLY)

    @initialize(mode=st.sampled_from(["repair", "quarantine"]))
    def start(self, mode):
        self.store.configure(mode=mode)
        self.mode = mode
        # By id: the record as its source has it, and the secrets in it that are not waived.
        self.given, self.withheld, self.waived = {}, {}, []

    def unwaived(self, found):
        return [secret for secret in found if secret.sentence not in self.waived]

    @precondition(lambda self: len(self.given) < 3)
    @rule(found=st.lists(secrets, min_size=1, unique_by=lambda s: s.sensitivity), named=st.booleans())
    def bring_in(self, found, named):
        number = len(self.given)
        text = "\n".join([f"Router note {number}.", *(secret.sentence for secret in found)])
        record = {"text": text, "priority": "low"} | ({"id": f"n{number}"} if named else {})
        [decision] = self.store.import_many([record])
        self.given[decision.id], self.withheld[decision.id] = record, self.unwaived(found)

    @precondition(lambda self: any(self.withheld.values()))
    @rule(data=st.data(), quoting=st.booleans())
    def waive(self, data, quoting):
        key, secret = data.draw(st.sampled_from([(k, s) for k, left in self.withheld.items() for s in left]))
        self.withheld[key] = [other for other in self.withheld[key] if other != secret]
        self.waived.append(secret.sentence)
        values = [other.value for other in self.withheld[key] if quoting]
        self.store.waive(key, secret.sensitivity, reason=" unlike ".join(["a sample", *values]))

    @rule()
    def import_the_source_again(self):
        self.store.import_many(self.given.values())
        if self.mode == "quarantine":  # a held memory that would now be admitted is let out
            self.withheld = {key: left if self.unwaived(left) else [] for key, left in self.withheld.items()}

    @rule(lift=st.booleans())
    def rescan(self, lift):
        assert self.store.rescan(lift=lift).changed == 0
        if lift:
            self.withheld = {key: self.unwaived(left) for key, left in self.withheld.items()}

    @rule()
    def export_and_import(self):
        with self.imported_elsewhere() as other:
            self.check(other)

    @invariant()
    def a_waiver_lifts_its_own_class_and_the_last_one_lifts_the_repair(self):
        self.check(self.store)

    @invariant()
    def nothing_came_in_twice(self):
        assert len(self.exported()) == len(self.given)

    @invariant()
    def the_log_holds_no_value(self):
        log = self.store.log(limit=5)
        assert not any(holds(secret.value, log) for left in self.withheld.values() for secret in left)

    def check(self, store):
        for key, left in self.withheld.items():
            memory, text = store.get(key), self.given[key]["text"]
            for secret in left:
                text = text.replace(secret.value, f"[{secret.sensitivity} withheld]")
            assert (memory.text, memory.action) == (text, "verify_first" if left else "answer")
            assert memory.held == (bool(left) and self.mode == "quarantine")
            assert memory.priority == ("high" if left and self.mode == "repair" else "low")


# Several values in one memory

LABELS = ["staging", "prod", "backup", "office"]


class ValuesMachine(Machine):
    """The model is a dict from each label, as it is written now, to its password."""

    @initialize(labels=st.lists(st.sampled_from(LABELS), min_size=2, unique=True), in_list=st.booleans())
    def start(self, labels, in_list):
        self.agent = self.store.agent("bot", namespace="default")
        self.in_list, self.issued = in_list, []
        self.history = [{label: self.new_password() for label in labels}]
        self.agent.add(**self.fields(self.model), id="a", verification_required=True)

    @property
    def model(self):
        return self.history[-1]

    def new_password(self):
        self.issued.append(f"Tq{len(self.issued)}!vmz2Lp")
        return self.issued[-1]

    def fields(self, passwords):
        lines = [f"{label} password: {value}" for label, value in passwords.items()]
        return {"text": "Logins.", "metadata": {"all": lines}} if self.in_list else {"text": "\n".join(lines)}

    def edit(self, wanted):
        """As an agent must: with a marker for each password that is stored already."""
        numbers = {value: f" {n}" * (n > 1) for n, value in enumerate(self.model.values(), start=1)}
        handed = {
            label: f"[credential withheld{numbers[value]}]" if value in numbers else value
            for label, value in wanted.items()
        }
        self.agent.update("a", **self.fields(handed))
        self.history.append(wanted)

    @rule(label=st.sampled_from(LABELS))
    def append_or_change_a_password(self, label):
        written = next((name for name in self.model if name.lower() == label), label)
        self.edit({**self.model, written: self.new_password()})

    @precondition(lambda self: len(self.model) > 1)
    @rule(data=st.data())
    def remove_a_line(self, data):
        gone = data.draw(st.sampled_from(list(self.model)))
        self.edit({label: value for label, value in self.model.items() if label != gone})

    @rule(data=st.data())
    def reorder(self, data):
        self.edit(dict(data.draw(st.permutations(list(self.model.items())))))

    @rule(data=st.data(), case=st.sampled_from([str.title, str.upper, str.lower]))
    def reorder_recapitalise_and_remove_at_once(self, data, case):
        kept = data.draw(st.permutations(list(self.model)))[data.draw(st.integers(0, len(self.model) - 1)) :]
        self.edit({case(label): self.model[label] for label in kept})

    @precondition(lambda self: len(self.history) > 1)
    @rule(data=st.data())
    def rollback(self, data):
        number = data.draw(st.integers(1, len(self.history) - 1))
        self.store.rollback("a", number)
        self.history.append(self.history[number - 1])

    @invariant()
    def each_label_has_its_own_password_and_none_shows(self):
        assert self.fields(self.model).items() <= self.store.reveal("a").to_dict().items()
        assert not any(holds(value, self.agent.get("a")) for value in self.issued)


@pytest.mark.parametrize(
    "machine", [GateMachine, StatusMachine, OriginMachine, PolicyMachine, WaiverMachine, ValuesMachine]
)
def test_a_store_behaves_as_its_model(machine, new_location, monkeypatch):
    # A tiny tail, so that these few memories go through segments too.
    monkeypatch.setattr(indexing, "TAIL_SIZE", 3)
    run_state_machine_as_test(
        lambda: machine(new_location()), settings=settings(max_examples=25, stateful_step_count=25)
    )
