"""Where memories go: to the gate alone in a dry run, or through it into a store."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from memstore.admission.decision import ID_COLLISION, Decision, Mode, Violation
from memstore.admission.fix import without_classes
from memstore.admission.inspection import declared_classes, with_waiver
from memstore.admission.judge import Draft, Judge, Judgement
from memstore.admission.options import parse_mode
from memstore.admission.repeats import values_in
from memstore.admission.rules import Document, Rulebook
from memstore.audit.findings import Case
from memstore.audit.job import Job
from memstore.audit.translation import folder_namespace, is_export, named_namespace
from memstore.audit.vocabulary import GRADES
from memstore.model.errors import ConfigurationError, InvalidInput, NotAStore
from memstore.model.namespaces import DEFAULT
from memstore.model.record import IMPORT, Record
from memstore.sources.discovery import STDIN, Source
from memstore.sources.fields import ORGANISATION_KEYS, SESSION_KEYS, TENANT_KEYS, fold, segment
from memstore.storage.memories import Selection, same_fields
from memstore.store import importing, pipeline
from memstore.store.changes import Context
from memstore.store.configuration import Configuration
from memstore.store.host import Store
from memstore.store.opening import saved_configuration
from memstore.store.saver import Saver
from memstore.store.session import Principal

_GRADES_RULE: Document = {"id": "imported-grades", "classes": {grade: {} for grade in GRADES}}
_NO_RECORD = Record("", "", {"text": ""})
_COLLISION = Violation(
    ID_COLLISION, "another file, table or owner has a different memory with this id and namespace"
)


def _judge_under(*configurations: Configuration) -> Judge:
    """The rules of all, with a later one replacing an earlier one of the same id."""
    rules = {rule["id"]: rule for one in configurations for rule in (_GRADES_RULE, *one.rules)}
    return Judge(Rulebook(any(one.strict for one in configurations), list(rules.values())))


def _tenants(memory: dict[str, Any]) -> dict[str, str]:
    metadata = None if is_export(memory) else memory.get("metadata")
    pairs = metadata.items() if isinstance(metadata, dict) else ()
    return {fold(k): segment(v) for k, v in pairs if fold(k) in TENANT_KEYS and isinstance(v, str | int)}


def _copy_key(memory: dict[str, Any]) -> int:
    return hash((*memory["text"].split(), *sorted(_tenants(memory).items())))


class _Imported(NamedTuple):
    """Of one namespace: the values that each tenant key has, and the memories of earlier imports."""

    tenants: dict[str, set[str]]
    copies: set[int]


class Destination:
    """A dry run: the gate judges each memory, and nothing is stored. `Import` adds the store."""

    def __init__(self, job: Job, configuration: Configuration) -> None:
        self._job, self._configuration = job, configuration
        self.judge, self.mode = _judge_under(configuration), Mode(job.mode or configuration.mode)
        self.notes: Counter[str] = Counter()
        self._for_store: tuple[Configuration, Judge] | None = None

    def admit(self, cases: list[Case]) -> list[Judgement]:
        """One judgement for each case. They are of one source, and there is at least one."""
        memories, saved = [case.memory for case in cases], getattr(cases[0].entry, "configuration", None)
        if saved is None:
            return _decide(self.judge, memories, self.mode, trusted=self._job.trust_policies)
        # A memstore database is judged with its own rules, writers and waivers, and the new rules on top.
        if self._for_store is None or self._for_store[0] != saved:
            self._for_store = saved, _judge_under(saved, self._configuration)
        return _decide(self._for_store[1], memories, self.mode, trusted=True)

    def check(self, memories: list[dict[str, Any]]) -> list[Judgement]:
        """Judge in the mode `enforce`, and store nothing."""
        return _decide(self.judge, memories, Mode.ENFORCE, trusted=False)

    def objections(self, case: Case) -> tuple[Violation, ...]:
        """Reasons to refuse the memory that the gate cannot know."""
        return ()

    def check_tenant(self, memory: dict[str, Any], source: Source) -> None:
        """A dry run mixes nobody's memories. This one has yet to be given its namespace."""

    def close(self) -> None:
        """A dry run holds nothing open."""


def _decide(judge: Judge, memories: list[dict[str, Any]], mode: Mode, *, trusted: bool) -> list[Judgement]:
    """As an import decides, less what only the store knows: duplicates, taken ids and the cap on pins."""
    return judge.judge_many([importing.draft_import(one, judge, mode, trusted) for one in memories], mode)


