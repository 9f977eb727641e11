import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memstore import AdmissionRefused, Agent, AsyncAgent, AsyncStore, Store, VersionConflict
from tests.samples import VPN_NOTE


@pytest.mark.parametrize(("plain", "asynchronous"), [(Store, AsyncStore), (Agent, AsyncAgent)])
def test_every_verb_has_its_async_form(plain, asynchronous):
    verbs = [name for name, _ in inspect.getmembers(plain, inspect.isfunction) if not name.startswith("_")]
    blocking = {name for name in verbs if not inspect.iscoroutinefunction(getattr(asynchronous, name))}
    assert blocking <= {"agent", "attributed", "guard", "export", "start_run", "within"}


def test_the_verbs_work_concurrently(location):
    async def main():
        async with await AsyncStore.open(location) as store:
            bot = store.agent("bot")
            await asyncio.gather(*(bot.add(f"note {n}") for n in range(20)))
            with pytest.raises(AdmissionRefused):
                await bot.add(VPN_NOTE)
            exported = [record async for record in store.export()]
            return await store.count(), len(exported), (await bot.recall("note 7")).hits[0].text

    assert asyncio.run(main()) == (20, 20, "note 7")


def test_the_event_loop_runs_while_a_write_waits(location):
    released = threading.Event()

    def waits_for_the_loop(text):
        assert released.wait(20)
        return []

    async def main():
        async with AsyncStore(location, detectors=[waits_for_the_loop]) as store:
            write = asyncio.create_task(store.add("note"))
            await asyncio.sleep(0.05)
            released.set()
            return await write

    assert asyncio.run(main()).outcome == "admitted"


def test_threads_that_retry_on_a_conflict_lose_no_update(store):
    store.add("counter", id="a", metadata={"count": 0})

    def increment(_):
        while True:
            memory = store.get("a")
            try:
                return store.update(
                    "a", metadata={"count": memory.metadata["count"] + 1}, expected_version=memory.version
                )
            except VersionConflict:
                continue

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(40)))
    assert store.get("a").metadata == {"count": 40}
