"""Judge what a coding agent is about to write into one of its memory or instruction files."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from memstore.files import read_text
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_MEMORY_BYTES
from memstore.sources.paths import hook_pattern, kind_at

# On each side of a change: enough for the heading or the key that gives a value away.
_CONTEXT_CHARS = 4000
_LARGEST_FILE = 64 * MAX_MEMORY_BYTES
_MOST_NAMED = 5
_ADVICE = (
    "This file is loaded into later conversations, and is often committed. Nothing was written. "
    "Write it again without the value: say where it is kept instead, such as the name of an environment "
    "variable or of an entry in a vault."
)


def objection(event: Mapping[str, Any]) -> str | None:
    """Why a Claude Code `PreToolUse` event must not go ahead, in words for the model; or None."""
    if event.get("tool_name") not in ("Write", "Edit", "MultiEdit"):
        return None
    given, folder = event["tool_input"], Path(event.get("cwd") or ".")
    file = folder / given["file_path"]
    if not _is_guarded(file, folder):
        return None
    before = ""
    # A new file; or one that cannot be read, whose edit is then judged by itself.
    with suppress(InvalidInput):
        before = read_text(file, _LARGEST_FILE)
    after = given["content"] if event["tool_name"] == "Write" else _edited(before, given)
    if not (found := _added_values(before, after)):
        return None
    return f"memstore: this would put {', '.join(found[:_MOST_NAMED])} into a memory file. {_ADVICE}"


def _is_guarded(file: Path, folder: Path) -> bool:
    """By its name or by where a link leads. A project may itself be in a folder that is called `memory`."""
    pairs = ((Path(os.path.normpath(file)), folder), (file.resolve(), folder.resolve()))
    names = (path.relative_to(root) if path.is_relative_to(root) else path for path, root in pairs)
    return bool(kind_at(file.as_posix())) or any(re.search(hook_pattern(), name.as_posix()) for name in names)


def _edited(text: str, given: Mapping[str, Any]) -> str:
    for edit in given.get("edits", [given]):
        old, new = edit["old_string"], edit["new_string"]
        if old and old in text:
            text = text.replace(old, new, -1 if edit.get("replace_all") else 1)
        else:  # Claude Code matches more loosely than this, so the edit may still be made
            text += f"\n\n{new}"
    return text


def _in_common(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 (these are texts, not paths)


def _added_values(before: str, after: str) -> list[str]:
    """Each located value that `before` does not have, by its class and line, and never itself."""
    # Here, so that a write to any other file does not wait for them.
    from memstore.detect.finding import Extent
    from memstore.detect.scanner import Scanner
    from memstore.sources.offsets import Lines

    same_start = _in_common(before, after)
    same_end = _in_common(before[same_start:][::-1], after[same_start:][::-1])
    start, spared = max(same_start - _CONTEXT_CHARS, 0), max(same_end - _CONTEXT_CHARS, 0)
    old, new = (text[start : len(text) - spared] for text in (before, after))
    if len(new) > MAX_MEMORY_BYTES:
        raise InvalidInput("the change is larger than the limit of 1 MiB")
    scanner, lines = Scanner(), Lines(after)
    known = {old[slice(*finding.span)] for finding in scanner.scan(old[:MAX_MEMORY_BYTES])}
    added = []
    for finding in scanner.scan(new):
        first, last = (start + edge for edge in finding.span)
        # An edit elsewhere can change how an untouched line is read, and that line is not the edit's doing.
        is_touched = last >= same_start and first <= len(after) - same_end
        if finding.extent is Extent.VALUE and is_touched and after[first:last] not in known:
            what = "a credential" if finding.sensitivity == "credential" else "personal data"
            added.append(f"{what} ({finding.detector}) on line {lines.line_at(first)}")
    return added
