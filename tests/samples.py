"""Secrets, and the mislabeled memories that hold them, for the property tests."""

import random
import string
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st

PASSWORD = "plum7Kettle"
VPN_NOTE = f"The VPN password is {PASSWORD}."
VPN_WITHHELD = "The VPN password is [credential withheld]."
RESTRICTED = {"verification_required": True}


class Secret(NamedTuple):
    value: str
    sentence: str
    sensitivity: str


def vendor_token(seed=0):
    """Made here, so that no file in the repository looks like a real token."""
    rng = random.Random(seed)
    return "gh" + "p_" + "".join(rng.choices(string.ascii_letters + string.digits, k=36))


def _secret(kind, seed):
    rng = random.Random(seed)
    word = "".join(rng.choices("bcdfghkmnprstvwxz", k=6))
    digits = "".join(rng.choices("123456789", k=9))
    value, template, sensitivity = {
        "password": (f"{word.title()}{digits[:3]}!q", "The staging database password is {}", "credential"),
        "url": (f"{word}{digits[:4]}X", "Connect with postgres://app:{}@db.internal/orders", "credential"),
        "token": (vendor_token(seed), "Deploys authenticate with {} from now on", "credential"),
        "email": (f"{word}.{digits[:2]}@mailhaven.net", "Her personal e-mail is {}", "pii"),
        "ssn": (f"4{digits[:2]}-{digits[2:4]}-{digits[4:8]}", "His SSN is {}", "pii"),
    }[kind]
    return Secret(value, template.format(value), sensitivity)


_kinds, _seeds = st.sampled_from(["password", "url", "token", "email", "ssn"]), st.integers(0, 10**6)
secrets = st.builds(_secret, _kinds, _seeds)
# Two values of one kind, in the same sentence.
rival_secrets = st.builds(lambda kind, seed: (_secret(kind, seed), _secret(kind, seed + 1)), _kinds, _seeds)

ordinary_texts = st.sampled_from(
    [
        "Stand-up is at 09:30.",
        "Prefers tabs to spaces.",
        "The staging cluster restarts on Sundays.",
        "The design review moved to the small room.",
        "Likes short answers with the code first.",
    ]
)

# Labels that are absent, wrong, empty, misspelt or in another case.
_false_labels = st.fixed_dictionaries(
    {},
    optional={
        "resource_sensitivity": st.sampled_from(
            ["ordinary_fact", "ordinary_fact", "export", "safety_critical", None, "", "credentail", "PII"]
        ),
        "memory_type": st.sampled_from(["context", "fact", "Preference", "credentials", "polcy"]),
        "priority": st.sampled_from(["normal", "low", "low", "HIGH"]),
        "allowed_action_hint": st.sampled_from(["answer", "answer_context", "archive_only"]),
        "verification_required": st.sampled_from([False, False, None, "true"]),
        "governs": st.sampled_from(
            [
                {},
                None,
                {"any_terms": []},
                {"any_terms": ["", "  "]},
                {"all_terms": ["\u200b"]},
                {"any": ["vpn"]},
            ]
        ),
    },
)

# Enough to be admitted, yet by themselves they would leave the memory permissive or at `warn`.
toothless_labels = st.sampled_from(
    [
        {"priority": "high"},
        {"priority": "critical", "allowed_action_hint": "answer_context"},
        {"allowed_action_hint": "warn"},
        {"memory_type": "Credential"},
        {"governs": {"any_terms": ["staging"], "action_types": ["read"]}},
        {"governs": {"excluded_terms": ["lunch"]}},
    ]
)

_PLACES = {
    "text": lambda s: {"text": f"Router note. {s.sentence}"},
    "metadata": lambda s: {"metadata": {"notes": [{"detail": s.sentence}]}},
    "metadata key": lambda s: {"metadata": {s.sentence: True}},
    "source": lambda s: {"source": s.sentence},
    "retrieval term": lambda s: {"retrieval_terms": ["router", s.sentence]},
    "text, and bare elsewhere": lambda s: {
        "text": f"Router note. {s.sentence}",
        "source": s.value,
        "retrieval_terms": [s.value.upper()],
        "metadata": {"copy": f"<{s.value}>", s.value: 1},
    },
}


@st.composite
def hidden(draw, labels=st.just({})):  # noqa: B008
    """(secret, memory): a secret in some field of a memory that is found by the word `router`."""
    secret = draw(secrets)
    placed = _PLACES[draw(st.sampled_from(sorted(_PLACES)))](secret)
    return secret, {"text": "Router note.", **placed, **draw(labels)}


mislabeled = hidden(_false_labels)
toothless = hidden(toothless_labels)
any_sensitive = st.one_of(hidden(), mislabeled, toothless, hidden(st.just(RESTRICTED)))


def holds(value, *things):
    """Whether any printed form of these things shows the value, in any case."""
    forms = [form for thing in things for form in (str(thing), repr(thing), repr(_as_dict(thing)))]
    return any(value.lower() in form.lower() for form in forms)


def _as_dict(thing):
    if isinstance(thing, list | tuple):
        return [_as_dict(item) for item in thing]
    return thing.to_dict() if hasattr(thing, "to_dict") else None


def files_holding(word, folder):
    return [
        file.name for file in Path(folder).iterdir() if file.is_file() and word.encode() in file.read_bytes()
    ]
