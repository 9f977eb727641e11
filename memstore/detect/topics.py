"""Words that say what a memory is about without giving away its value."""

import re

_TOPICS = frozenset(
    [
        "password",
        "vpn",
        "wifi",
        "database",
        "router",
        "patient",
        "emergency",
        "contact",
        "diagnosis",
        "allergy",
        "medication",
        "address",
        "phone",
        "lab",
        "staging",
        "office",
        "server",
        "token",
        "key",
        "pin",
        "door",
        "code",
        "card",
        "bank",
        "account",
        "email",
        "ssn",
        "iban",
        "api",
        "admin",
        "login",
    ]
)


def topic_words(text: str) -> list[str]:
    """The distinct lower-case words of the text that are in the topic vocabulary."""
    return [word for word in dict.fromkeys(re.findall(r"\w+", text.lower())) if word in _TOPICS]


def searchable_words(text: str, sensitivity: str) -> list[str]:
    """What may be indexed for a passage that is withheld whole."""
    return topic_words(text)
