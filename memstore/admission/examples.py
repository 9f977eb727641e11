"""Run the examples that each rule carries."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from memstore.admission.judge import Judge
from memstore.admission.parsing import parse_memory
from memstore.admission.rules import CheckFailed
from memstore.model.errors import InvalidInput
from memstore.model.record import HOST


class ExampleResult(NamedTuple):
    rule: str
    example: str
    problem: str | None


def run_examples(judge: Judge) -> Iterator[ExampleResult]:
    """Check each rule in force against the `pass` and `fail` examples in its own file."""
    for document in judge.rulebook.documents:
        for kind, examples in (document.get("examples") or {}).items():
            for number, example in enumerate(examples, start=1):
                try:
                    result = "fail" if _fails(judge, document, example) else "pass"
                    problem = None if result == kind else f"it should {kind}, but it does not"
                except (InvalidInput, CheckFailed) as error:
                    problem = str(error)
                yield ExampleResult(document["id"], f"{kind} {number}", problem)


def _fails(judge: Judge, document: Mapping[str, Any], example: Mapping[str, Any]) -> bool:
    given: Mapping[str, Any] = example if "memory" in example else {"memory": example}
    record = parse_memory(given["memory"], writer=given.get("writer", HOST), classes=judge.rulebook.classes)
    if "classes" in given:
        if not isinstance(given["classes"], list):
            raise InvalidInput("`classes` must be a list")
        record = replace(record, classes=tuple(given["classes"]))
    else:
        record = judge.inspector.inspect(record).record
    if document.get("require") is not None:
        return any(rule.id == document["id"] for rule in judge.rulebook.broken_by(record))
    # A file with no `require` only defines detection. Its `fail` examples are those that it detects.
    named = {*document.get("classes", ()), *(pattern["class"] for pattern in document.get("patterns", ()))}
    return not named.isdisjoint(record.classes)
