"""An import: the examiner whose memories go through the gate into a store."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from memstore.admission.decision import ID_COLLISION, Decision, Outcome, Violation
from memstore.admission.fix import without_classes
from memstore.admission.inspection import declared_classes, with_waiver
from memstore.admission.judge import Draft, Judgement
from memstore.admission.options import parse_mode
from memstore.admission.repeats import values_in
from memstore.admission.rules import Document
from memstore.audit.baseline import Baseline
from memstore.audit.examiner import GRADES_RULE, PLAINTEXT, Examiner
from memstore.audit.findings import Case
from memstore.audit.job import Job
from memstore.audit.translation import BrokenRecord, Translation, folder_namespace, is_export, named_namespace
from memstore.audit.vocabulary import GRADES
from memstore.model.errors import ConfigurationError, InvalidInput, NotAStore
from memstore.model.namespaces import DEFAULT
from memstore.model.record import IMPORT, Record
from memstore.sources.discovery import STDIN, Source
from memstore.sources.entries import SourceRecord
from memstore.sources.fields import ORGANISATION_KEYS, SESSION_KEYS, TENANT_KEYS, fold, segment
from memstore.storage.memories import Selection, same_fields
from memstore.store import importing, pipeline
from memstore.store.changes import Context
from memstore.store.configuration import Configuration
from memstore.store.host import Store
from memstore.store.opening import saved_configuration
from memstore.store.saver import Saver
from memstore.store.session import Principal

_NO_RECORD = Record("", "", {"text": ""})
_COLLISION = Violation(
    ID_COLLISION, "another file, table or owner has a different memory with this id and namespace"
)


def _tenants(memory: dict[str, Any]) -> dict[str, str]:
    metadata = None if is_export(memory) else memory.get("metadata")
    pairs = metadata.items() if isinstance(metadata, dict) else ()
    return {fold(k): segment(v) for k, v in pairs if fold(k) in TENANT_KEYS and isinstance(v, str | int)}


def _copy_key(memory: dict[str, Any]) -> int:
    return hash((*memory["text"].split(), *sorted(_tenants(memory).items())))


class Importer(Examiner):
    """The store is opened for the first memory, so that a source with none leaves no empty store behind."""

    def __init__(self, job: Job, wanted: Configuration, baseline: Baseline) -> None:
        saved = None
        with suppress(NotAStore):  # if something else is there, opening it as a store says what
            saved = saved_configuration(job.db)
        if saved is not None:
            own = [rule for rule in saved.rules if rule["id"] != GRADES_RULE["id"]]
            has_rules = wanted.strict or wanted.rules
            other_rules = has_rules and (saved.strict, own) != (wanted.strict, wanted.rules)
            if other_rules or (wanted.semantic and not saved.semantic):
                raise ConfigurationError("the store has other rules or detectors; see `memstore configure`")
        self._own_mode = parse_mode(job.mode, protective=True) if job.mode else None
        super().__init__(job, saved or wanted)
        self._sources: dict[tuple[str, str | None], importing.ImportSource] = {}
        self._store: Store | None = None
        # For the hash of each namespace and id, the hashes of its origin and its text in one number.
        self._first_seen: dict[int, int] = {}
        self._store_exists, self._baseline = saved is not None, baseline
        # By namespace: the memories of earlier imports, and the values that each tenant key has.
        self._copies: dict[str, set[int]] = {}
        self._tenants_in: dict[tuple[str, str], set[str]] = defaultdict(set)

    def check_tenants(self, sources: list[Source]) -> None:
        """Before anything is stored. A pipe has no size, and can be read only once."""
        for source in (source for source in sources if source.size and self._job.namespace is None):
            for record in (entry for entry in source.entries() if isinstance(entry, SourceRecord)):
                with suppress(BrokenRecord):
                    self._check_tenant(Translation(record, self.vocabulary).memory, source)

    def _place(self, memory: dict[str, Any], record: SourceRecord) -> None:
        self._check_tenant(memory, self._source)
        super()._place(memory, record)

    def _check_tenant(self, memory: dict[str, Any], source: Source) -> None:
        """Stop before tenants share a namespace that nobody chose, and tell of a copy that is left there."""
        if self._job.langgraph_items or not (tenants := _tenants(memory)):
            return
        named = named_namespace(memory)
        home = str(named or folder_namespace(source))
        copies = self._imported_to(home)
        if self._job.namespace is not None:
            if self._job.namespace != "{namespace}" and _copy_key(memory) in copies:
                self.notes[f"an earlier import left a copy in `{home}`; erase it there if it has moved"] += 1
            return
        # One user's memories may well be about several customers, and from several sessions.
        for key in sorted(tenants.keys() & (ORGANISATION_KEYS if named else TENANT_KEYS - SESSION_KEYS)):
            self._tenants_in[home, key].add(tenants[key])
            if len(self._tenants_in[home, key]) > 1:
                earlier = "; a copy that an earlier import made stays until you erase it" * bool(copies)
                raise InvalidInput(
                    f"memories that differ in `{key}` would share a namespace: "
                    f"keep them apart with --namespace '{{{key}}}/{{namespace}}', "
                    f"or together with --namespace '{{namespace}}'{earlier}"
                )

    def _imported_to(self, namespace: str) -> set[int]:
        if namespace not in self._copies and self._store_exists:
            copies = self._copies[namespace] = set()
            with self._store_for(set())._engine.reading() as session:
                for record in chain.from_iterable(session.memories.pages(Selection(namespace))):
                    if record.namespace == namespace and record.writer == IMPORT:
                        copies.add(_copy_key(record.fields))
                        for key, tenant in _tenants(record.fields).items():
                            self._tenants_in[namespace, key].add(tenant)
        return self._copies.get(namespace, set())

    def _objections(self, case: Case) -> tuple[Violation, ...]:
        """Two files or tenants that both count from 1 would otherwise replace each other's memories."""
        memory, tenants = case.memory, _tenants(case.memory)
        if tenants and memory["namespace"] == DEFAULT:
            advice = f"if it tells people apart, use --namespace '{{{min(tenants)}}}'"
            self.notes[f"`{min(tenants)}` did not choose the namespace; {advice}"] += 1
        if "id" not in memory:
            return ()
        owners, place = sorted(tenants.items()), (case.source.name, case.entry.location.table)
        origin, text = (hash((part, *owners)) % 2**30 for part in (place, str(memory["text"])))
        key = hash((str(memory["namespace"]), str(memory["id"])))
        first = self._first_seen.setdefault(key, origin << 30 | text)
        if first % 2**30 == text:
            return ()
        if first >> 30 != origin:
            return (_COLLISION,)
        self.notes["an id came twice in one source; the later text is the newer version"] += 1
        return ()

    def _admit(self, cases: list[Case]) -> list[Judgement]:
        store = self._store_for({str(case.memory.get("resource_sensitivity")) for case in cases})
        changes, trusted = list[importing.Import](), self._job.trust_policies
        reasons = dict(self._dismissals(cases)) if self._job.baseline and self._baseline.dismisses else {}
        for case in cases:
            source = self._source_of(case.source.name, case.entry.location.table)
            if reason := reasons.get(case.number):
                changes.append(WaivedImport(case.memory, trusted, source, reason=reason))
            else:
                changes.append(importing.Import(case.memory, trusted, source))
        decisions = pipeline.write(store._engine, Principal(mode=self._own_mode), changes)
        for source in {change.source for change in changes}:
            source.end_batch()
        # A store keeps its records to itself, so the few that a report must locate are inspected again.
        again = iter(self._check([c.memory for c, d in zip(cases, decisions, strict=True) if d.findings]))
        return [
            replace(next(again), decision=decision) if decision.findings else Judgement(decision, _NO_RECORD)
            for decision in decisions
        ]

    def _dismissals(self, cases: list[Case]) -> Iterator[tuple[int, str | None]]:
        """The number and the reason of each that a dry run would report and the baseline dismisses."""
        for case, judgement in zip(cases, self._check([case.memory for case in cases]), strict=True):
            decision = judgement.decision
            if not decision.findings:
                continue
            if decision.outcome is Outcome.ADMITTED:
                found = self.wording.occurrence(case, judgement, "exposed", PLAINTEXT)
            else:
                found = self.wording.occurrence(case, judgement, "refused", *decision.violations)
            if match := self._baseline.take(found, only_dismissed=True):
                self._result.counts["baselined"] += 1
                self._result.notes["a dismissed finding was imported with a waiver"] += 1
                self._baseline.seen[found.repeat].append((found, found.row, match))
                yield case.number, match.known.reason

    def _store_for(self, labels: set[str]) -> Store:
        """The store, which must define each of these labels that is a grade."""
        if self._store is None:
            self._store = Store(self._job.db, rules=self._rules(), semantic=self._configuration.semantic)
        if labels.intersection(GRADES).difference(self._configuration.classes):
            rules = [*self._configuration.rules, GRADES_RULE]
            self._configuration = replace(self._configuration, rules=rules)
            self._store.configure(rules=self._rules())
            self.notes["the rule imported-grades was added, to define classes such as high"] += 1
        return self._store

    def _source_of(self, name: str, table: str | None) -> importing.ImportSource:
        if (name, table) not in self._sources:
            # Nothing says where standard input comes from, so each run is a source of its own.
            place = os.urandom(16).hex() if name == STDIN else name if "://" in name else Path(name).resolve()
            self._sources[name, table] = importing.ImportSource(f"{place}#{table or ''}", self._job.replace)
        return self._sources[name, table]

    def _rules(self) -> list[str | Document]:
        return [*(["strict"] if self._configuration.strict else []), *self._configuration.rules]

    def close(self) -> None:
        if self._store is not None:
            self._store.close()


@dataclass
class WaivedImport(importing.Import):
    """Imports a memory whose finding was dismissed, as if the host had waived what was detected.

    A class that the source declares is no false alarm, and stays.
    """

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
