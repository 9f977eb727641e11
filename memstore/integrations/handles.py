"""The check that every integration makes of the handle that it is given."""

from memstore.errors import InvalidInput
from memstore.store.agent import Agent


def require_agent(handle: object) -> Agent:
    """A `Store` has the same verbs, and would give a model the host's reach."""
    agent = getattr(handle, "sync", handle)  # an `AsyncAgent` keeps its plain handle there
    if not isinstance(agent, Agent):
        raise InvalidInput(f"this needs an agent handle from `Store.agent`, not {type(handle).__name__}")
    return agent
