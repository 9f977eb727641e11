"""The index, its caches and its shortcuts give what scoring every live memory would give."""

import math
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstore import Store
from memstore.model.namespaces import ROOT, contains
from memstore.recall.analyzer import memory_terms, query_terms
from memstore.recall.ranking import K1, PULL, REACH, B
from memstore.recall.similar import PAGE, newer_first

WORDS = ["otter", "otters", "kiln", "fjord", "maple", "quartz", "the", "배포"]
NAMESPACES = ["a", "a/b", "a/b/c", "a/d", "a/e", "ab"]
START = 4_000_000_000


class Note(NamedTuple):
    namespace: str
    id: str
    text: str
    expires: float = math.inf


def exhaustive(notes, query, namespace, now):
    """Each match's score and share of the query's words, in the order of `notes`, that of writing."""
    live = [note for note in notes if contains(namespace, note.namespace) and now < note.expires]
    counts = {note: Counter(memory_terms(note.text)) for note in live}
    total_length = sum(count.total() for count in counts.values())
    own, covered, weight = dict.fromkeys(live, 0.0), Counter(), 0
    for term in query_terms(query):
        holders = [note for note in live if term in counts[note]]
        idf = math.log(1 + (len(live) - len(holders) + 0.5) / (len(holders) + 0.5))
        weight += idf * bool(holders)
        for note in holders:
            covered[note] += idf
            damping = K1 * (1 - B + B * counts[note].total() * len(live) / total_length)
            own[note] += idf * counts[note][term] * (K1 + 1) / (counts[note][term] + damping)
    scores = {}
    for name in {note.namespace for note in live}:
        row = [note for note in live if note.namespace == name]
        for place, note in enumerate(row):
            if own[note]:
                best = max(own[near] for near in row[max(place - REACH, 0) : place + REACH + 1])
                scores[note] = own[note] + PULL * (best - own[note])
    return {
        (note.namespace, note.id): (scores[note], covered[note] / weight) for note in live if note in scores
    }


def assert_exact(store, notes, question, now):
    """By score and not by position, since the same sum taken in another order can differ in its last bit."""
    query, k, namespace = question
    expected = exhaustive(notes, query, namespace, now)
    with patch("memstore.store.recalling.newer_first", wraps=newer_first) as reordering:
        hits = store.recall(query, k, namespace=namespace).hits
    ranked, records, read = reordering.call_args.args
    found = {(r.namespace, r.id): hit for r, hit in zip(records, ranked, strict=True)}
    best = sorted((score for score, _ in expected.values()), reverse=True)[: math.ceil(k / PAGE) * PAGE]
    assert [hit.score for hit in ranked] == pytest.approx(best, rel=1e-12)
    for key, hit in found.items():
        assert (hit.score, hit.covered) == pytest.approx(expected[key], rel=1e-12)
    age = {key: position for position, key in enumerate(expected)}
    assert list(found) == sorted(found, key=lambda key: (-found[key].score, -age[key]))
    shown = [(records[at].id, score) for at, score in newer_first(ranked, records, read)]
    assert [(hit.id, hit.score) for hit in hits] == shown[:k]


def as_record(note):
    expires_at = None if note.expires == math.inf else datetime.fromtimestamp(note.expires, UTC)
    return {"namespace": note.namespace, "id": note.id, "text": note.text, "expires_at": expires_at}


texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map(" ".join)
drafts = st.tuples(st.sampled_from(NAMESPACES), texts, st.sampled_from([math.inf] * 3 + [1, 2, 3]))
anywhere = st.integers(0, 1000)
changes = st.one_of(
    st.tuples(st.just("add"), st.lists(drafts, min_size=1, max_size=3)),
    st.tuples(st.just("add"), st.lists(drafts, min_size=10, max_size=25)),
    st.tuples(st.just("update"), anywhere, texts),
    st.tuples(st.just("archive"), anywhere),
    st.tuples(st.just("forget"), anywhere),
    st.tuples(st.just("set_clock"), st.integers(0, 3)),
)
questions = st.tuples(texts, st.sampled_from([1, 2, 3, 7, 100]), st.sampled_from([ROOT, "a", "a/b", "ab"]))


