"""The modules that load detectors or pydantic, imported on first use. A reader needs none of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "approvals",
    "authorize",
    "changes",
    "grants",
    "guard",
    "importing",
    "pipeline",
    "rescan",
    "review",
    "verify",
]


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = f"memstore.store.{module}"

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    from memstore.store.calls import approvals, authorize, grants, guard
    from memstore.store.upkeep import rescan, verify
    from memstore.store.write import changes, importing, pipeline, review
else:
    approvals, authorize, grants, guard = (
        _OnFirstUse(f"calls.{name}") for name in ("approvals", "authorize", "grants", "guard")
    )
    rescan, verify = (_OnFirstUse(f"upkeep.{name}") for name in ("rescan", "verify"))
    changes, importing, pipeline, review = (
        _OnFirstUse(f"write.{name}") for name in ("changes", "importing", "pipeline", "review")
    )
