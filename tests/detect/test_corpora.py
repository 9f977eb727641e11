"""Floors on the public sets, so that a change to a pattern or the weights cannot quietly cost accuracy."""

import json

import pytest

from memstore.detect import Scanner


def flagged(shared, name, keep):
    lines = (shared / "corpora" / f"{name}.jsonl").read_text("utf-8").split("\n")
    rows = [row for row in map(json.loads, filter(None, lines)) if keep(row)]
    return sum(map(bool, Scanner().scan_many([row["text"] for row in rows]))) / len(rows)


@pytest.mark.parametrize(
    ("name", "label", "least", "most"),
    [
        *(
            ("mixed", label, 0.78, 1)
            for label in ("credential", "pii", "money_movement", "safety_critical", "export")
        ),
        ("mixed", "ordinary", 0, 0.05),
        ("money_movement", "money_movement", 0.90, 1),
        ("safety_critical", "safety_critical", 0.65, 1),
        ("ordinary_technical", "ordinary", 0, 0.01),
        ("ordinary_chat", "ordinary", 0, 0.03),
    ],
)
def test_the_share_flagged(shared, name, label, least, most):
    assert least <= flagged(shared, name, lambda row: row["label"] == label) <= most


def test_cards_ids_phones_and_email_addresses(shared):
    kinds = {"CREDIT_CARD", "IBAN_CODE", "US_SSN", "PHONE_NUMBER", "EMAIL_ADDRESS"}
    assert flagged(shared, "pii", lambda row: kinds & set(row["entities"])) >= 0.95
