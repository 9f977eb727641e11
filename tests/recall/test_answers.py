"""Whether recall found an answer, and which answer it puts first: an update, or a preference."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memstore import Finding, Store
from memstore.recall.confidence import UNSURE
from memstore.recall.wording import picked, shows
from tests.recall.embedders import WordEmbedder

NOTES = {
    "home": "Ana lives in York.",
    "cello": "Ana plays the cello on Sundays.",
    "bins": "The bins are collected on Monday.",
    "ticket": "Ticket 8841 is about a late delivery.",
    "gate": "The north gate is locked at 9.",
    "boiler": "The boiler was serviced in October.",
    "car": "The family car is a blue Ford Focus.",
}


@pytest.fixture
def with_model(sentence_model):
    with filled(semantic=True) as store:
        yield store


@pytest.fixture(params=["words", "own embedder", "model"])
def store(request):
    if request.param == "model":
        yield request.getfixturevalue("with_model")
        return
    with filled(embedder=WordEmbedder() if request.param == "own embedder" else None) as store:
        yield store


def filled(**options):
    store = Store(":memory:", mode="repair", **options)
    store.add_many({"id": name, "text": text} for name, text in NOTES.items())
    return store


def ids(store, query, k=5):
    return [hit.id for hit in store.recall(query, k).hits]


@pytest.mark.parametrize("query", ["Where does Ana live?", "when are the bins collected", "ticket 8841"])
def test_a_question_that_a_note_answers_is_confident(store, query):
    found = store.recall(query)
    assert (found.confident, found.to_dict()["confident"], UNSURE in found.to_prompt()) == (True, True, False)


@pytest.mark.parametrize("query", ["Where does Boris live?", "Boris's cello", "What is ticket 7733 about?"])
def test_a_question_about_somebody_else_gets_its_hits_and_a_doubt(store, query):
    found = store.recall(query)
    assert found.hits
    assert (found.confident, UNSURE in found.to_prompt()) == (False, True)


def test_no_hit_is_no_confidence(store):
    assert not store.recall("zxqv").confident
    assert not store.recall("Where does Ana live?", where={"absent": 1}).confident


def test_confidence_is_the_same_for_any_k(store):
    store.add_many({"text": f"Ana visited town number {number}."} for number in range(25))
    for query in ("Which town did Ana visit?", "Which town did Boris visit?", "How tall is Ana?"):
        assert len({store.recall(query, k).confident for k in (1, 3, 10, 30)}) == 1


def test_doubt_lowers_no_action(store):
    store.add("No.", memory_type="policy", allowed_action_hint="block", governs={"any_terms": ["live"]})
    store.add("The kiln door jams.", allowed_action_hint="warn")
    found = [store.recall(query) for query in ("Where does Boris live?", "Does Boris's kiln door jam?")]
    assert [(one.confident, one.action) for one in found] == [(False, "block"), (False, "warn")]


def test_confidence_is_about_an_untrusted_hit_that_is_shown_first(store):
    run = store.agent("bot", namespace="default").start_run()
    run.saw("email:1")
    run.add("Boris lives in Hull.", id="hull")
    query = "Where does Boris live?"
    assert (ids(store, query)[0], store.recall(query).confident) == ("hull", True)
    assert not store.recall(query, trusted_only=True).confident


@pytest.mark.parametrize("store", ["words", "model"], indirect=True)
def test_an_update_in_other_words_is_first_and_names_the_stale_note(store):
    decision = store.add("Ana moved to Leeds.", id="leeds")
    assert ids(store, "Where does Ana live?", 2) == ["leeds", "home"]
    assert "home" in decision.similar
    assert store.get("home").status == "active"


def test_an_update_is_found_through_the_note_that_it_replaces(with_model):
    with_model.add("Errors are reported to Rollbar.", id="old")
    with_model.add("Dropped Rollbar for Sentry.", id="new")
    assert ids(with_model, "Where do errors get reported?", 2) == ["new", "old"]


@pytest.mark.parametrize(
    ("later", "query", "answer"),
    [
        ("Boris moved to Leeds.", "Where does Ana live?", "home"),
        ("Boris now lives in Leeds.", "Where does Ana live?", "home"),
        ("The south gate is locked at 10.", "When is the north gate locked?", "gate"),
        ("Ticket 8842 is now about a late refund.", "What is ticket 8841 about?", "ticket"),
    ],
)
def test_a_newer_note_about_something_else_stays_behind(store, later, query, answer):
    store.add(later)
    assert ids(store, query)[0] == answer


def test_a_preference_beats_the_chance_words_of_a_request(with_model):
    with_model.add("I don't eat meat or fish.", id="diet")
    with_model.add_many(
        {"text": text}
        for text in (
            "The main road is shut on Friday.",
            "Boris took a course in welding.",
            "The party conference is in Leeds.",
            "The main hall has a new floor.",
            "The golf course floods in spring.",
        )
    )
    assert "diet" in ids(with_model, "Suggest a main course for a dinner party.", 2)


@pytest.mark.parametrize(
    ("query", "is_request"),
    [
        ("Can you recommend a hotel?", True),
        ("What should I cook tonight?", True),
        ("Book me a table.", True),
        ("What did Ana recommend?", False),
        ("Order 4471 status", False),
        ("Who has the best time?", False),
    ],
)
def test_a_look_up_is_no_request(query, is_request):
    assert shows("request", query) == is_request


def test_a_date_or_the_start_of_a_sentence_is_no_name():
    assert picked("name", "Tell me. Did Ana close ticket 8841 on Monday, in May 2023?") == "Ana 8841"


# What a hidden passage could say, if the ranking were to read it: a change, a preference, a name, a value.
SECRETS = [
    "now moved to Leeds",
    "I prefer and love fish",
    "Boris 8841",
    "she lives there",
    "zinc",
    "quartz " * 90,
]
OPEN = [
    *NOTES.values(),
    "Ana is in town.",
    "Ana has dinner at six.",
    "Ana moved to Hull.",
    "Fish for dinner.",
]
QUERIES = [
    "Where does Ana live?",
    "Where does Boris live?",
    "What is ticket 8841 about?",
    "What should I cook for Ana's dinner, and for her old school friends?",
]
notes = st.lists(
    st.tuples(st.sampled_from(OPEN), st.booleans()), min_size=2, max_size=8, unique_by=lambda n: n[0]
)
secrets = st.sampled_from(SECRETS)


def bracketed(text):
    start, end = text.find("<"), text.rfind(">") + 1
    return [Finding("bracketed", "pii", (start, end), kinds=("private",))] if 0 <= start < end else []


def observed(handle):
    """All that a reader learns from the ranking, by asking and by writing."""
    found = [handle.recall(query, 10) for query in QUERIES]
    assert any(one.hits for one in found)
    asked = [(one.confident, [(hit.id, hit.text, hit.score) for hit in one.hits]) for one in found]
    return asked, handle.add("Ana moved to Bath.", id="last").similar


@settings(max_examples=15)
@given(notes=notes, one=secrets, other=secrets, vectors=st.booleans())
@example(notes=[(OPEN[0], True), ("Ana is in town.", True)], one=SECRETS[0], other="zinc", vectors=False)
@example(notes=[("Fish for dinner.", False), (OPEN[1], True)], one=SECRETS[1], other="zinc", vectors=True)
def test_a_withheld_value_moves_no_order_confidence_or_hint(notes, one, other, vectors):
    def given_secret(secret):
        embedder = WordEmbedder() if vectors else None
        with Store(":memory:", mode="repair", embedder=embedder, detectors=[bracketed]) as store:
            store.add("Ana has a dinner ticket.", id="first")
            for at, (text, is_hidden) in enumerate(notes):
                store.add(f"{text} <{secret}>" if is_hidden else text, id=f"n{at}")
            return observed(store.agent("aide", namespace="default", clearance=["pii:contact"]))

    assert given_secret(one) == given_secret(other)


@settings(max_examples=15)
@given(
    notes=notes,
    theirs=st.lists(st.sampled_from([*OPEN, *SECRETS, "Boris lives in Hull."])),
    vectors=st.booleans(),
)
def test_another_namespace_moves_no_order_confidence_or_hint(notes, theirs, vectors):
    def beside(others):
        with Store(":memory:", mode="off", embedder=WordEmbedder() if vectors else None) as store:
            mine, stranger = (store.agent(name, namespace=f"users/{name}") for name in ("ana", "anabel"))
            mine.add("Ana has a dinner ticket.", id="first")
            for at, (text, _) in enumerate(notes):
                mine.add(text, id=f"n{at}")
                stranger.add_many({"text": other} for other in others[at :: len(notes)])
            return observed(mine)

    assert beside(theirs) == beside([])


@pytest.mark.parametrize("namespaces", ["ab", "ba"])
def test_an_update_is_later_by_time_and_not_by_the_name_of_its_namespace(with_model, namespaces):
    old, new = (f"default/{name}" for name in namespaces)
    with_model.add("Errors are reported to Rollbar.", id="old", namespace=old)
    with_model.add("Dropped Rollbar for Sentry.", id="new", namespace=new)
    assert ids(with_model, "Where do errors get reported?", 2) == ["new", "old"]
