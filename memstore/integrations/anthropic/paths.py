"""Paths under /memories. No error repeats one, since a model may have put a secret in it."""

import re
from urllib.parse import unquote

from memstore.model.errors import InvalidInput
from memstore.model.namespaces import check_name

ROOT = "/memories"


def relative(path: object) -> str:
    """The path below /memories in its one spelling, which is the file's id. Empty for the root."""
    if not isinstance(path, str) or not (path + "/").startswith(ROOT + "/"):
        raise InvalidInput(f"a path must be {ROOT}, or start with {ROOT}/")
    # No file system is behind these names, but an export may one day be unpacked into one.
    if ".." in re.split(r"[/\\]", unquote(path)):
        raise InvalidInput(f"a path must stay inside {ROOT}, so it cannot hold `..`")
    name = "/".join(segment for segment in path.split("/")[2:] if segment not in ("", "."))
    return name and check_name(name, "a path")


def parents(name: str) -> list[str]:
    segments = name.split("/")
    return ["/".join(segments[:depth]) for depth in range(1, len(segments))]
