"""Stop Claude Code from adding a value to one of its memory files, or from dismissing a finding itself.

This runs before every write, so nothing heavy is imported until the file is known to be memory.
"""

# pathlib raises where a path is odd or cannot be reached, and that would stop every write.
# ruff: noqa: PTH110, PTH111, PTH113
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from os.path import exists, expanduser, isfile, realpath
from pathlib import Path
from typing import Any

from memstore.files import read_text
from memstore.model.errors import InvalidInput
from memstore.sources.paths import MEMORY_FOLDERS, hook_pattern, is_settings, kind_at, reason_not_to_read

_LARGEST_FILE = 16 << 20
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
_SETTINGS = ("settings.json", "settings.local.json", "managed-settings.json", "managed-settings.d/*.json")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
# `@path` loads another file with this one, unless it is in a code block or span.
_IMPORT = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)@([^\s#\0]*\w)", re.DOTALL)
_BASELINE = re.compile(r'\s*\{\s*"memstore_baseline"')
_DISMISSES = r"\badmit\b[^;&|]*\s--(?:dismiss|write-baseline)\b"
_WRITES_TO = r"""(?:>\s*|\b(?:tee|mv|cp|rm|sed -\w*i\S*)\s(?:[^;&|\n]*\s)?)["']?(?:\S*/)?"""
_ASK = "If you think that a finding is a false alarm, do not work around it: ask the user."
_ADVICE = (
    "This file is loaded into later conversations, and is often committed. Nothing was written. "
    'Write it again without the value, and say where it is kept instead: "The password is in $DB_PASSWORD" '
    f'or "The key is in the vault entry billing-api". {_ASK}'
)
_NOT_YOURS = f"memstore: only the user may change an audit's baseline. {_ASK}"


def objection(event: Mapping[str, Any], baseline: Path | None, folders: Iterable[Path]) -> str | None:
    """Why a `PreToolUse` event must not go ahead, in words for the model; or None."""
    tool = event.get("tool_name")
    if tool == "Bash":
        signs = _DISMISSES + (rf"|{_WRITES_TO}{re.escape(baseline.name)}(?![\w.])" if baseline else "")
        return _NOT_YOURS if re.search(signs, event["tool_input"]["command"]) else None
    if tool not in ("Write", "Edit", "MultiEdit"):
        return None
    given, here = event["tool_input"], Path(event.get("cwd") or ".").absolute()
    file, project = here / expanduser(given["file_path"]), _project(here)
    before, baseline = _text_of(file), baseline and _real(project, baseline)
    if _BASELINE.match(before) or _real(here, file) == baseline:
        return _NOT_YOURS
    if not (_has_memory_name(file, project) or _is_loaded(file, project, folders)):
        return None
    from memstore.audit.additions import added_values

    after = given["content"] if tool == "Write" else _edited(before, given)
    found = ", ".join(added_values(file, before, after, baseline))
    return f"memstore: this would put {found} into a memory file. {_ADVICE}" if found else None


def _project(here: Path) -> Path:
    """Where the session started. The event's own folder follows each `cd`."""
    above = (folder for folder in (here, *here.parents) if folder != Path.home())
    tops = (folder for folder in above if exists(folder / ".git") or exists(folder / ".claude"))
    guess = next(tops, here.parent if here.name in MEMORY_FOLDERS else here)
    return Path(os.environ.get("CLAUDE_PROJECT_DIR") or guess)


def _real(folder: Path, path: str | Path) -> Path:
    return Path(realpath(folder / expanduser(path)))


def _text_of(file: Path) -> str:
    """Empty for a new file, or one that cannot be read, whose edit is then judged by itself."""
    with suppress(InvalidInput):
        return read_text(file, _LARGEST_FILE) if isfile(file) else ""
    return ""


def _has_memory_name(file: Path, project: Path) -> bool:
    """Or a link leads to one. The project may itself be in a folder that is called `memory`."""
    pairs = ((Path(os.path.normpath(file)), project), (Path(realpath(file)), Path(realpath(project))))
    names = (path.relative_to(top) if path.is_relative_to(top) else path for path, top in pairs)
    return bool(kind_at(file.as_posix())) or any(re.search(hook_pattern(), name.as_posix()) for name in names)


def _is_loaded(file: Path, project: Path, folders: Iterable[Path]) -> bool:
    """Whether settings, an import or a link make it memory. A setting counts in every scope."""
    real, env = _real(project, file), os.environ.get
    # An index shows an auto memory folder whose setting cannot be seen from here, such as a flag.
    if real.suffix == ".md" and exists(real.with_name("MEMORY.md")) and real.parent != _real(project, ""):
        return True
    homes = filter(None, ["~/.claude", env("CLAUDE_CONFIG_DIR"), env("CLAUDE_CODE_REMOTE_MEMORY_DIR")])
    above = {project, *project.parents, *file.parents}
    configs = {_real(project, home) for home in (*homes, *_MANAGED, *(f"{one}/.claude" for one in above))}
    chosen: list[str | Path] = [*folders, *_auto_memory_settings(configs)]
    for config in configs:
        chosen += (config / name for name in ("rules", "agent-memory", "agent-memory-local"))
        chosen += (*config.glob("rules/*"), *config.glob("projects/*/memory"))  # each may be a link
    if any(real.is_relative_to(_real(project, folder)) for folder in chosen if folder):
        return True
    loaded = [_real(folder, name) for folder in above | configs for name in _INSTRUCTIONS]
    loaded += (_real(project, rule) for config in configs for rule in config.glob("rules/**/*.md"))
    for one in loaded:  # which grows by each file's imports
        imports = {_real(one.parent, name) for name in _IMPORT.findall(_text_of(one)) if name}
        loaded += imports.difference(loaded)
    return real in loaded and not (is_settings(real.name) or reason_not_to_read(real.name))


def _auto_memory_settings(configs: Iterable[Path]) -> Iterator[str]:
    yield os.environ.get("CLAUDE_COWORK_MEMORY_PATH_OVERRIDE", "")
    for file in (file for config in configs for name in _SETTINGS for file in config.glob(name)):
        with suppress(ValueError):  # Claude Code ignores broken settings too
            match json.loads(_text_of(file)):
                case {"autoMemoryDirectory": str(folder)}:
                    yield folder


def _edited(text: str, given: Mapping[str, Any]) -> str:
    for edit in given.get("edits", [given]):
        old, new = edit["old_string"], edit["new_string"]
        text = text if old in text else text.replace("\r\n", "\n")
        if old and old in text:
            text = text.replace(old, new, -1 if edit.get("replace_all") else 1)
        else:  # Claude Code matches more loosely than this, so the edit may still be made
            text += f"\n\n{new}" if text else new
    return text
