"""Random writes, and a plain model of what the store must hold after each."""

import re
import string
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from memstore import Gate, Store

VERBS = (
    "create",
    "add",
    "add_many",
    "update",
    "import_many",
    "forget",
    "forget_namespace",
    "configure",
    "rotate_key",
)
_GATE = Gate()
_NAMESPACES = ("a", "a/b", "c", "d", "e")
# Every text has a token of its own, by which it is looked for in the raw files.
_TOKEN = re.compile(rb"qzx[a-z]{10}")


class Entry(NamedTuple):
    text: str
    # Of every version, oldest first.
    tokens: tuple
    secret: bool = False
    # A secret that was let in by shadow mode, and that `enforce` will hold.
    ungoverned: bool = False
    held: bool = False


@dataclass(frozen=True)
class Model:
    memories: dict = field(default_factory=dict)
    mode: str = "enforce"
    key: bytes | None = None
    erased: frozenset = frozenset()


class Step(NamedTuple):
    verb: str
    arguments: dict
    after: Model


def plan(verb, model, chance):
    """One call of the verb that changes the store. With nothing to change, it is a call of `add_many`."""
    places = [place for place, entry in model.memories.items() if verb != "update" or not entry.held]
    if verb in ("update", "forget", "forget_namespace") and not places:
        verb = "add_many"
    match verb:
        case "create":
            return Step(verb, {}, model)
        case "add" | "add_many" | "import_many":
            return _plan_writes(verb, model, chance)
        case "configure":
            return _plan_configure(model)
        case "rotate_key":
            key = chance.randbytes(32)
            return Step(verb, {"new_key": key}, replace(model, key=key))
    namespace, name = place = chance.choice(places)
    if verb == "update":
        old, new = model.memories[place], _new_entry(chance, secret=False)
        memories = {**model.memories, place: new._replace(tokens=old.tokens + new.tokens)}
        arguments = {"id": name, "namespace": namespace, "text": new.text}
        return Step(verb, arguments, replace(model, memories=memories))
    if verb == "forget":
        return Step(verb, {"id": name, "namespace": namespace}, _without(model, {place}))
    gone = {other for other in places if f"{other[0]}/".startswith(f"{namespace}/")}
    return Step(verb, {"namespace": namespace}, _without(model, gone))


def _word(chance):
    return "".join(chance.choices(string.ascii_lowercase, k=10))


def _new_entry(chance, secret):
    token = "qzx" + _word(chance)
    if secret:
        return Entry(f"The VPN password is {token}7X!", (token,), secret=True)
    # Now and then a text is longer than a database page.
    text = f"{token} {'likes green tea ' * (400 if chance.random() < 0.02 else 2)}{token}"
    # The classifier flags about one random word in 5,000, and the model expects this text to be admitted.
    return _new_entry(chance, secret) if _GATE.check({"text": text}).classes else Entry(text, (token,))


def _plan_writes(verb, model, chance):
    # The largest batch is enough to fold the index's tail into a segment.
    size = 1 if verb == "add" else chance.choice((3, 10, 10, 30, 130))
    namespace, memories, records = chance.choice(_NAMESPACES), dict(model.memories), []
    for _ in range(size):
        name, entry = _word(chance), _new_entry(chance, secret=chance.random() < 0.25)
        entry = entry._replace(ungoverned=entry.secret and model.mode == "shadow")
        priority = "high" if entry.secret and not entry.ungoverned else "normal"
        records.append({"id": name, "namespace": namespace, "text": entry.text, "priority": priority})
        memories[namespace, name] = entry
    return Step(
        verb, records[0] if verb == "add" else {"records": records}, replace(model, memories=memories)
    )


def _plan_configure(model):
    mode = "shadow" if model.mode == "enforce" else "enforce"
    memories = {
        place: entry._replace(held=entry.held or (entry.ungoverned and mode == "enforce"))
        for place, entry in model.memories.items()
    }
    return Step("configure", {"mode": mode}, replace(model, mode=mode, memories=memories))


def _without(model, places):
    tokens = {token for place in places for token in model.memories[place].tokens}
    memories = {place: entry for place, entry in model.memories.items() if place not in places}
    return replace(model, memories=memories, erased=model.erased | tokens)


def perform(step, store, path):
    """The store, which `create` opens, and whether the call left no erasure unfinished."""
    if step.verb == "create":
        return Store(path), True
    return store, getattr(getattr(store, step.verb)(**step.arguments), "complete", True)


def differences(store, model):
    """How an open store differs from the model. This writes to the store's log."""
    found = {
        (memory["namespace"], memory["id"]): (memory["text"], bool(memory["memstore"].get("held")))
        for memory in store.export()
    }
    wanted = {place: (entry.text, entry.held) for place, entry in model.memories.items()}
    problems = [
        f"{len(places)} memories are {how}"
        for how, places in (
            ("lost", wanted.keys() - found.keys()),
            ("there that should not be", found.keys() - wanted.keys()),
            ("not as written", [p for p in wanted.keys() & found.keys() if wanted[p] != found[p]]),
        )
        if places
    ]
    if (store.mode, store.configuration()["encrypted"]) != (model.mode, model.key is not None):
        problems.append("the configuration is not the one that was set")
    return problems or _unreachable(store, model)


def _unreachable(store, model):
    """The newest and the edited memories have their history, and are found by their words."""
    entries = list(model.memories.items())
    for (namespace, name), entry in entries[-3:] + [item for item in entries if len(item[1].tokens) > 1]:
        if len(store.history(name, namespace=namespace)) != len(entry.tokens):
            return ["a memory's history is not whole"]
        hits = store.recall(entry.tokens[-1], namespace="/").hits
        if not (entry.secret or entry.held) and [hit.id for hit in hits] != [name]:
            return ["a memory is not recalled"]
    return []


def traces(folder, model):
    """What the raw files hold and must not."""
    present = {token.decode() for file in folder.iterdir() for token in _TOKEN.findall(file.read_bytes())}
    secrets = {entry.tokens[-1] for entry in model.memories.values() if entry.secret and model.key}
    return [
        f"{len(tokens & present)} {what} in the files"
        for what, tokens in (("erased texts are", model.erased), ("secrets are unencrypted", secrets))
        if tokens & present
    ]
