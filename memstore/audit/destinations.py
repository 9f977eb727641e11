"""Where memories go: to the gate alone in a dry run, or through it into a store."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from memstore.admission.decision import ID_COLLISION, Decision, Mode, Violation
from memstore.admission.fix import without_classes
from memstore.admission.inspection import declared_classes, with_waiver
from memstore.admission.judge import Draft, Judge, Judgement
from memstore.admission.options import parse_mode
from memstore.admission.repeats import values_in
from memstore.admission.rules import Document, Rulebook, read_rules
from memstore.audit.labels import GRADES
from memstore.audit.vocabulary import is_export
from memstore.model.errors import ConfigurationError, NotAStore
from memstore.model.namespaces import DEFAULT
from memstore.model.record import IMPORT, Record
from memstore.sources.discovery import STDIN, Source
from memstore.sources.entries import SourceRecord
from memstore.sources.fields import TENANT_KEYS, fold, segment
from memstore.storage.encoding import same_fields
from memstore.store import importing, pipeline
from memstore.store.changes import Context
from memstore.store.configuration import Configuration
from memstore.store.host import Store
from memstore.store.opening import saved_configuration, semantic_model
from memstore.store.saver import Saver
from memstore.store.session import Principal

# By their number in a batch, the memories whose finding was dismissed, and why.
Reasons = dict[int, str]

_GRADES_RULE: Document = {"id": "imported-grades", "classes": {grade: {} for grade in GRADES}}
_NO_RECORD = Record("", "", {"text": ""})
_COLLISION = Violation(
    ID_COLLISION, "another file, table or owner has a different memory with this id and namespace"
)


def _judge_under(*configurations: Configuration) -> Judge:
    """The rules of all, with a later one replacing an earlier one of the same id."""
    rules = {rule["id"]: rule for one in configurations for rule in (_GRADES_RULE, *one.rules)}
    rulebook = Rulebook(any(one.strict for one in configurations), list(rules.values()))
    return Judge(rulebook)


def configuration_of(rules: Sequence[str], semantic: bool) -> Configuration:
    strict, documents = read_rules(list(rules))
    return Configuration(strict=strict, rules=documents, semantic=semantic_model(semantic))


def _tenants(memory: dict[str, Any]) -> dict[str, str]:
    metadata = None if is_export(memory) else memory.get("metadata")
    pairs = metadata.items() if isinstance(metadata, dict) else ()
    return {fold(k): segment(v) for k, v in pairs if fold(k) in TENANT_KEYS and isinstance(v, str | int)}


class Destination:
    """A dry run: the gate judges each memory, and nothing is stored. `Import` adds the store."""

    dry_run = True

    def __init__(self, configuration: Configuration, mode: Mode, trust_policies: bool) -> None:
        self.judge, self.mode = _judge_under(configuration), mode
        self.notes: Counter[str] = Counter()
        self._configuration, self._trusted = configuration, trust_policies
        self._for_store: tuple[Configuration, Judge] | None = None

    def __reduce__(self) -> tuple[type["Destination"], tuple[Configuration, Mode, bool]]:
        return Destination, (self._configuration, self.mode, self._trusted)

    def admit(
        self, memories: list[dict[str, Any]], records: list[SourceRecord], source: Source, waived: Reasons
    ) -> list[Judgement]:
        """One judgement for each memory. `records` are what they were read from, all in one source."""
        saved = records[0].configuration if records else None
        if saved is None:
            return _decide(self.judge, memories, self.mode, trusted=self._trusted)
        # A memstore database is judged with its own rules, writers and waivers, and the new rules on top.
        if self._for_store is None or self._for_store[0] != saved:
            self._for_store = saved, _judge_under(saved, self._configuration)
        return _decide(self._for_store[1], memories, self.mode, trusted=True)

    def check(self, memories: list[dict[str, Any]]) -> list[Judgement]:
        """Judge in the mode `enforce`, and store nothing."""
        return _decide(self.judge, memories, Mode.ENFORCE, trusted=False)

    def objections(
        self, memory: dict[str, Any], record: SourceRecord, source: Source
    ) -> tuple[Violation, ...]:
        """Reasons to refuse the memory that the gate cannot know."""
        return ()

    def close(self) -> None:
        """A dry run holds nothing open."""


def _decide(judge: Judge, memories: list[dict[str, Any]], mode: Mode, *, trusted: bool) -> list[Judgement]:
    """As an import decides, less what only the store knows: duplicates, taken ids and the cap on pins."""
    drafts = [importing.draft_import(memory, judge, mode, trusted) for memory in memories]
    return judge.judge_many(drafts, mode)


class Import(Destination):
    """The store is opened for the first memory, so that a source with none leaves no empty store behind."""

    dry_run = False

    def __init__(
        self, location: str, wanted: Configuration, mode: str | None, trust_policies: bool, replaces: bool
    ) -> None:
        saved = None
        with suppress(NotAStore):  # if something else is there, opening it as a store says what
            saved = saved_configuration(location)
        if saved is not None:
            own = [rule for rule in saved.rules if rule["id"] != _GRADES_RULE["id"]]
            has_rules = wanted.strict or wanted.rules
            other_rules = has_rules and (saved.strict, own) != (wanted.strict, wanted.rules)
            if other_rules or (wanted.semantic and not saved.semantic):
                raise ConfigurationError("the store has other rules or detectors; see `memstore configure`")
        self._own_mode = parse_mode(mode, protective=True) if mode else None
        super().__init__(saved or wanted, self._own_mode or (saved or wanted).mode, trust_policies)
        self._location, self._replaces = location, replaces
        self._sources: dict[tuple[str, str | None], importing.ImportSource] = {}
        self._store: Store | None = None
        # For the hash of each namespace and id, the hashes of its origin and its text in one number.
        self._first_seen: dict[int, int] = {}

    def objections(
        self, memory: dict[str, Any], record: SourceRecord, source: Source
    ) -> tuple[Violation, ...]:
        """Two files or tenants that both count from 1 would otherwise replace each other's memories."""
        tenants = _tenants(memory)
        if tenants and memory["namespace"] == DEFAULT:
            advice = f"if it tells people apart, use --namespace '{{{min(tenants)}}}'"
            self.notes[f"`{min(tenants)}` did not choose the namespace; {advice}"] += 1
        if "id" not in memory:
            return ()
        origin, text = (
            hash((part, *sorted(tenants.items()))) % 2**30
            for part in ((source.name, record.location.table), str(memory["text"]))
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

    def admit(
        self, memories: list[dict[str, Any]], records: list[SourceRecord], source: Source, waived: Reasons
    ) -> list[Judgement]:
        if not memories:
            return []
        if self._store is None:
            self._store = Store(self._location, rules=self._rules(), semantic=self._configuration.semantic)
        defined = self._configuration.classes
        if any((grade := m.get("resource_sensitivity")) in GRADES and grade not in defined for m in memories):
            self._configuration = replace(
                self._configuration, rules=[*self._configuration.rules, _GRADES_RULE]
            )
            self._store.configure(rules=self._rules())
            self.notes["the rule imported-grades was added, to define classes such as high"] += 1
        sources = [self._source_of(source.name, record.location.table) for record in records]
        changes = [
            WaivedImport(memory, self._trusted, sources[number], reason=waived[number])
            if number in waived
            else importing.Import(memory, self._trusted, sources[number])
            for number, memory in enumerate(memories)
        ]
        decisions = pipeline.write(self._store._engine, Principal(mode=self._own_mode), changes)
        for one in set(sources):
            one.end_batch()
        # A store keeps its records to itself, so the few that a report must locate are inspected again.
        return [
            Judgement(decision, self._inspected(memory) if decision.findings else _NO_RECORD)
            for memory, decision in zip(memories, decisions, strict=True)
        ]

    def _source_of(self, name: str, table: str | None) -> importing.ImportSource:
        if (name, table) not in self._sources:
            # Nothing says where standard input comes from, so each run is a source of its own.
            place = os.urandom(16).hex() if name == STDIN else name if "://" in name else Path(name).resolve()
            self._sources[name, table] = importing.ImportSource(f"{place}#{table or ''}", self._replaces)
        return self._sources[name, table]

    def _inspected(self, memory: dict[str, Any]) -> Record:
        (judgement,) = self.check([memory])
        return judgement.as_given or judgement.record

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
