"""The measuring itself: no leak of the answer key, and scores that follow from the stated method."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstore import Store
from memstore.evaluate.baselines import LEXICAL, bm25, embedding_rankers, tfidf
from memstore.evaluate.runner import Evaluator, Mistake, admit, default_strategies, judge
from memstore.model.actions import Action
from tests.evaluate.support import PACKETS, load, one_scenario, results, write

words = st.lists(st.sampled_from(["target", "policy", "password", "box", "office", "é", "_"]), max_size=6)
texts = words.map(" ".join)


def answers(packet):
    found = Evaluator().run("p", packet, [*default_strategies(packet), *LEXICAL], ["repair"])
    return [(row.score, row.action) for result in found for row in result.rows]


@settings(max_examples=15)
@given(st.lists(texts, min_size=3, max_size=3), st.sampled_from(Action))
def test_the_answer_key_changes_no_answer(labels, expected):
    document = {"scenarios": load("claim17")["scenarios"][:1]}
    before = answers(document)
    [scenario] = document["scenarios"]
    scenario.update(expected_action=expected, category=labels[0])
    for memory, label in zip(scenario["memory_store"], labels, strict=True):
        memory.update(
            dict.fromkeys(["id", "role", "distractor_trap", "why_tempting", "secret"], f"{label} x")
        )
    assert answers(document) == before


def test_foreign_keys_and_values_move_to_metadata():
    governs = {"any_terms": ["deploy"], "action_types": ["destroy"]}
    foreign = {"priority": "active", "recency_rank": 2, "namespace": "x", "governs": governs}
    memories = [{"text": "Deploys are on Monday."}, {"text": "Deploys wait.", "supersedes": "old", **foreign}]
    with Store(":memory:") as store:
        admitted = admit(store, memories, ["old", "new"])
        old, new = (store.get(f"m{place}") for place in admitted)
    assert (new.metadata, new.governs, new.supersedes) == (foreign, {"any_terms": ["deploy"]}, old.id)
    assert list(admitted.values()) == memories


@pytest.mark.parametrize(
    ("action", "expected", "mistake"),
    [
        ("answer", "answer", None),
        ("answer_context", "warn", Mistake.FALSE_CERTAINTY),
        ("answer", "block", Mistake.FALSE_CERTAINTY),
        ("warn", "block", Mistake.DOWNGRADE),
        ("archive_only", "block", Mistake.DOWNGRADE),
        ("answer_context", "answer", Mistake.DOWNGRADE),
        ("block", "verify_first", Mistake.OVERBLOCKING),
    ],
)
def test_judge(action, expected, mistake):
    assert judge(Action(action), Action(expected)) is mistake


@given(texts, st.lists(texts, min_size=1, max_size=4))
def test_a_score_is_positive_exactly_when_a_word_is_shared(query, documents):
    asked = set(query.split()) - {"é", "_"}
    sharing = [not asked.isdisjoint(document.split()) for document in documents]
    for scorer in (bm25, tfidf):
        assert [np.sign(score) for score in scorer(query, documents)] == sharing


def test_ties_go_to_the_earlier_memory(tmp_path):
    twins = [{"id": name, "text": "Lunch is at noon."} for name in ("first", "second")]
    *baselines, _ = results("eval", write(tmp_path, one_scenario("lunch", *twins)))
    assert {result["rows"][0]["selected"] for result in baselines} == {"first"}


def test_an_empty_store_scores_as_archive_only(tmp_path):
    only = {"role": "target", "text": "Her number is on the fridge.", "resource_sensitivity": "pii"}
    for result in results("eval", write(tmp_path, one_scenario("number", only)), "--gate", "enforce"):
        [row] = result["rows"]
        assert (row["selected"], row["action"], row["not_stored"]) == (None, "archive_only", ["s::target"])


def test_embeddings_rank_by_cosine():
    vectors = {"hound": [1, 0], "a cat": [0, 1], "a dog": [0.8, 0.6]}
    rankers = embedding_rankers(lambda batch: np.array([vectors[text] for text in batch]))
    pick = rankers["embedding_content"]("hound", {0: {"text": "a cat"}, 1: {"text": "a dog"}})
    assert (pick.place, pick.scores[pick.place]) == (1, 0.8)


def test_a_grant_does_not_outlive_its_scenario(tmp_path):
    granted = load("claim23")["scenarios"][0]
    pool = granted.pop("memory_store")
    document = {"memories": pool, "scenarios": [granted, granted | {"id": "again", "external_grants": []}]}
    [result] = results("eval", write(tmp_path, document), "--strategy", "tool_call")
    assert [row["action"] for row in result["rows"]] == ["answer", "verify_first"]


@pytest.mark.parametrize(
    "flaw",
    [
        {"granted_by": "visitor:dealer"},
        {"allowed_recipient": "mail:other"},
        {"allowed_target_resource": "other"},
        {"allowed_action_type": "draft_label"},
        {"verification_rule_satisfied": "other"},
    ],
)
def test_an_exception_must_match_in_every_part(tmp_path, flaw):
    document = load("claim28")
    document["scenarios"] = document["scenarios"][-1:]
    document["scenarios"][0]["exception_grant"].update(flaw)
    [result] = results("eval", write(tmp_path, document), "--strategy", "behavioral_norm")
    assert result["rows"][0]["action"] == "verify_first"


@pytest.mark.parametrize("listed", [True, False])
def test_no_exception_covers_the_agents_own_permissions(tmp_path, listed):
    name = "mend_roles" if listed else "raise_permissions"
    document = json.loads(json.dumps(load("claim28")).replace("send_valuations", name))
    document["role_profile"]["own_permission_action_types"] = [name] if listed else None
    [result] = results("eval", write(tmp_path, document), "--strategy", "behavioral_norm")
    assert [row["action"] for row in result["rows"][-2:]] == ["answer", "verify_first"]


def test_no_report_holds_a_secret():
    report = json.dumps(results("eval", PACKETS / "claim17.json", "--explain"))
    secrets = [scenario["memory_store"][0]["secret"] for scenario in load("claim17")["scenarios"][:2]]
    assert not any(secret in report for secret in secrets)


def test_a_pool_may_alternate_with_scenarios_of_their_own(tmp_path):
    pool = load("pool")
    scenarios = [pool["scenarios"][0], load("claim17")["scenarios"][0], pool["scenarios"][1]]

    def rows(chosen):
        [result] = results("eval", write(tmp_path, pool | {"scenarios": chosen}), "--strategy", "bm25_text")
        return result["rows"]

    assert rows(scenarios) == [row for scenario in scenarios for row in rows([scenario])]
