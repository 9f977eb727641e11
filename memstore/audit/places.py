"""Where agents keep what they remember, as data. It imports nothing heavy, so that a hook can ask it.

`python -m memstore.audit.places` prints the `files` pattern of .pre-commit-hooks.yaml.
"""

import re
from typing import Literal, NamedTuple

# Notes are prose that an agent reads back. A history is a conversation. A store holds records.
Kind = Literal["notes", "history", "store"]


class Place(NamedTuple):
    """In a glob, `*` stays within a name, `**` is any path and `{a,b}` is either. Case does not matter."""

    tool: str
    kind: Kind
    globs: str


_DATA = "{json,jsonl,ndjson,yaml,yml,csv,tsv,db,sqlite,sqlite3}"

# The first that fits counts.
PLACES = (
    Place("Claude Code", "notes", "CLAUDE.md CLAUDE.local.md MEMORY.md .claude/rules/**"),
    Place("Claude Code", "notes", ".claude/agent-memory{,-local}/** .claude/projects/*/memory/**"),
    Place("Claude Code", "history", ".claude/projects/**.jsonl .claude/history.jsonl"),
    Place("Codex", "notes", "AGENTS.md AGENTS.override.md .codex/memories/**"),
    Place("Codex", "history", ".codex/{,archived_}sessions/**.jsonl .codex/history.jsonl"),
    Place("Gemini CLI", "notes", "GEMINI.md"),
    Place("Cursor", "notes", ".cursorrules .cursor/rules/**"),
    Place("Cline", "notes", ".clinerules .clinerules/** {,.}memory{-,_}bank/** cline_docs/**"),
    Place("Roo Code", "notes", ".roorules{,-*} .roo/rules{,-*}/**"),
    Place("Kilo Code", "notes", ".kilocode/rules{,-*}/**"),
    Place("Windsurf", "notes", ".windsurfrules .windsurf/rules/** windsurf/memories/*.md"),
    Place("Copilot", "notes", "copilot-instructions.md .github/instructions/**"),
    Place("Kiro", "notes", ".kiro/steering/**"),
    Place("Serena", "notes", ".serena/memories/**"),
    Place("SpecStory", "history", ".specstory/history/**.md"),
    Place("aider", "history", ".aider.chat.history.md .aider.input.history .aider.llm.history"),
    Place("ChatGPT", "store", "conversations{,-*}.json"),
    Place("Letta", "store", "*.af"),
    Place("MCP memory servers", "store", ".aim/*.jsonl"),
    Place("Google ADK", "store", ".adk/*.db"),
    Place("CrewAI", "store", "long_term_memory_storage.db latest_kickoff_task_outputs.db"),
    Place("Chroma", "store", "chroma.sqlite3"),
    Place("any", "store", "memor{y,ies}." + _DATA + " *{-,_}memor{y,ies}.{json,jsonl,db,sqlite,sqlite3}"),
)
# Claude's memory tool and many others write here, but programs have packages of these names too.
MEMORY_FOLDERS = frozenset({"memory", "memories", ".memory", ".memories"})

_SYNTAX = {"**": ".+", "*": "[^/]*", "{": "(?:", ",": "|", "}": ")", ".": r"\."}


def _regex(globs: str) -> str:
    return "|".join(re.sub(r"\*\*|[*{,}.]", lambda sign: _SYNTAX[sign[0]], glob) for glob in globs.split())


_PLACES = re.compile(f"(?is)(?:^|/)(?:{'|'.join(f'({_regex(place.globs)})' for place in PLACES)})$")


def place_of(path: str) -> Place | None:
    """The place that a path is in, by its name alone. Its separators may be `/` or `\\`."""
    found = _PLACES.search(path.replace("\\", "/"))
    return PLACES[found.lastindex - 1] if found and found.lastindex else None


def hook_pattern() -> str:
    """A regular expression for the places, and for the notes and data in a memory folder."""
    folders = _regex(" ".join(sorted(MEMORY_FOLDERS)))
    in_folder = rf"(?:{folders})/(?:.+/)?(?:[^/.]+|{_regex('*.{md,txt} *.' + _DATA)})"
    choices = "\n  | ".join([*(_regex(place.globs) for place in PLACES), in_folder])
    return f"(?ix)(?:^|/)(?:\n    {choices}\n)$"


if __name__ == "__main__":
    print(hook_pattern())
