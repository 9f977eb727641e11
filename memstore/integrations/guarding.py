"""The gate in front of somebody else's store.

That store has no place for labels and no review queue. So `repair` writes the withheld form,
`quarantine` refuses, and what is read is scanned each time.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, refusal
from memstore.admission.editing.markers import Markers, StrayMarker, unmask
from memstore.admission.gate import Gate
from memstore.admission.judge import Inspection
from memstore.admission.parsing import plain_fields
from memstore.admission.withholding import mask, withhold
from memstore.classes import MARKER
from memstore.errors import AdmissionRefused, DetectorUnavailable, InvalidInput, InvalidMemory
from memstore.integrations.shapes import rebuilt, to_json
from memstore.leaves import leaves
from memstore.record import Record, Span

_logger = logging.getLogger("memstore")


def _as_fields(content: Any) -> dict[str, Any]:
    # A key this short is never withheld, and tells no detector what lies under it.
    return {"text": "-", "metadata": content if isinstance(content, dict) else {"_": content}}


def _overlap(one: Span, other: Span) -> bool:
    return one.path == other.path and one.start < other.end and other.start < one.end


class Guard:
    def __init__(self, gate: Gate | None) -> None:
        if not isinstance(gate, Gate | None):
            raise InvalidInput(f"`gate` must be a Gate, not {type(gate).__name__}")
        gate = Gate() if gate is None else gate
        self._judge, self._mode = gate._judge, gate._mode

    @property
    def protective(self) -> bool:
        return self._mode.protective

    @property
    def repairs(self) -> bool:
        return self._mode is Mode.REPAIR

    def shown(self, content: Any) -> Any:
        """What was read, in the same shape, with a marker for each value."""
        if not self.protective:
            return content
        plain = to_json(content)
        after = self._withheld(_as_fields(plain))["metadata"]
        return rebuilt(content, plain, after if isinstance(plain, dict) else after["_"])

    def admitted(
        self,
        content: Mapping[str, Any],
        *,
        namespace: str = "",
        key: str = "",
        previous: Mapping[str, Any] | None = None,
    ) -> Mapping[str, Any]:
        """What may be written, or `AdmissionRefused`. A marker gets back its value from `previous`."""
        if self._mode is Mode.OFF:
            return content
        try:
            plain = to_json(content)
            fields = plain_fields(_as_fields(plain))
        except InvalidInput as error:
            if self.protective:
                raise
            _logger.warning("a write would be refused: %s", error)
            return content
        if not self.protective:
            self._decide(self._inspect(fields, namespace, key))
            return content
        try:
            return self._admit(content, plain, self._adopted(fields, previous), namespace, key)
        except StrayMarker as error:
            stray = refusal(ids.MARKER, str(error))
        raise InvalidMemory(stray)

    def require_ordinary(self, arguments: Mapping[str, Any]) -> None:
        """For what names a memory or its owner: a marker there would merge one user with another."""
        for name, value in arguments.items():
            if self._spans(_as_fields({name: to_json(value)})):
                message = f"a value in `{name}` cannot be withheld; use an opaque id, or list it in `ignore`"
                raise AdmissionRefused(refusal(ids.VALUE_IN_NAME, message))

    def _admit(
        self, content: Mapping[str, Any], plain: Any, adopted: dict[str, Any], namespace: str, key: str
    ) -> Mapping[str, Any]:
        inspection = self._inspect(adopted, namespace, key)
        decision = self._decide(inspection)
        real, kept = unmask(adopted, ())
        _, spans = unmask(adopted, inspection.record.spans)
        fresh = set(spans) - set(kept)
        written = withhold(real, fresh)
        if real != adopted:
            # Nothing records where the old values are, so each must still be there, and be found again.
            swallowed = any(_overlap(old, new) for old in kept for new in fresh)
            if swallowed or self._withheld(written) != withhold(real, spans):
                raise StrayMarker("metadata")
        if decision.outcome is Outcome.REPAIRED:
            _logger.warning("a write was made with its values withheld: %s", decision.summary())
        changed: Mapping[str, Any] = rebuilt(content, plain, written["metadata"])
        return changed

    def _adopted(self, fields: dict[str, Any], previous: Mapping[str, Any] | None) -> dict[str, Any]:
        classes = self._judge.rulebook.classes
        stored = _as_fields(to_json(previous or {}))
        # A marker that `repair` has written stands for itself.
        literal = [
            Span(leaf.path, *match.span(), match[1], "value")
            for leaf in leaves(stored)
            for match in MARKER.finditer(leaf.text)
            if match[1] in classes
        ]
        spans = [*self._spans(stored), *literal] if previous else []
        return Markers(classes).adopt(fields, mask(stored, spans))

    def _inspect(self, fields: dict[str, Any], namespace: str = "", key: str = "") -> Inspection:
        return self._judge.inspect(Record(namespace, key, fields, writer="agent"))

    def _decide(self, inspection: Inspection) -> Decision:
        verdict = self._judge.decide(inspection, self._mode)
        decision = verdict.decision
        if verdict.would_be not in (None, Outcome.ADMITTED):
            _logger.warning("a write would be %s", replace(decision, outcome=verdict.would_be).summary())
        if decision.outcome in (Outcome.REFUSED, Outcome.QUARANTINED):
            raise AdmissionRefused(replace(decision, outcome=Outcome.REFUSED))
        return decision

    def _spans(self, fields: dict[str, Any]) -> tuple[Span, ...]:
        inspection = self._inspect(fields)
        if inspection.failure:
            raise DetectorUnavailable(f"{inspection.failure}, so nothing is let through")
        return inspection.record.spans

    def _withheld(self, fields: dict[str, Any]) -> dict[str, Any]:
        return withhold(fields, self._spans(fields))
