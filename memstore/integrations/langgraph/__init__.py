"""LangGraph stores: one kept in memstore, and a guard for one that is kept elsewhere."""

from memstore.model.errors import MissingExtra

try:
    import langgraph.store.base  # noqa: F401
except ImportError as error:
    raise MissingExtra.named("langgraph") from error

from memstore.integrations.langgraph.gated import GatedStore
from memstore.integrations.langgraph.guarded import GuardedStore

__all__ = ["GatedStore", "GuardedStore"]
