"""The modules that load detectors or pydantic, imported on first use. A reader needs none of them."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from memstore.forks import no_fork

__all__ = [
    "approvals",
    "calls",
    "changes",
    "forgetting",
    "grants",
    "guard",
    "importing",
    "issuers",
    "pipeline",
    "rescan",
    "retention",
    "review",
    "verify",
]


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._name = f"memstore.store.{module}"
        self._module: ModuleType | None = None

    def __getattr__(self, name: str) -> Any:
        if self._module is None:
            with no_fork:
                self._module = import_module(self._name)
        return getattr(self._module, name)


if TYPE_CHECKING:
    from memstore.store import (
        approvals,
        calls,
        changes,
        forgetting,
        grants,
        guard,
        importing,
        issuers,
        pipeline,
        rescan,
        retention,
        review,
        verify,
    )
else:
    globals().update({module: _OnFirstUse(module) for module in __all__})