class Import(Destination):
    """The store is opened for the first memory, so that a source with none leaves no empty store behind."""

    def __init__(self, job: Job, wanted: Configuration) -> None:
        saved = None
        with suppress(NotAStore):  # if something else is there, opening it as a store says what
            saved = saved_configuration(job.db)
        if saved is not None:
            own = [rule for rule in saved.rules if rule["id"] != _GRADES_RULE["id"]]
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
        self._store_exists = saved is not None
        self._imported: dict[str, _Imported] = {}

    def check_tenant(self, memory: dict[str, Any], source: Source) -> None:
        """Stop before tenants share a namespace that nobody chose, and tell of a copy that is left there."""
        if self._job.langgraph_items or not (tenants := _tenants(memory)):
            return
        named = named_namespace(memory)
        home = str(named or folder_namespace(source))
        there = self._imported_to(home)
        if self._job.namespace is not None:
            if self._job.namespace != "{namespace}" and _copy_key(memory) in there.copies:
                self.notes[f"an earlier import left a copy in `{home}`; erase it there if it has moved"] += 1
            return
        # One user's memories may well be about several customers, and from several sessions.
        for key in sorted(tenants.keys() & (ORGANISATION_KEYS if named else TENANT_KEYS - SESSION_KEYS)):
            there.tenants[key].add(tenants[key])
            if len(there.tenants[key]) > 1:
                earlier = "; a copy that an earlier import made stays until you erase it" * bool(there.copies)
                raise InvalidInput(
                    f"memories that differ in `{key}` would share a namespace: "
                    f"keep them apart with --namespace '{{{key}}}/{{namespace}}', "
                    f"or together with --namespace '{{namespace}}'{earlier}"
                )

    def _imported_to(self, namespace: str) -> _Imported:
        if namespace not in self._imported:
            there = self._imported[namespace] = _Imported(defaultdict(set), set())
            if self._store_exists:
                with self._store_for(set())._engine.reading() as session:
                    for record in chain.from_iterable(session.memories.pages(Selection(namespace))):
                        if record.namespace == namespace and record.writer == IMPORT:
                            there.copies.add(_copy_key(record.fields))
                            for key, tenant in _tenants(record.fields).items():
                                there.tenants[key].add(tenant)
        return self._imported[namespace]

    def objections(self, case: Case) -> tuple[Violation, ...]:
        """Two files or tenants that both count from 1 would otherwise replace each other's memories."""
        memory, tenants = case.memory, _tenants(case.memory)
        if tenants and memory["namespace"] == DEFAULT:
            advice = f"if it tells people apart, use --namespace '{{{min(tenants)}}}'"
            self.notes[f"`{min(tenants)}` did not choose the namespace; {advice}"] += 1
        if "id" not in memory:
            return ()
        origin, text = (
            hash((part, *sorted(tenants.items()))) % 2**30
            for part in ((case.source.name, case.entry.location.table), str(memory["text"]))
        )
        first = self._first_seen.setdefault(
            hash((str(memory["namespace"]), str(memory["id"]))), origin << 30 | text
        )
        if first % 2**30 == text:
            return ()
        if first >> 30 != origin:
            return (_COLLISION,)
        self.notes["an id came twice in one source; the later text is the newer version"] += 1
        return ()

    def admit(self, cases: list[Case]) -> list[Judgement]:
        store = self._store_for({str(case.memory.get("resource_sensitivity")) for case in cases})
        changes, trusted = list[importing.Import](), self._job.trust_policies
        for case in cases:
            source = self._source_of(case.source.name, case.entry.location.table)
            if case.dismissal:
                changes.append(WaivedImport(case.memory, trusted, source, reason=case.dismissal))
            else:
                changes.append(importing.Import(case.memory, trusted, source))
        decisions = pipeline.write(store._engine, Principal(mode=self._own_mode), changes)
        for source in {change.source for change in changes}:
            source.end_batch()
        # A store keeps its records to itself, so the few that a report must locate are inspected again.
        again = iter(self.check([c.memory for c, d in zip(cases, decisions, strict=True) if d.findings]))
        return [
            replace(next(again), decision=decision) if decision.findings else Judgement(decision, _NO_RECORD)
            for decision in decisions
        ]

    def _store_for(self, labels: set[str]) -> Store:
        """The store, which must define each of these labels that is a grade."""
        if self._store is None:
            self._store = Store(self._job.db, rules=self._rules(), semantic=self._configuration.semantic)
        if labels.intersection(GRADES).difference(self._configuration.classes):
            rules = [*self._configuration.rules, _GRADES_RULE]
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
