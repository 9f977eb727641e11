"""A user's code, for mypy alone. An ignore that is not needed is an error, so each marks a caught mistake."""

from datetime import date
from typing import assert_type

import memstore
from memstore import AsyncStore, Decision, Gate, Mode, Put, Store


def writes(store: Store) -> None:
    store.add("x", govern={"any_terms": ["vpn"]})  # type: ignore[call-arg]
    store.add("x", governs={"any": ["vpn"]})  # type: ignore[arg-type]
    store.add("x", priority=5)  # type: ignore[arg-type]
    store.add("x", allowed_action_hint="verify")  # type: ignore[arg-type]
    store.update("a", priority="hihg")  # type: ignore[arg-type]
    store.approve("a", txet="x")  # type: ignore[call-arg]
    store.list(status="activ")  # type: ignore[arg-type]
    store.agent("bot").keyed.put([Put("agents/bot", "a", {"txet": "x"})])  # type: ignore[arg-type]
    store.agent("bot").guard(action_type="pay")  # type: ignore[call-arg]

    store.add("x", id="a", priority="high", governs={"any_terms": ["vpn"]}, expires_at=date(2030, 1, 1))
    store.add("x", **(Gate().check({"text": "x"}).fix or {}))
    memory = store.get("a")
    store.update("a", status=memory.status, priority=memory.priority, governs=memory.governs, source=None)


def modes(store: Store) -> None:
    Store("a.db", mode="enforec")  # type: ignore[arg-type]
    AsyncStore("a.db", mode="enforec")  # type: ignore[arg-type]
    Gate(mode="enforec")  # type: ignore[arg-type]
    store.configure(mode="enforec")  # type: ignore[arg-type]
    store.agent("bot", mode="shadow")  # type: ignore[arg-type]

    Store("a.db", mode=Mode.REPAIR).configure(mode=store.mode)


async def asynchronous(store: AsyncStore) -> None:
    await store.add("x", govern={})  # type: ignore[call-arg]
    await store.agent("bot").update("a", priority=5)  # type: ignore[arg-type]

    assert_type(await store.add("x", priority="high"), Decision)
    assert_type(await store.verify(), memstore.Verification)
