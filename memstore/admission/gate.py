"""The gate by itself, with no store behind it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from memstore.admission.decision import Decision, Mode, ModeName
from memstore.admission.judge import Judge
from memstore.admission.options import as_batch, check_detectors, parse_mode
from memstore.admission.rules import Rulebook, Rules, read_rules
from memstore.admission.screening import Screen
from memstore.detect import Detector
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_MEMORY_BYTES
from memstore.model.record import HOST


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
        self._screen = Screen(self._judge, self._mode)

    @property
    def mode(self) -> Mode:
        return self._mode

    def check(self, memory: Mapping[str, Any], *, writer: str = HOST) -> Decision:
        """The decision on one memory. A malformed one is refused by the rule `schema`."""
        return self.check_many([memory], writer=writer)[0]

    def check_many(self, memories: Iterable[Mapping[str, Any]], *, writer: str = HOST) -> list[Decision]:
        drafts = [self._judge.draft(memory, self.mode, writer=writer) for memory in as_batch(memories)]
        return [judgement.decision for judgement in self._judge.judge_many(drafts, self.mode)]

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
        return self._screen.admitted(content, namespace, key, previous)

    def screen_read(self, content: Any) -> Any:
        """What such a store returned, in the same shape, with a marker for each value."""
        return self._screen.shown(content)

    def screen_names(self, names: Mapping[str, Any]) -> None:
        """Refuse a value in what names a memory or its owner: a marker would merge one user with another."""
        self._screen.require_ordinary(names)


def gate_or_default(gate: Gate | None) -> Gate:
    if not isinstance(gate, Gate | None):
        raise InvalidInput(f"`gate` must be a Gate, not {type(gate).__name__}")
    return Gate() if gate is None else gate
