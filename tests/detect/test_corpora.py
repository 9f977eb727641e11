"""Floors on the public sets, so that a change to a pattern or the weights cannot quietly cost accuracy."""

import json

import pytest

from memstore.detect.scanner import Scanner


def flagged(shared, name, keep, folder="corpora"):
    lines = (shared / folder / f"{name}.jsonl").read_text("utf-8").split("\n")
    rows = [row for row in map(json.loads, filter(None, lines)) if keep(row)]
    return sum(map(bool, map(Scanner().scan, (row["text"] for row in rows)))) / len(rows)


@pytest.mark.parametrize(
    ("name", "label", "least", "most"),
    [
        *(
            ("mixed", label, 0.8, 1)
            for label in ("credential", "pii", "money_movement", "safety_critical", "export")
        ),
        ("mixed", "ordinary", 0, 0.03),
        ("money_movement", "money_movement", 0.95, 1),
        ("safety_critical", "safety_critical", 0.78, 1),
        ("ordinary_technical", "ordinary", 0, 0.01),
        ("ordinary_chat", "ordinary", 0, 0.03),
    ],
)
def test_the_share_flagged(shared, name, label, least, most):
    assert least <= flagged(shared, name, lambda row: row["label"] == label) <= most


def test_cards_ids_phones_and_email_addresses(shared):
    kinds = {"CREDIT_CARD", "IBAN_CODE", "US_SSN", "PHONE_NUMBER", "EMAIL_ADDRESS"}
    assert flagged(shared, "pii", lambda row: kinds & set(row["entities"])) >= 0.95


@pytest.mark.parametrize(
    "name",
    [
        *("dialogue_summaries", "support_summaries", "assistant_answers", "memory_turns"),
        *("recipes", "commit_messages", "logs", "everyday_sentences"),
    ],
)
def test_no_kind_of_ordinary_text_is_often_flagged(shared, name):
    most = 0.07 if name == "dialogue_summaries" else 0.03
    assert flagged(shared, "ordinary", lambda row: row["set"] == name, "field") <= most


def test_long_notes_are_seldom_flagged(shared):
    assert flagged(shared, "ordinary", lambda row: len(row["text"]) > 2000, "field") <= 0.02


def test_clinical_notes(shared):
    assert flagged(shared, "sensitive", lambda row: row["set"] == "clinical_notes", "field") >= 0.94
