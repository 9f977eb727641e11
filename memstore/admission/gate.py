"""The gate by itself, with no store behind it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from memstore.admission.decision import SCHEMA, Decision, refusal
from memstore.admission.judge import Judge
from memstore.admission.options import check_detectors, parse_mode, semantic_model
from memstore.admission.parsing import as_batch, parse_memory
from memstore.admission.rule_files import Rules, read_rules
from memstore.admission.rules import Rulebook
from memstore.detect import Detector
from memstore.errors import InvalidInput
from memstore.limits import MAX_MEMORY_BYTES
from memstore.record import HOST, Record


class Gate:
    """Decides as a store with the same options would, so it can guard somebody else's store."""

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        mode: str = "enforce",
        detectors: Sequence[Detector] = (),
        semantic: bool | str = False,
    ) -> None:
        self._mode = parse_mode(mode)
        self._judge = Judge(
            Rulebook(*read_rules(rules)), check_detectors(detectors), semantic_model(semantic)
        )

    def check(self, memory: Mapping[str, Any], *, writer: str = HOST) -> Decision:
        """The decision on one memory. A malformed one is refused by the rule `schema`."""
        return self.check_many([memory], writer=writer)[0]

    def check_many(self, memories: Iterable[Mapping[str, Any]], *, writer: str = HOST) -> list[Decision]:
        parsed: list[Record | Decision] = []
        for memory in as_batch(memories):
            try:
                parsed.append(parse_memory(memory, writer=writer, classes=self._judge.rulebook.classes))
            except InvalidInput as error:
                parsed.append(refusal(SCHEMA, str(error)))
        verdicts = iter(
            self._judge.judge_many([item for item in parsed if isinstance(item, Record)], self._mode)
        )
        return [next(verdicts).decision if isinstance(item, Record) else item for item in parsed]

    def withhold(self, text: str) -> str:
        """The text with each value replaced by a marker such as `[credential withheld]`."""
        if not isinstance(text, str):
            raise InvalidInput(f"the text must be a string, not {type(text).__name__}")
        if len(text) > MAX_MEMORY_BYTES:
            raise InvalidInput("the text is larger than the limit of 1 MiB")
        return self._judge.withhold(text)
