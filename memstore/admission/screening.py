"""The gate in front of somebody else's store.

That store has no place for labels and no review queue. So `repair` writes the withheld form,
`quarantine` refuses, and what is read is scanned each time.
"""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, refusal
from memstore.admission.inspection import Inspection
from memstore.admission.judge import Judge
from memstore.admission.parsing import plain_fields
from memstore.model.errors import AdmissionRefused, DetectorUnavailable, InvalidInput, InvalidMemory
from memstore.model.record import Record, Span
from memstore.values.putting_back import StrayMarker, adopt, refuse_markers, unmask
from memstore.values.walk import rebuilt, to_json
from memstore.values.withholding import in_plain_strings, markers_in, mask

_logger = logging.getLogger("memstore")


def _as_fields(content: Any) -> dict[str, Any]:
    # A key this short is never withheld, and tells no detector what lies under it.
    return {"text": "-", "metadata": content if isinstance(content, dict) else {"_": content}}


def _overlap(one: Span, other: Span) -> bool:
    return one.path == other.path and one.start < other.end and other.start < one.end


class Screen:
    def __init__(self, judge: Judge, mode: Mode) -> None:
        self._judge, self._mode = judge, mode

    def shown(self, content: Any) -> Any:
        if not self._mode.protective:
            return content
        plain = to_json(content)
        # Each item of a list of results may be handed back by itself, so each has its own numbers.
        apart = len(("metadata", "_", 0)) if isinstance(plain, list) else 0
        after = in_plain_strings(self._masked(_as_fields(plain), apart))["metadata"]
        return rebuilt(content, plain, after if isinstance(plain, dict) else after["_"])

    def admitted(
        self, content: Mapping[str, Any], namespace: str, key: str, previous: Mapping[str, Any] | None
    ) -> Mapping[str, Any]:
        if self._mode is Mode.OFF:
            return content
        try:
            plain = to_json(content)
            fields = plain_fields(_as_fields(plain))
        except InvalidInput as error:
            if self._mode.protective:
                raise
            _logger.warning("a write would be refused: %s", error)
            return content
        if not self._mode.protective:
            self._decide(self._inspect(fields, namespace, key))
            if previous is None:
                return content
        try:
            adopted = self._adopted(fields, previous)
            if self._mode.protective:
                return self._admit(content, plain, adopted, namespace, key)
            # A marker that was read before the gate went down must not replace its value.
            restored: Mapping[str, Any] = rebuilt(content, plain, unmask(adopted, ())[0]["metadata"])
            return restored
        except StrayMarker as error:
            stray = refusal(ids.MARKER, str(error))
        raise InvalidMemory(stray)

    def require_ordinary(self, arguments: Mapping[str, Any]) -> None:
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
        handed_back = list(markers_in(adopted))
        # A new value is stored as a marker, which must not take the number of one that was handed back.
        written = in_plain_strings(mask(real, fresh, taken=[marker.text for _, marker in handed_back]))
        if handed_back:
            # Nothing records where the old values are, so each must still be there, and be found again.
            swallowed = any(_overlap(old, new) for old in kept for new in fresh)
            found_again = Counter(marker.hidden for _, marker in markers_in(self._masked(written)))
            if swallowed or Counter(marker.hidden for _, marker in handed_back) - found_again:
                raise StrayMarker(handed_back[0][0], "a withheld marker whose value would show there")
        if decision.outcome is Outcome.REPAIRED:
            _logger.warning("a write was made with its values withheld: %s", decision.summary())
        changed: Mapping[str, Any] = rebuilt(content, plain, written["metadata"])
        return changed

    def _adopted(self, fields: dict[str, Any], previous: Mapping[str, Any] | None) -> dict[str, Any]:
        classes = self._judge.rulebook.classes
        shown = self._masked(_as_fields(to_json(previous))) if previous else {}
        if not (self._mode.protective or any(markers_in(shown))):
            return fields
        if self._mode is Mode.REPAIR and not previous and refuse_markers(fields, classes, unless_quoted=True):
            return fields  # no value is there to be lost
        return adopt(fields, shown, classes)

    def _inspect(self, fields: dict[str, Any], namespace: str = "", key: str = "") -> Inspection:
        return self._judge.inspector.inspect(Record(namespace, key, fields, writer="agent"))

    def _decide(self, inspection: Inspection) -> Decision:
        judgement = self._judge.decide(inspection, self._mode)
        decision = judgement.decision
        if judgement.would_be not in (None, Outcome.ADMITTED):
            _logger.warning("a write would be %s", replace(decision, outcome=judgement.would_be).summary())
        if decision.outcome in (Outcome.REFUSED, Outcome.QUARANTINED):
            raise AdmissionRefused(replace(decision, outcome=Outcome.REFUSED))
        return decision

    def _spans(self, fields: dict[str, Any]) -> tuple[Span, ...]:
        inspection = self._inspect(fields)
        if inspection.failure:
            raise DetectorUnavailable(f"{inspection.failure}, so nothing is let through")
        return inspection.record.spans

    def _masked(self, fields: dict[str, Any], apart: int = 0) -> dict[str, Any]:
        # The other store may return a mapping's keys in another order each time.
        return mask(fields, self._spans(fields), sort_keys=True, apart=apart)
