"""Locate the data folders that ship with the package."""

from pathlib import Path
from typing import Literal


def data_folder(name: Literal["schemas", "admission_rules", "packets"]) -> Path:
    """The folder inside an installed wheel, or at the top of a checkout."""
    package = Path(__file__).parent
    packaged = package / "_data" / name
    return packaged if packaged.is_dir() else package.parent / name
