"""Two implementations of LangGraph's `BaseStore`, so that a graph's long-term memory meets the gate.

`GatedStore` keeps the items in memstore. `GuardedStore` stands in front of a store that you already have.
"""

from memstore.model.errors import MissingExtra

try:
    import langgraph.store.base  # noqa: F401
except ImportError as error:
    raise MissingExtra.named("langgraph") from error

from memstore.integrations.langgraph.gated import GatedStore
from memstore.integrations.langgraph.guarded import GuardedStore

__all__ = ["GatedStore", "GuardedStore"]
