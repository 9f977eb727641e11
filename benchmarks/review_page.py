"""How the CPU time of each screen of the review page grows from 100 memories to 100,000.

    python -m benchmarks.review_page [--cache FOLDER]

One memory in twenty is held, and one in twenty was written by a run that had read an e-mail. The two stores
are asked in turn, so that a busy machine slows both alike: once as they stand, and once right after an
agent's write. Exits 1 if one of `SCREENS` takes over three times as long.
"""

import argparse
import html
import re
import secrets
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count, islice
from pathlib import Path

from starlette.testclient import TestClient

from benchmarks.performance.workload import notes, rare_word
from memstore import ApprovalRequired, Store
from memstore.web import create_app

# (memories, tenants)
FEW, MANY = (100, 5), (100_000, 200)
ROUNDS, WORST_RATIO = 40, 3.0
TENANT, ORIGIN = "tenants/t1", "http://localhost"
SENSITIVE = (
    "The password of the {word} portal is Otter-{number}-Brick.",
    "The buyer at {word} wants invoices sent to buyer{number}@{word}.net.",
    "Wire {number} dollars to the new supplier account of {word} on Thursday.",
)


def build(path: Path, memories: int, tenants: int) -> None:
    """One in twenty is held: a note that the gate would hold by mistake is repaired instead."""
    texts, held = notes("review"), memories // 20
    with Store(path, mode="quarantine") as store:
        for tenant in range(tenants):
            namespace = f"tenants/t{tenant}"
            bot, wanted = (
                store.agent("support", namespace=namespace, mode="repair"),
                (memories - held) // tenants,
            )
            for number in range(max(wanted // 100, 1)):
                run = bot.start_run()
                run.saw(f"email:{tenant}/{number}")
                run.add_many([{"text": next(texts)} for _ in range(min(wanted // 19, 5))])
            while missing := wanted - len(bot):
                bot.add_many([{"text": next(texts)} for _ in range(missing)])
        crm, numbers = store.agent("crm", namespace="tenants"), count()
        while missing := held - store.waiting()["held"]["total"]:
            notes_to_hold = (
                (SENSITIVE[n % 3].format(word=rare_word(n), number=100 + n), f"tenants/t{n % tenants}")
                for n in islice(numbers, missing)
            )
            crm.add_many([{"text": text, "namespace": namespace} for text, namespace in notes_to_hold])


class Desk:
    """A copy of a built store with a few grants and waiting calls, and a reviewer signed in to it."""

    def __init__(self, built: Path, stack: ExitStack) -> None:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.store = store = stack.enter_context(Store(shutil.copy(built, folder)))
        self.bot, self.texts = store.agent("support", namespace=TENANT, mode="repair"), notes("later")
        self.written = None
        terms = {"action_type": "refund", "recipient": "customer", "scope": "support"}
        refund = self.bot.guard(target_resource="orders/{order}", **terms)(lambda order: None)
        for number in range(3):
            store.grant(agent_id="support", target_resource=f"gifts/{number}", expires_at=None, **terms)
            with suppress(ApprovalRequired):
                refund(number)
        token = secrets.token_hex(24)
        client = TestClient(create_app(store, {"on-call": token}), ORIGIN, headers={"origin": ORIGIN})
        self.client = stack.enter_context(client)
        self.token = re.search(r'name="csrf_token" value="(.+?)"', self.post("/sign-in", token=token))[1]
        self.memory = html.unescape(re.search(r'href="(/memory\?.+?)"', self.get("/memories"))[1])
        self.edited = f"/memory?namespace={TENANT}&id=edited"
        store.add("The shop opens at nine.", id="edited", namespace=TENANT)
        store.update("edited", namespace=TENANT, text="The shop opens at ten.")
        self.ticket = store.held(oldest_first=True, limit=1)[0].ticket

    def get(self, url: str) -> str:
        return self.client.get(url).raise_for_status().text

    def post(self, url: str, **fields: str) -> str:
        data = {"csrf_token": getattr(self, "token", ""), **fields}
        return self.client.post(url, data=data).raise_for_status().text

    def write(self) -> None:
        """The last note goes again, so that the small store stays small."""
        if self.written:
            self.bot.forget(self.written)
        self.written = self.bot.add_many([{"text": next(self.texts)}])[0].id


QUESTIONS = ("what did she paint last summer?", "how do I run the tests", "plans for the weekend trip")
SCREENS: dict[str, Callable[[Desk, str], str]] = {
    "Memories": lambda desk, _: desk.get("/memories"),
    "Memories of one tenant": lambda desk, _: desk.get(f"/memories?namespace={TENANT}"),
    "One memory": lambda desk, _: desk.get(desk.memory),
    "Recall": lambda desk, words: desk.post(
        "/recall", back="/recall", agent="support", namespace=TENANT, words=words
    ),
    "Origins": lambda desk, _: desk.get("/origins"),
    "Grants": lambda desk, _: desk.get("/grants"),
    "Log": lambda desk, _: desk.get("/log"),
    "Log of one reviewer": lambda desk, _: desk.get("/log?by=on-call"),
    "Erase, before confirming": lambda desk, _: desk.get(f"/erase?namespace={TENANT}"),
}
# These read the whole queue, or look for a few rows among all the ids or the log. They are reported, and not
# held to the ratio.
SCANS: dict[str, Callable[[Desk, str], str]] = {
    "Queue": lambda desk, _: desk.get("/"),
    "Queue, memories of one class": lambda desk, _: desk.get("/?kind=memories&class=pii"),
    "Queue of one tenant": lambda desk, _: desk.get(f"/?namespace={TENANT}"),
    "Queue, showing a value": lambda desk, _: desk.post("/queue/show", show=desk.ticket),
    "Memories, searching all": lambda desk, words: desk.post("/memories", words=words),
    "One origin, with the preview of its undo": lambda desk, _: desk.get("/origin?origin=email:1/0"),
    "One memory with its history": lambda desk, _: desk.get(desk.edited),
    "Overview": lambda desk, _: desk.get("/overview"),
    "Memories of a writer who has none": lambda desk, _: desk.get("/memories?writer=nobody"),
    "Memories of a rare class": lambda desk, _: desk.get("/memories?class=export"),
    "Log of one memory": lambda desk, _: desk.get(desk.memory.replace("/memory", "/log")),
}


def medians(
    desks: list[Desk], screen: Callable[[Desk, str], str], *, writing: bool, rounds: int
) -> list[float]:
    times: list[list[float]] = [[] for _ in desks]
    for round_ in range(rounds):
        for desk, taken in zip(desks, times, strict=True):
            if writing:
                desk.write()
            start = time.process_time()
            screen(desk, QUESTIONS[round_ % len(QUESTIONS)])
            taken.append(1000 * (time.process_time() - start))
    return list(map(statistics.median, times))


def approve_many(desk: Desk) -> float:
    """Seconds of CPU time, from the confirmation to the next screen."""
    held = desk.store.queue(kind="memories", sensitivity="pii")
    desk.store.answer_many("reject", [one.ticket for one in held[1000:]])
    offer = re.search(r'name="offer" value="(.+?)"', desk.get("/?kind=memories&class=pii"))[1]
    start = time.process_time()
    if "Approved 1,000 items" not in desk.post(
        "/queue/decide", answer="approve", offer=offer, confirmed="on"
    ):
        sys.exit("they were not all approved")
    return time.process_time() - start


def main(cache: Path) -> int:
    worst = 0.0
    with ExitStack() as stack:
        desks = []
        for memories, tenants in (FEW, MANY):
            if not (built := cache / f"review-{memories}.db").exists():
                with tempfile.TemporaryDirectory(dir=cache) as folder:
                    build(partial := Path(folder, "store.db"), memories, tenants)
                    partial.rename(built)
            desks.append(Desk(built, stack))
        print("| Screen | 100, ms | 100,000, ms | Ratio | Ratio after a write | First visit, ms |")
        print("| --- | --- | --- | --- | --- | --- |")
        for name, screen in (SCREENS | SCANS).items():
            rounds = ROUNDS if name in SCREENS else 15
            _, first = medians(desks, screen, writing=False, rounds=1)
            few, many = medians(desks, screen, writing=False, rounds=rounds)
            few_after, many_after = medians(desks, screen, writing=True, rounds=rounds)
            ratios = many / few, many_after / few_after
            worst = max(worst, *ratios) if name in SCREENS else worst
            print(
                f"| {name} | {few:.1f} | {many:.1f} | {ratios[0]:.1f} | {ratios[1]:.1f} | {first:.0f} |",
                flush=True,
            )
        print(f"Approving 1,000 that match: {approve_many(desks[-1]):.1f} s")
    return int(worst > WORST_RATIO)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keep the built stores here for the next run")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := parser.parse_args().cache or Path(scratch)).mkdir(parents=True, exist_ok=True)
        sys.exit(main(folder))
