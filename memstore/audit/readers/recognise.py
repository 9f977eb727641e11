"""Tell a text file's format from its first lines. Its suffix only settles what the content leaves open."""

import re

from memstore.audit.entries import ReadOptions
from memstore.audit.names import LIST_KEYS, fold
from memstore.audit.readers.delimited import looks_like_table
from memstore.audit.values import unwrap_json

MARKDOWN_SUFFIXES = (".md", ".mdc", ".markdown")
BY_SUFFIX = {
    **dict.fromkeys((".json", ".af"), "json"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
}

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[{\]"]|\[\s*[{"\[])|"\{\s*(?:\\[nrt]\s*)*\\")')
_YAML_KEY = re.compile(r"\s*(?:- +)?([\w-]+):(?:\s|$)")


def text_format(top: list[str], suffix: str, options: ReadOptions) -> str | None:
    """`json`, `jsonl`, `yaml` or `csv`, or None for prose and whatever else."""
    lines = [line for line in top if line.strip()]
    if suffix not in MARKDOWN_SUFFIXES:
        lines = [line for line in lines if not line.startswith(("```", "//"))]
    if not lines:
        return None
    if _is_json_lines(lines) and (suffix not in MARKDOWN_SUFFIXES or lines[0].startswith("{")):
        return "jsonl"
    if _JSON_START.match("".join(line[:200] for line in lines[:4])):
        return "json"
    if suffix in MARKDOWN_SUFFIXES:
        return None
    if BY_SUFFIX.get(suffix) in ("yaml", "csv"):
        other = "csv" if BY_SUFFIX[suffix] == "yaml" else "yaml"
        is_yaml = _is_yaml(lines, options)
        fits = is_yaml if other == "yaml" else not is_yaml and looks_like_table(top, options)
        return other if fits else BY_SUFFIX[suffix]
    if _is_yaml(lines, options):
        return "yaml"
    return "csv" if looks_like_table(top, options) else BY_SUFFIX.get(suffix)


def _is_json_lines(lines: list[str]) -> bool:
    if len(lines) < 2 or lines[0].rstrip().endswith(("[", "{")):
        return False
    if lines[0].lstrip().startswith("[") and isinstance(unwrap_json(lines[0]), str):
        return False
    starts = sum(line.startswith("{") for line in lines)
    if lines[0].startswith("{") and not isinstance(unwrap_json(lines[0]), str):
        return not any(line.rstrip() == "{" for line in lines)
    return starts > len(lines) / 2 or (starts == 1 and len(lines) == 2 and lines[1].startswith('{"'))


def _is_yaml(lines: list[str], options: ReadOptions) -> bool:
    keys = [_YAML_KEY.match(line) for line in lines]
    outer = (
        key for key, line in zip(keys, lines, strict=True) if not line.startswith((" ", "\t", "#", "---"))
    )
    # In lower case only: `Note: call Ann` is prose.
    named = (key[1] for key in keys if key and key[1].islower())
    return all(outer) and any(fold(name) in options.text_keys or name in LIST_KEYS for name in named)
