"""The stores that are measured. Each is written once, and then kept in the cache."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.performance import workload
from memstore import Agent, Store

_BATCH = 5000


class Shape(NamedTuple):
    """Namespaces `tenants/0`, `tenants/1` and so on. The first holds the same notes in every shape."""

    namespaces: int
    notes_in_each: int
    policies: int = 0
    # `off` fills a store several times sooner. What is timed in one goes through `gated`.
    mode: str = "repair"

    @property
    def size(self) -> int:
        return self.namespaces * self.notes_in_each

    def __str__(self) -> str:
        return f"{self.size:,}" + (f" in {self.namespaces:,} namespaces" if self.namespaces > 1 else "")


TREE = "tenants"
FIRST = f"{TREE}/0"


def new_store(path: Path) -> Store:
    # With `enforce`, a note that the detectors flag would be refused, which is less work.
    return Store(path, mode="repair")


def gated(store: Store) -> Agent:
    """A handle on the whole tree that detects and withholds, whatever the store's own mode."""
    return store.agent("benchmark", namespace=TREE, mode="repair")


def policy_subject(number: int) -> str:
    return f"project {workload.rare_word(10**7 + number)}"


def _records(shape: Shape) -> Iterator[dict]:
    for tenant in range(shape.namespaces):
        for text in workload.some_notes(shape.notes_in_each, seed=str(tenant)):
            yield {"text": text, "namespace": f"{TREE}/{tenant}"}
    for number, text in enumerate(workload.some_notes(shape.policies, seed="policies")):
        yield {
            "text": text,
            "namespace": FIRST,
            "memory_type": "policy",
            "allowed_action_hint": "verify_first",
            "governs": {"any_terms": [policy_subject(number)]},
        }


def built(shape: Shape, cache: Path) -> Path:
    path = cache / "-".join([*workload.source().split(), *map(str, shape)]) / "store.db"
    done = path.with_name("done")
    if not done.exists():
        print(f"building {shape}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        for leftover in path.parent.glob("store.db*"):
            leftover.unlink()
        records = _records(shape)
        with Store(path, mode=shape.mode) as store:
            while batch := list(islice(records, _BATCH)):
                store.add_many(batch)
        done.touch()
    return path
