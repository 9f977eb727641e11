"""Copy a store to another place, and check both ends."""

from contextlib import closing

from memstore.errors import StoreCorrupt
from memstore.storage.backend import Location, open_backend
from memstore.storage.copying import copy_store
from memstore.store.engine import Engine
from memstore.store.outcomes import Verification
from memstore.store.verification import verify


def copy(engine: Engine, destination: Location) -> Verification:
    original = verify(engine, None)
    if original.problems:
        raise StoreCorrupt(f"{engine.backend.name}: not copied: {original.problems[0]}")
    copy_store(engine.backend, destination)
    with closing(open_backend(destination, create=False, timeout=engine.backend.timeout)) as backend:
        twin = Engine(backend, None, ())
        twin.ciphers = engine.ciphers
        result = verify(twin, original.head)
    if result.problems:
        raise StoreCorrupt(f"{backend.name}: the copy is damaged, so remove it: {result.problems[0]}")
    return result
