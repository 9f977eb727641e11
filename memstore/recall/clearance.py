"""What a reader must be cleared for, as a few bits that the index keeps beside each word and each vector."""

from collections.abc import Collection, Iterable

from memstore.model.classes import PII_CLEARANCES
from memstore.model.record import Span

# The low bits of a term. A class that gets no bit is left out of the index, as a credential always is.
_BITS = 16
ALL_BITS = (1 << _BITS) - 1


class ClearanceBits:
    """Gives each class of a store, and each kind of personal data, its bit."""

    def __init__(self, classes: Iterable[str]) -> None:
        names = [*PII_CLEARANCES, *(name for name in classes if name not in ("credential", "pii"))]
        self._bits = {name: 1 << place for place, name in enumerate(names[:_BITS])}
        self._bits["pii"] = (1 << len(PII_CLEARANCES)) - 1

    def required_by(self, spans: Iterable[Span]) -> int | None:
        """For text that lies under all of these spans. None if nobody may find it."""
        required = 0
        for span in spans:
            bits = self._bits.get(f"{span.sensitivity}:{span.kind}" if span.kind else span.sensitivity)
            if bits is None:
                return None
            required |= bits
        return required

    def of_reader(self, clearance: Collection[str]) -> int:
        cleared = 0
        for name in clearance:
            cleared |= self._bits.get(name, 0)
        return cleared

    def hidden(self, spans: Iterable[Span], cleared: int) -> list[Span]:
        """The spans that a search does not look behind, for a reader who has these bits."""
        return [span for span in spans if (bits := self.required_by([span])) is None or bits & ~cleared]
