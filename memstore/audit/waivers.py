"""Import a memory whose finding was dismissed, as if the host had waived it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from memstore.admission.decision import Decision
from memstore.admission.fix import without_classes
from memstore.admission.inspection import declared_classes, with_waiver
from memstore.admission.judge import Draft, Judgement
from memstore.admission.repeats import values_in
from memstore.record import IMPORT, Record
from memstore.storage.memories import same_fields
from memstore.store.write.changes import Context
from memstore.store.write.importing import Import
from memstore.store.write.saver import Saver


@dataclass
class WaivedImport(Import):
    """It waives what was detected. A class that the source declares is no false alarm, and stays."""

    event: str = "waive"
    reason: str = field(kw_only=True)

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        judge = context.judge
        self._earlier_forms: list[Record] = []
        draft = super().judge(context, versions)
        if isinstance(draft, Judgement):
            return draft
        flagged = judge.inspector.inspect(draft).record
        self._earlier_forms = [flagged, judge.repaired(flagged)]
        classes = [name for name in flagged.classes if name not in declared_classes(draft.fields)]
        waived = without_classes(draft, classes)
        for name in classes:
            waived = with_waiver(waived, name)
        reason = judge.inspector.withhold(self.reason, values_in([flagged]))
        detail = {"waived": ", ".join(classes), "reason": reason}
        return replace(judge.judge(waived, context.mode), detail=detail)

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        """A run before the dismissal may have brought it over, repaired or held."""
        memories, record = saver.session.memories, judgement.record
        for form in () if judgement.is_refused else self._earlier_forms:
            twins = [memories.find(form.namespace, form.id)] if form.id else memories.with_same_fields(form)
            for stored in filter(None, twins):
                is_waived = set(stored.waivers) >= set(record.waivers)
                if stored.writer == IMPORT and same_fields(stored, form) and not is_waived:
                    again = replace(judgement, record=replace(record, id=stored.id))
                    return saver.save(self.event, again, stored, keep_times=True)
        return super().save(saver, judgement, versions)
