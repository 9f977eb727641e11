"""What a reader must be cleared for, as a few bits that the index keeps beside each word and each vector."""

from collections.abc import Collection, Iterable

from memstore.model.classes import PII_CLEARANCES
from memstore.model.record import Span

# The low bits of a term. A class beyond them is in no index, as a credential never is.
NEED_BITS = 16
EVERYTHING = (1 << NEED_BITS) - 1


class Needs:
    def __init__(self, classes: Iterable[str]) -> None:
        names = [*PII_CLEARANCES, *(name for name in classes if name not in ("credential", "pii"))]
        self._bits = {name: 1 << place for place, name in enumerate(names[:NEED_BITS])}
        self._bits["pii"] = (1 << len(PII_CLEARANCES)) - 1

    def of(self, spans: Iterable[Span]) -> int | None:
        """For text under all of these spans. None if nobody may find it."""
        need = 0
        for span in spans:
            bits = self._bits.get(f"{span.sensitivity}:{span.kind}" if span.kind else span.sensitivity)
            if bits is None:
                return None
            need |= bits
        return need

    def met_by(self, clearance: Collection[str]) -> int:
        met = 0
        for name in clearance:
            met |= self._bits.get(name, 0)
        return met

    def hidden(self, spans: Iterable[Span], met: int) -> list[Span]:
        """The spans that a search does not look behind, for a reader who meets these needs."""
        return [span for span in spans if (need := self.of([span])) is None or need & ~met]
