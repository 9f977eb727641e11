"""Admission rules: read and check their files, and compile the ones in force into a `Rulebook`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from memstore.admission.decision import Violation
from memstore.admission.parsing import DEFAULTS, compile_schema, explain, load_schema
from memstore.detect.finding import CustomPattern, Extent
from memstore.documents import as_json, read_document
from memstore.files import data_folder
from memstore.model.classes import CLASS_NAME, ORDINARY, SENSITIVE_CLASSES, VALUE_CLASSES, by_precedence
from memstore.model.errors import ConfigurationError, InvalidInput
from memstore.model.record import Record
from memstore.values.leaves import TERM_LISTS

Document = dict[str, Any]
RuleSource = str | os.PathLike[str] | Mapping[str, Any]
Rules = RuleSource | Sequence[RuleSource]

PACKS = ("default", "strict", "cautious")
_FILLED_IN = {name: default for name, default in DEFAULTS.items() if default is not None}
_SUFFIXES = (".yaml", ".yml", ".json")
# JSON Schema keywords that have no validator of their own, since they only annotate or qualify another.
_PASSIVE_KEYWORDS = (
    "$schema $id $anchor $dynamicAnchor $defs $comment definitions then else minContains maxContains "
    "title description default examples deprecated"
)


@cache
def pack_documents(pack: str) -> tuple[Document, ...]:
    """A built-in pack. The test suite checks these files, so start-up does not."""
    files = sorted((data_folder("admission_rules") / pack).glob("*.yaml"))
    return tuple(yaml.safe_load(file.read_bytes()) for file in files)


def read_rules(rules: Rules | None) -> tuple[bool, list[Document]]:
    """Whether the strict pack is asked for, and the user's own rules, checked."""
    sources = () if rules is None else rules if isinstance(rules, list | tuple) else [rules]
    try:
        found = (pair for source in sources if source not in PACKS for pair in _read_source(source))
        documents = [check_rule(document, place) for place, document in found]
    except InvalidInput as error:
        raise ConfigurationError(str(error)) from None
    if "cautious" in sources:
        documents += pack_documents("cautious")  # it only sets thresholds, so it is saved as a user's rule
    return "strict" in sources, sorted(documents, key=lambda document: str(document["id"]))


def _read_source(source: object) -> Iterator[tuple[str, Any]]:
    if isinstance(source, Mapping):
        yield "a rule", dict(source)
        return
    if not isinstance(source, str | os.PathLike):
        raise ConfigurationError("rules must be `strict`, `cautious`, a path, a rule, or a list of those")
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise ConfigurationError(f"{path}: no such rule file or folder (the packs are {', '.join(PACKS)})")
    files = [path]
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES)
        files = sorted(file for file in found if file.is_file() and not file.name.startswith("."))
    if not files:
        raise ConfigurationError(f"{path}: holds no rule file ({', '.join(_SUFFIXES)})")
    for file in files:
        yield str(file), read_document(file)


def check_rule(document: Any, place: str) -> Document:
    rule: Document = as_json(document, place)
    try:
        problem = _problem(rule)
    except RecursionError:
        problem = "it is nested too deeply"
    if problem:
        raise ConfigurationError(f"{place}: {problem}")
    return rule


def _problem(rule: Document) -> str | None:
    if problem := explain(load_schema("rule"), rule):
        return problem
    judges = rule.get("require") is not None
    if not judges and ("when" in rule or not (rule.get("classes") or rule.get("patterns"))):
        return "`require` is required (`require: false` fails whatever `when` matches)"
    if judges and not rule.get("message"):
        return "`message` is required"
    if (judges or rule.get("patterns")) and not rule.get("examples"):
        return "`examples` is required, with both `pass` and `fail`"
    for name in rule.get("classes", ()):
        if not re.fullmatch(CLASS_NAME, name) or name == ORDINARY:
            return f"a class is named in lower case with underscores, and not {ORDINARY}"
    for pattern in rule.get("patterns", ()):
        try:
            re.compile(pattern["regex"])
        except (re.error, OverflowError) as error:
            return f"pattern {pattern['id']} is not a regular expression: {error}"
    for name in ("when", "require"):
        if rule.get(name) is not None and (problem := _condition_problem(rule[name])):
            return f"`{name}` {problem}"
    return None


