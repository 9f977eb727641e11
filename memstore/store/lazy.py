"""The modules that load detectors or pydantic, imported on first use. A reader needs none of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "approvals",
    "authorize",
    "by_name",
    "changes",
    "grants",
    "guard",
    "importing",
    "issuers",
    "pipeline",
    "rescan",
    "review",
    "verify",
]


class _OnFirstUse:
    def __init__(self, folder: str, module: str) -> None:
        self._module = f"memstore.store.{folder}.{module}"

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    from memstore.store.calls import approvals, authorize, grants, guard, issuers
    from memstore.store.upkeep import rescan, verify
    from memstore.store.write import by_name, changes, importing, pipeline, review
else:
    for _folder, _modules in {
        "calls": ("approvals", "authorize", "grants", "guard", "issuers"),
        "upkeep": ("rescan", "verify"),
        "write": ("by_name", "changes", "importing", "pipeline", "review"),
    }.items():
        globals().update({module: _OnFirstUse(_folder, module) for module in _modules})
