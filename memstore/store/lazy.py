"""The modules that are slow to import, since they need NumPy, pydantic or the detectors.

`lazy.pipeline` imports `memstore.store.pipeline` on first use, so a command pays only for what it does.
lazy.pyi names them for the type checker.
"""

from importlib import import_module
from types import ModuleType

from memstore.forks import no_fork


def __getattr__(name: str) -> ModuleType:
    if name.startswith("_"):
        raise AttributeError(name)
    with no_fork:
        module = globals()[name] = import_module(f"memstore.store.{name}")
    return module
