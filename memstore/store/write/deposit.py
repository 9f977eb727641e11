"""Take in values that the host has located elsewhere, each as a memory of its own, and give their refs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode
from memstore.admission.judge import Draft, Judgement
from memstore.admission.parsing import parse_memory
from memstore.admission.repeats import Value
from memstore.errors import InvalidInput
from memstore.record import IMPORT, Record, Span
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.write import pipeline
from memstore.store.write.changes import Change, Context
from memstore.store.write.saver import Saver
from memstore.values.refs import ref_of

_BATCH = 500


@dataclass(repr=False)
class Deposit(Change):
    """A value between the words that it is to be found by. The same one again stores nothing."""

    before: str
    value: Value
    after: str
    source: str
    namespace: str
    # Once it is carried out: a ref that stands for exactly the value, or else why there is none.
    ref: str | None = field(default=None, init=False)
    problem: str = field(default="", init=False)
    event: str = "import"
    reads = False

    def read(self, session: Session, principal: Principal) -> list[Record]:
        return []

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        classes, sensitivity = context.judge.rulebook.classes, self.value.sensitivity
        memory = {"text": self.before + self.value.text + self.after, "source": self.source}
        if sensitivity in classes:  # declared, so that no rescan lifts it for want of the words that it had
            memory["resource_sensitivity"] = sensitivity
        try:
            record = parse_memory(memory, writer=IMPORT, classes=classes, namespace=self.namespace)
        except InvalidInput as error:
            return Judgement.refusing(ids.SCHEMA, str(error))
        span = Span(("text",), len(self.before), len(self.before + self.value.text), *self.value[1:])
        record = replace(record, classes=(sensitivity,), spans=(span,))
        return context.judge.judge(record, context.mode, [self.value])

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        memories, decision = saver.session.memories, judgement.decision
        twins = () if judgement.is_refused else memories.with_same_fields(judgement.record)
        now = saver.session.now
        stored = next((twin for twin in twins if not twin.has_expired(now) and self._span_in(twin)), None)
        if stored and stored.retained_until:
            saver.restart_period(stored)
        elif stored is None:
            decision = saver.save(self.event, judgement)
            stored = None if judgement.is_refused else memories.find(self.namespace, str(decision.id))
        span = stored and self._span_in(stored)
        if stored and span and not stored.hold:
            self.ref = ref_of(stored, span)
        elif stored:
            self.problem = "held for review; approve it with `memstore review`, and run this again"
        else:
            self.problem = "refused: " + "; ".join(f"{v.message} [{v.rule}]" for v in decision.violations)
        return decision

    def _span_in(self, record: Record) -> Span | None:
        # Memories count as the same whatever their line ends, and values do not.
        text, place = record.fields["text"], (("text",), len(self.before))
        exact = (s for s in record.spans if s[:2] == place and text[s.start : s.end] == self.value.text)
        return next(exact, None)


def deposit(engine: Engine, deposits: Sequence[Deposit]) -> None:
    """Whatever the store's mode, the gate adds the fields that restrict each, since a file has none."""
    for start in range(0, len(deposits), _BATCH):
        pipeline.write(engine, Principal(mode=Mode.REPAIR), deposits[start : start + _BATCH])
