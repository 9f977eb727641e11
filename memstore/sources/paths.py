"""What a path alone says of a file: that an agent keeps memory there, or that it is code, a cache or media.

The lists are in paths.toml. This module imports nothing heavy, since the hook asks it before every write. Run
as a program, it prints the `files` pattern of .pre-commit-hooks.yaml.
"""

import re
import tomllib
from pathlib import Path
from typing import Literal

TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))

Kind = Literal["notes", "history", "store"]

MEMORY_FOLDERS = frozenset(TABLE["memory_folders"])
UNLISTED_FOLDERS = frozenset(TABLE["unlisted_folders"])
CACHE_FOLDERS = UNLISTED_FOLDERS.union(TABLE["cache_folders"])
CACHE_SIGNS: list[str] = TABLE["cache_signs"]
MANIFESTS = frozenset(TABLE["manifests"])
SAMPLE_FOLDERS = frozenset(TABLE["sample_folders"])
PROJECT_PAPERS = frozenset(TABLE["project_papers"])

# The reasons not to read a file, as a report gives them.
CODE = "source code"
CACHE = "a cache, a lock file or installed packages"
_REASONS = {
    "code": CODE,
    "cache": CACHE,
    "media": "an image, a recording, a font or a laid-out document",
    "built": "a program, a package or a model",
}
_BY_SUFFIX = {f".{suffix}": _REASONS[kind] for kind, group in TABLE["suffixes"].items() for suffix in group}
_CACHE_FILE = re.compile(
    r"\.\w*cache|\.ds_store|\._.*|thumbs\.db|\.coverage|\.lock|.*-lock\.(?:json|yaml)|npm-shrinkwrap\.json"
    r"|(?:header|length|link_lists|data_level0)\.bin|index_metadata\.pickle"  # Chroma's vector index
)
_SETTINGS = re.compile(
    r"(?:package|composer|deno|project|[jt]sconfig(?:\..+)?)\.json|.*\.(?:schema\.json|ipynb)|\.git\w*|\.keep"
)
_IN_MEMORY_FOLDER = ["*.{md,txt}", "*.{json,jsonl,ndjson,yaml,yml,csv,tsv,db,sqlite,sqlite3}"]

_SYNTAX = {"**": ".+", "*": "[^/]*", "{": "(?:", ",": "|", "}": ")", ".": r"\."}


def _regex(globs: list[str]) -> str:
    return "|".join(re.sub(r"\*\*|[*{,}.]", lambda sign: _SYNTAX[sign[0]], glob) for glob in globs)


_PACKED = r"(?:\.(?:gz|zstd?|xz|bz2|lz4|br|7z|gpg|age|enc|bak))?$"
_KNOWN = [
    f"(?-i:{_regex(known['globs'])})" if known.get("match_case") else _regex(known["globs"])
    for known in TABLE["known"]
]
_ANY_KNOWN = re.compile(f"(?is)(?:^|/)(?:{'|'.join(f'({regex})' for regex in _KNOWN)}){_PACKED}")


def kind_at(path: str) -> Kind | None:
    """What an agent keeps at this path, if it is a known one. Its separators may be `/` or `\\`."""
    found = _ANY_KNOWN.search(path.replace("\\", "/"))
    return TABLE["known"][found.lastindex - 1]["kind"] if found and found.lastindex else None


def hook_pattern() -> str:
    """A regular expression for the known paths, and for the notes and data in a memory folder."""
    in_folder = rf"(?:{_regex(sorted(MEMORY_FOLDERS))})/(?:.+/)?(?:[^/.]+|{_regex(_IN_MEMORY_FOLDER)})"
    choices = "\n  | ".join([*_KNOWN, in_folder])
    return f"(?ix)(?:^|/)(?:\n    {choices}\n){_PACKED}"


def unpacked_name(name: str) -> str:
    return re.sub(_PACKED, "", name, count=1)


def reason_not_to_read(name: str) -> str | None:
    name = name.lower()
    return _BY_SUFFIX.get(name[name.rfind(".") :]) or (CACHE if _CACHE_FILE.fullmatch(name) else None)


def is_settings(name: str) -> bool:
    """Whether a tool gave it this name, so that it is no memory even in a memory folder."""
    return bool(_SETTINGS.fullmatch(name.lower()))


if __name__ == "__main__":
    print(hook_pattern())
