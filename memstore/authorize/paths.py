"""Resources and scopes are paths. In a grant, a final `*` segment stands for everything below."""

import posixpath
import re
import unicodedata
from urllib.parse import unquote

# Bounds the number of patterns that can cover one path, and so the cost of a look-up.
MAX_WILDCARD_DEPTH = 16
STRAY_STAR = "`*` is a wildcard only as the last segment of a resource or a scope"

_CONTROL = re.compile("[\x00-\x1f\x7f]")


def is_wildcard(pattern: str) -> bool:
    return pattern == "*" or pattern.endswith("/*")


def has_stray_star(pattern: str) -> bool:
    """Whether a `*` stands where it is plain text, as in `inv*` or `a/*/b`."""
    return "*" in (pattern[:-1] if is_wildcard(pattern) else pattern)


def check_pattern(pattern: str) -> str:
    if escapes(pattern):
        raise ValueError("must not hold a `..` segment or a control character")
    if is_wildcard(pattern) and pattern.count("/") > MAX_WILDCARD_DEPTH:
        raise ValueError(f"has more than the limit of {MAX_WILDCARD_DEPTH} segments before `*`")
    return pattern


def escapes(path: str) -> bool:
    """Whether a tool might resolve the path to somewhere that its first segments do not say."""
    decoded = _decoded(path)
    return ".." in map(str.strip, decoded.split("/")) or bool(_CONTROL.search(decoded))


def permits(pattern: str, path: str) -> bool:
    """For a grant that allows: whether the pattern covers the path however a tool may resolve it."""
    if escapes(path):
        return False
    if not is_wildcard(pattern):
        return pattern == path
    if pattern == "*":
        return bool(path)
    parent = pattern[:-1]
    # `files/` and `files/.` are the parent itself, and `files//etc` is how an absolute path arrives.
    return path.startswith(parent) and _decoded(path[len(parent) :]).split("/")[0] not in ("", ".")


def reaches(pattern: str, path: str) -> bool:
    """For a grant that restricts: whether the pattern covers the path either as written or as resolved."""
    return pattern in covering_patterns(path)


def narrows(pattern: str, parent: str) -> bool:
    """Whether `parent` permits every path that `pattern` does."""
    return pattern == parent or (is_wildcard(parent) and permits(parent, pattern))


def covering_patterns(path: str) -> set[str]:
    """Every pattern that could permit or reach the path, so that grants are found by equality."""
    patterns = {"*"}
    for spelling in {path, posixpath.normpath(_decoded(path))}:
        parents = spelling.split("/", MAX_WILDCARD_DEPTH)[:-1]
        patterns.add(spelling)
        patterns.update("/".join([*parents[:depth], "*"]) for depth in range(1, len(parents) + 1))
    return patterns


def _decoded(path: str) -> str:
    """The path as a web server or Windows might read it."""
    return unicodedata.normalize("NFKC", unquote(path)).replace("\\", "/")
