"""The modules that are slow to import, since they need NumPy, pydantic or the detectors.

`lazy.pipeline` imports `memstore.store.pipeline` on first use, so a command pays only for what it does.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from memstore.forks import no_fork

if TYPE_CHECKING:
    from memstore.store import approvals as approvals
    from memstore.store import calls as calls
    from memstore.store import changes as changes
    from memstore.store import forgetting as forgetting
    from memstore.store import grants as grants
    from memstore.store import guard as guard
    from memstore.store import importing as importing
    from memstore.store import origins as origins
    from memstore.store import pipeline as pipeline
    from memstore.store import recalling as recalling
    from memstore.store import rescan as rescan
    from memstore.store import retention as retention
    from memstore.store import review as review
    from memstore.store import verify as verify
else:

    def __getattr__(name: str) -> ModuleType:
        if name.startswith("_"):
            raise AttributeError(name)
        with no_fork:
            module = globals()[name] = import_module(f"memstore.store.{name}")
        return module
