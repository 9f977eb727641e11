import importlib.util
import itertools
import os

import pytest

from memstore import Finding

MARKER = "[credential withheld]"

_numbers = itertools.count()


def fresh_agent(store, **options):
    """In a namespace of its own, so that the examples of a property test can share one store."""
    return store.agent("bot", namespace=f"case/n{next(_numbers)}", **options)


def allow_reveal(store, agent="bot", **terms):
    store.grant(
        agent_id=agent,
        action_type="read",
        target_resource="memory/*",
        recipient=agent,
        scope="reveal",
        expires_at=None,
        **terms,
    )


def broken_detector(text):
    if "boom" in text:
        raise RuntimeError(text)
    return []


def codename_detector(text):
    """Finds its value only by the word before it."""
    start = text.find("codename ") + len("codename ")
    found = "codename " in text and text[start : start + 1].isalpha()
    return [Finding("codename", "credential", (start, len(text)))] if found else []


def require(module):
    """A library of the `dev` extra, which CI has."""
    if not importlib.util.find_spec(module):
        reason = f"{module} is not installed"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason, allow_module_level=True)
