"""An embedded memory store for AI agents that refuses a sensitive memory unless it is governed."""

import lazy_loader

# Each name in __init__.pyi is imported on first use, so that `memstore --help` does not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
