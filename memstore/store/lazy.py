"""The modules that load detectors or pydantic, imported on first use. A reader needs none of them."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from memstore.forks import no_fork

__all__ = [
    "answers",
    "approvals",
    "authorize",
    "by_name",
    "changes",
    "disclosure",
    "erasure",
    "grants",
    "guard",
    "importing",
    "issuers",
    "pipeline",
    "places",
    "queue",
    "reasons",
    "rescan",
    "retention",
    "review",
    "verify",
]


class _OnFirstUse:
    def __init__(self, folder: str, module: str) -> None:
        self._name = f"memstore.store.{folder}.{module}"
        self._module: ModuleType | None = None

    def __getattr__(self, name: str) -> Any:
        if self._module is None:
            with no_fork:
                self._module = import_module(self._name)
        return getattr(self._module, name)


if TYPE_CHECKING:
    from memstore.store.calls import approvals, authorize, disclosure, erasure, grants, guard, issuers, places
    from memstore.store.duty import answers, queue, reasons
    from memstore.store.upkeep import rescan, verify
    from memstore.store.write import by_name, changes, importing, pipeline, retention, review
else:
    for _folder, _modules in {
        "calls": ("approvals", "authorize", "disclosure", "erasure", "grants", "guard", "issuers", "places"),
        "duty": ("answers", "queue", "reasons"),
        "upkeep": ("rescan", "verify"),
        "write": ("by_name", "changes", "importing", "pipeline", "retention", "review"),
    }.items():
        globals().update({module: _OnFirstUse(_folder, module) for module in _modules})