class Model:
    """Makes each change in a store and in a plain list."""

    def __init__(self, store):
        self.store, self.notes, self.now, self.written = store, [], START, 0

    def add(self, batch):
        for namespace, text, lifetime in batch:
            self.written += 1
            self.notes.append(Note(namespace, f"n{self.written}", text, START + lifetime))
        decisions = self.store.add_many(map(as_record, self.notes[-len(batch) :]))
        assert {decision.outcome for decision in decisions} == {"admitted"}

    def update(self, index, text):
        if self.notes and self.notes[index % len(self.notes)].text != text:
            note = self.notes.pop(index % len(self.notes))
            self.store.update(note.id, namespace=note.namespace, text=text)
            self.notes.append(note._replace(text=text))

    def archive(self, index):
        if self.notes:
            note = self.notes.pop(index % len(self.notes))
            self.store.update(note.id, namespace=note.namespace, status="archived")

    def forget(self, index):
        if self.notes:
            note = self.notes.pop(index % len(self.notes))
            self.store.forget(note.id, namespace=note.namespace)

    def set_clock(self, seconds):
        self.now = START + seconds


# So small that a few dozen memories cross every boundary.
TINY = {
    "memstore.recall.ranking.MOST_KEPT_POSTINGS": 10,
    "memstore.recall.ranking._FEW_POSTINGS": 5,
    "memstore.store.indexing.TAIL_SIZE": 3,
    "memstore.recall.index.MAX_DOCS": 8,
    "memstore.recall.index.SMALL_PARTITION": 5,
    "memstore.recall.index.MOST_SMALL_PARTITIONS": 2,
}


@given(steps=st.lists(st.tuples(changes, st.lists(questions, max_size=3)), min_size=4, max_size=20))
def test_the_top_k_is_that_of_exhaustive_scoring_after_any_history(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("exact") / "store.db"
    with ExitStack() as stack:
        for name, value in TINY.items():
            stack.enter_context(patch(name, value))
        model = Model(stack.enter_context(Store(path, mode="off")))
        reader = stack.enter_context(Store(path))
        clock = SimpleNamespace(time=lambda: model.now, monotonic=time.monotonic)
        stack.enter_context(patch("memstore.store.engine.time", clock))
        for (verb, *arguments), asked in steps:
            getattr(model, verb)(*arguments)
            for question in asked:
                assert_exact(reader, model.notes, question, model.now)
        with Store(path) as cold:
            for store in (cold, model.store):
                assert_exact(store, model.notes, (" ".join(WORDS), 1000, ROOT), model.now)
            assert cold.verify().problems == []


def varied_text(number):
    return " ".join(word for bit, word in enumerate(WORDS) if number * 37 >> bit & 1) + f" w{number % 97}"


def test_it_is_exact_at_the_real_sizes_of_segments_and_shelves(open_store):
    model = Model(open_store(mode="off"))
    model.add([("big", varied_text(n), math.inf) for n in range(4200)])
    model.add([(f"users/{n % 900}", varied_text(n), math.inf) for n in range(4500)])
    for step in range(20):
        model.add([(f"users/{step}", varied_text(step), math.inf)])
        model.store.recall("kiln", namespace=ROOT)
    model.forget(4095)
    model.update(4300, "kiln w5")

    for question in [("kiln w5", 10, ROOT), ("otter fjord w9", 50, "users"), ("maple w21", 5, "big")]:
        assert_exact(model.store, model.notes, question, model.now)


WRITER = """
import sys
from memstore import Store

with Store(sys.argv[1]) as store:
    for line in sys.stdin:
        id, *words = line.split()
        store.add(" ".join(words), id=id, namespace="a") if words else store.forget(id, namespace="a")
        print(flush=True)
"""


def test_the_next_recall_sees_what_another_process_wrote(open_store, location):
    store, notes = open_store(mode="off"), []
    command = [sys.executable, "-c", WRITER, str(location)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as writer:
        for number in range(170):  # past the folding of a tail into a segment
            if number % 10 == 9:
                line = notes.pop(number // 3).id
            else:
                notes.append(Note("a", f"n{number}", varied_text(number)))
                line = f"n{number} {notes[-1].text}"
            print(line, file=writer.stdin, flush=True)
            assert writer.stdout.readline() == "\n"
            question = (f"kiln w{number % 97}", 5, "a")
            assert_exact(store, notes, question, START)
