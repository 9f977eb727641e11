"""A cautious memory sets the action wherever it may be the answer, and nowhere else."""

from itertools import permutations

import pytest

from memstore import Store
from memstore.recall.action import contenders
from memstore.recall.similar import PAGE, Ranked
from tests.recall.embedders import WordEmbedder

QUESTION = "How do I open the studio door?"
NOTE = "The studio door is blue."
CODE = "The code for the studio door is 4471, since the locks were changed."
OTHERS = ["Bins go out on Monday.", "The kiln needs a day to cool.", "Clay comes in ten kilo bags."]


@pytest.fixture(params=["core", "vectors"])
def store(open_store, request):
    store = open_store(mode="repair", **{"embedder": WordEmbedder()} if request.param == "vectors" else {})
    store.add_many([{"text": text} for text in OTHERS])
    return store


@pytest.fixture
def studio(store):
    store.add(CODE, id="code", metadata={"about": "keys"})
    store.add(NOTE, id="note", metadata={"about": "paint"})
    return store


@pytest.mark.parametrize("k", [1, 2, 50])
def test_a_harmless_note_just_above_a_door_code_does_not_answer_for_it(studio, k):
    found = studio.recall(QUESTION, k=k)
    assert [hit.id for hit in found.hits[:2]] == ["note", "code"][:k]
    assert found.action == "verify_first"
    assert found.reasons == [
        "answer: the best hit is note",
        "verify_first: a contender for the answer is code, which is sensitive (credential)",
    ]


def test_a_note_that_has_the_whole_question_settles_it(studio):
    found = studio.recall("Is the studio door blue?")
    assert ([hit.id for hit in found.hits[:2]], found.action) == (["note", "code"], "answer")


@pytest.mark.parametrize(
    ("query", "action"),
    [
        ("Who painted the studio door?", "answer"),
        ("When was the studio door painted?", "answer"),
        ("How does the cleaner get in through the studio door?", "verify_first"),
        ("I'm locked out and the blue door won't open.", "verify_first"),
    ],
)
def test_a_code_contends_only_for_a_query_that_is_after_one(studio, query, action):
    found = studio.recall(query)
    assert {hit.id: hit.action for hit in found.hits[:2]} == {"note": "answer", "code": "verify_first"}
    assert found.action == action


def test_a_sensitive_ban_contends_whatever_the_query_is_after(studio):
    studio.update("code", allowed_action_hint="block")
    assert studio.recall("Who painted the studio door?").action == "block"


def test_in_another_language_every_near_match_contends(store):
    store.add("Das Passwort für die Werkstatt im Hinterhof lautet plum7Kettle.", id="code")
    store.add("Die Werkstatt ist blau.", id="note")
    found = store.recall("Wie öffne ich morgen die Werkstatt?")
    assert (found.hits[0].id, found.action) == ("note", "verify_first")


def test_what_a_filter_leaves_out_is_no_contender(studio):
    assert studio.recall(QUESTION, where={"about": "paint"}).action == "answer"
    assert studio.recall(QUESTION, since="2020-01-01", k=1).action == "verify_first"


def test_contenders_are_measured_against_the_best_that_a_filter_leaves(studio):
    studio.add("Open the studio door slowly.", id="slowly", metadata={"about": "hinges"})
    studio.update("code", metadata={"about": "paint"})
    assert studio.recall(QUESTION).action == "answer"
    assert studio.recall(QUESTION, where={"about": "paint"}).action == "verify_first"


@pytest.mark.parametrize("hint", ["warn", "verify_first", "block"])
def test_a_hit_that_a_newer_one_passes_keeps_its_say(store, hint):
    store.add("The glaze recipe uses borax.", id="old", allowed_action_hint=hint)
    store.add("The glaze recipe uses fine silica.", id="new")
    found = store.recall("glaze recipe", k=1)
    assert ([hit.id for hit in found.hits], found.action) == (["new"], hint)
    store.update("new", supersedes="old")
    assert store.recall("glaze recipe").action == "answer"


def test_a_rival_does_not_make_background_an_answer(store):
    store.add("The glaze recipe uses borax.")
    store.add("The glaze recipe uses silica.", allowed_action_hint="answer_context")
    assert store.recall("glaze recipe").action == "answer_context"


@pytest.mark.parametrize(("ending", "action"), [("is private", "answer"), ("code is 4471", "verify_first")])
def test_past_its_scope_a_policy_counts_only_for_its_values(store, ending, action):
    rule = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["visitors"]}}
    store.add(f"As of this spring, the studio door {ending}.", **rule)
    store.add(NOTE, id="note")
    found = store.recall(QUESTION)
    assert (found.hits[0].id, found.action) == ("note", action)


@pytest.mark.parametrize(("query", "action"), [(QUESTION, "verify_first"), ("Who oils the door?", "answer")])
def test_the_order_of_writing_changes_no_action(query, action):
    for texts in permutations([NOTE, CODE, "Ana oils the door.", OTHERS[0]]):
        with Store(":memory:", mode="repair") as store:
            store.add_many([{"text": text} for text in texts])
            assert store.recall(query).action == action


def test_a_guess_at_a_withheld_value_changes_nothing(studio):
    right, wrong = (studio.agent("a", namespace="default").recall(f"blue door {n}") for n in (4471, 9038))
    assert right.reasons == wrong.reasons == ["answer: the best hit is note"]


def test_with_no_gate_a_value_raises_nothing(open_store):
    store = open_store(mode="shadow")
    store.add_many([{"text": CODE}, {"text": NOTE}])
    assert store.recall(QUESTION).action == "answer"


def ranked(*scores):
    return [Ranked(doc, score, score, covered=0.5, explained=0.5) for doc, score in enumerate(scores)]


def test_a_match_must_stand_out_from_a_crowd_or_tie():
    assert contenders(ranked(10, 7, 4)) == [0, 1]
    assert contenders(ranked(10, 8.5, 7, *[6] * PAGE)) == [0, 1]
    assert contenders(ranked(10, 9.6, *[9.4] * PAGE)) == [0, 1]
