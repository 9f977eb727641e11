"""`Gate`: the write gate on its own, to use without a memstore database.

`check` only decides. The `screen_` methods guard a third party's store, which has no place for labels and no
review queue. There `repair` writes the text with its values withheld, `quarantine` refuses, and every read is
scanned afresh.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, ModeName, Outcome, refusal
from memstore.admission.inspection import Inspection
from memstore.admission.judge import Judge
from memstore.admission.options import as_batch, check_detectors, parse_mode
from memstore.admission.parsing import plain_fields
from memstore.admission.rules import Rulebook, Rules, read_rules
from memstore.detect.finding import Detector
from memstore.model.errors import AdmissionRefused, DetectorUnavailable, InvalidInput, InvalidMemory
from memstore.model.limits import MAX_MEMORY_BYTES
from memstore.model.record import HOST, Record, Span
from memstore.values.leaves import rebuilt, to_json
from memstore.values.putting_back import StrayMarker, adopt, refuse_markers, unmask
from memstore.values.withholding import in_plain_strings, markers_in, mask

_logger = logging.getLogger("memstore")


def _as_fields(content: Any) -> dict[str, Any]:
    """Wrap any content as a memory. The key `_` is too short to be withheld, and is no cue to a detector."""
    return {"text": "-", "metadata": content if isinstance(content, dict) else {"_": content}}


class Gate:
    """Decides as a store with the same options would, so it can guard somebody else's store."""

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        mode: ModeName = "enforce",
        detectors: Sequence[Detector] = (),
    ) -> None:
        self._mode = parse_mode(mode)
        self._judge = Judge(Rulebook(*read_rules(rules)), check_detectors(detectors))

    @property
    def mode(self) -> Mode:
        return self._mode

    def check(self, memory: Mapping[str, Any], *, writer: str = HOST) -> Decision:
        """The decision on one memory. A malformed one is refused by the rule `schema`."""
        draft = self._judge.draft(memory, self._mode, writer=writer)
        return self._judge.judge(draft, self._mode).decision

    def check_many(self, memories: Iterable[Mapping[str, Any]], *, writer: str = HOST) -> list[Decision]:
        drafts = [self._judge.draft(memory, self._mode, writer=writer) for memory in as_batch(memories)]
        return [judgement.decision for judgement in self._judge.judge_many(drafts, self._mode)]

    def withhold(self, text: str) -> str:
        """The text with each value replaced by a marker such as `[credential withheld]`."""
        if not isinstance(text, str):
            raise InvalidInput(f"the text must be a string, not {type(text).__name__}")
        if len(text) > MAX_MEMORY_BYTES:
            raise InvalidInput("the text is larger than the limit of 1 MiB")
        return self._judge.inspector.withhold(text)

    def screen_write(
        self,
        content: Mapping[str, Any],
        *,
        namespace: str = "",
        key: str = "",
        previous: Mapping[str, Any] | None = None,
    ) -> Mapping[str, Any]:
        """What a store with no place for labels may keep, or `AdmissionRefused`.

        `repair` gives the withheld form. A marker gets back its value from `previous`, the stored content.
        """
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
            # In `shadow`, a marker that was read in an earlier mode must still not overwrite its value.
            kept = self._admit(adopted, namespace, key) if self._mode.protective else unmask(adopted, ())[0]
            return cast(Mapping[str, Any], rebuilt(content, plain, kept["metadata"]))
        except StrayMarker as error:
            stray = refusal(ids.MARKER, str(error))
        raise InvalidMemory(stray)

    def screen_read(self, content: Any) -> Any:
        """What such a store returned, in the same shape, with a marker for each value."""
        if not self._mode.protective:
            return content
        plain = to_json(content)
        # Each item of a list of results may be handed back by itself, so each has its own numbers.
        apart = len(("metadata", "_", 0)) if isinstance(plain, list) else 0
        after = in_plain_strings(self._masked(_as_fields(plain), apart))["metadata"]
        return rebuilt(content, plain, after if isinstance(plain, dict) else after["_"])

    def screen_names(self, names: Mapping[str, Any]) -> None:
        """Refuse a value in an id or a user's name. It cannot be withheld: a marker would merge users."""
        for name, value in names.items():
            if self._spans(_as_fields({name: to_json(value)})):
                message = f"a value in `{name}` cannot be withheld; use an opaque id, or list it in `ignore`"
                raise AdmissionRefused(refusal(ids.VALUE_IN_NAME, message))

    def _admit(self, adopted: dict[str, Any], namespace: str, key: str) -> dict[str, Any]:
        inspection = self._inspect(adopted, namespace, key)
        decision = self._decide(inspection)
        real, kept = unmask(adopted, ())
        _, spans = unmask(adopted, inspection.record.spans)
        fresh = set(spans) - set(kept)
        handed_back = list(markers_in(adopted))
        # A new value is stored as a marker, which must not take the number of one that was handed back.
        written = in_plain_strings(mask(real, fresh, taken=[marker.text for _, marker in handed_back]))
        if handed_back:
            # The other store keeps no spans, so the next read must detect each old value again, or it leaks.
            swallowed = any(
                a.path == b.path and a.start < b.end and b.start < a.end for a in kept for b in fresh
            )
            found_again = Counter(marker.hidden for _, marker in markers_in(self._masked(written)))
            if swallowed or Counter(marker.hidden for _, marker in handed_back) - found_again:
                raise StrayMarker(handed_back[0][0], "a withheld marker whose value would show there")
        if decision.outcome is Outcome.REPAIRED:
            _logger.warning("a write was made with its values withheld: %s", decision.summary())
        return written

    def _adopted(self, fields: dict[str, Any], previous: Mapping[str, Any] | None) -> dict[str, Any]:
        classes = self._judge.rulebook.classes
        shown = self._masked(_as_fields(to_json(previous))) if previous else {}
        if not (self._mode.protective or any(markers_in(shown))):
            return fields
        if self._mode is Mode.REPAIR and not previous and refuse_markers(fields, classes, unless_quoted=True):
            return fields  # nothing is stored yet, so no value can be lost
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


def gate_or_default(gate: Gate | None) -> Gate:
    if not isinstance(gate, Gate | None):
        raise InvalidInput(f"`gate` must be a Gate, not {type(gate).__name__}")
    return Gate() if gate is None else gate