def _condition_problem(condition: Any) -> str | None:
    from jsonschema import Draft202012Validator

    if error := next(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(condition), None):
        return f"is not valid JSON Schema at {error.json_path}"
    # JSON Schema ignores what it does not know, so `{memory: ...}` for `{properties: {memory: ...}}`,
    # or a misspelt keyword, would be a condition that everything meets.
    keywords = {*Draft202012Validator.VALIDATORS, *_PASSIVE_KEYWORDS.split()}
    if keyword := next((key for key in _keywords_in(condition) if key not in keywords), None):
        return f"has `{keyword}`, which is not a JSON Schema keyword; field names go under `properties`"
    try:
        compile_schema(condition)
    except Exception:
        return "cannot be compiled: it has a bad pattern, or a `$ref` outside itself, which is never fetched"
    return None


def _keywords_in(schema: Any) -> Iterator[str]:
    from referencing.jsonschema import DRAFT202012

    if isinstance(schema, dict):
        yield from schema
        for inner in DRAFT202012.subresources_of(schema):
            yield from _keywords_in(inner)


class CheckFailed(Exception):
    """A rule or a detector raised. The message names it and holds nothing of the memory."""


class Rule(NamedTuple):
    id: str
    violation: Violation
    effect: str
    applies: Callable[[Any], bool]
    satisfied: Callable[[Any], bool]


class Rulebook:
    """The rules in force: the default pack, the strict one if asked for, and the user's own."""

    def __init__(self, strict: bool, own: Sequence[Document]) -> None:
        self.documents = [*pack_documents("default"), *(pack_documents("strict") if strict else ()), *own]
        ids = [document["id"] for document in self.documents]
        if repeated := next((name for name in ids if ids.count(name) > 1), None):
            raise ConfigurationError(f"two rules have the id {repeated}; rules add and never replace")
        self.rules = [
            Rule(
                document["id"],
                Violation(document["id"], document["message"]),
                document.get("effect", "refuse"),
                compile_schema(document.get("when", True)),
                compile_schema(document["require"]),
            )
            for document in self.documents
            if document.get("require") is not None
        ]
        settings = [item for document in own for item in document.get("classes", {}).items()]
        self.classes = by_precedence([*SENSITIVE_CLASSES, *(name for name, _ in settings)])
        self.patterns = [self._pattern(one) for document in own for one in document.get("patterns", ())]
        self.value_classes = VALUE_CLASSES | {name for name, spec in settings if spec.get("holds_value")}
        self.disabled = {name for name, spec in settings if not spec.get("enabled", True)}
        self.thresholds: dict[str, float] = {}
        for name, spec in settings:
            if spec.get("threshold") is not None:
                self.thresholds[name] = min(spec["threshold"], self.thresholds.get(name, 1.0))

    def _pattern(self, given: Document) -> CustomPattern:
        name, sensitivity = given["id"], given["class"]
        if sensitivity not in self.classes:
            problem = f"names the class {sensitivity}; define it under `classes`"
            raise ConfigurationError(f"pattern {name} {problem}")
        extent = Extent.VALUE if given.get("withhold", True) else Extent.NO_VALUE
        return CustomPattern(name, sensitivity, given["regex"], extent)

    def broken_by(self, record: Record) -> list[Rule]:
        subject = {"memory": _as_rules_see(record), "classes": list(record.classes), "writer": record.writer}
        broken = []
        for rule in self.rules:
            try:
                if rule.applies(subject) and not rule.satisfied(subject):
                    broken.append(rule)
            except Exception as error:
                raise CheckFailed(f"the rule {rule.id} raised {type(error).__name__}") from None
        return broken


def meaningful_terms(terms: Sequence[str]) -> list[str]:
    """The terms that could match a query, which are those with a letter or a digit."""
    return [term for term in terms if any(map(str.isalnum, term))]


def _as_rules_see(record: Record) -> Mapping[str, Any]:
    """The memory with its defaults filled in and its blank terms dropped."""
    memory = {**_FILLED_IN, **record.fields, "namespace": record.namespace}
    if record.id:
        memory["id"] = record.id
    if governs := memory.get("governs"):
        memory["governs"] = {name: meaningful_terms(governs.get(name, ())) for name in TERM_LISTS}
        memory["governs"]["action_types"] = governs.get("action_types", [])
    return memory
