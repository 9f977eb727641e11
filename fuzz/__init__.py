"""Coverage-guided fuzzing of memstore's parsers. Run `python -m fuzz --help`.

A harness is a module in `harnesses/` with `seeds()`, which gives inputs, and `run(data)`, which raises only
if memstore is at fault. Neither needs atheris, so the test suite replays the seeds and `crashes/`.
"""

import pkgutil
from importlib import import_module
from pathlib import Path
from types import ModuleType

_HERE = Path(__file__).parent
NAMES = sorted(module.name for module in pkgutil.iter_modules([str(_HERE / "harnesses")]))
# The engine writes it once a harness has had all of its time.
FIGURES = "figures.json"


def harness(name: str) -> ModuleType:
    return import_module(f"fuzz.harnesses.{name}")


def kept_crashes(name: str) -> list[Path]:
    return sorted((_HERE / "crashes" / name).glob("*"))
