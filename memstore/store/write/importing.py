"""Bring memories in from another store, keeping their ids and times, and never twice."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from memstore.actions import POLICY_TYPES
from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, Violation
from memstore.admission.judge import Draft, Judge, Judgement
from memstore.admission.parsing import canonical, parse_memory
from memstore.classes import CLASS_NAME, PII_KINDS, by_precedence
from memstore.errors import InvalidInput
from memstore.namespaces import check_name
from memstore.record import HOST, IMPORT, Record, Span, Waiver
from memstore.storage.memories import Memories, comparable, same_fields
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.read.export import STORE_KEY
from memstore.store.write.changes import Change, Context
from memstore.store.write.pipeline import write
from memstore.store.write.saver import Saver, hold_for
from memstore.times import parse_time
from memstore.values.leaves import leaves
from memstore.values.putting_back import mentions_marker

_UNTRUSTED_POLICY = Violation(
    "untrusted-policy", "imported without `trust_policies`, so it restricts only itself and covers no query"
)
_OLDER = Violation("older-than-stored", "the stored memory was updated later than this one, so it stays")
_EARLIER_REFUSED = Violation(
    "earlier-refused", "a version before this held edit was refused, so it binds nothing and cannot come back"
)
_REPAIRABLE = {"resource_sensitivity", "verification_required", "allowed_action_hint", "priority", "governs"}


def import_all(
    engine: Engine, principal: Principal, items: Iterable[object], trusted: bool
) -> list[Decision]:
    """One decision for each item, though an exported edit that was held comes in as several versions."""
    histories: dict[int, set[str]] = {}
    memories = [[*_earlier_versions(item), item] for item in items]
    changes = [Import(version, trusted, histories) for versions in memories for version in versions]
    written, decisions = iter(write(engine, principal, changes)), []
    for versions in memories:
        *earlier, last = islice(written, len(versions))
        if any(decision.outcome is Outcome.REFUSED for decision in earlier):
            last = replace(last, warnings=(*last.warnings, _EARLIER_REFUSED))
        decisions.append(last)
    return decisions


def _earlier_versions(item: object) -> list[dict[str, Any]]:
    """They go wherever the item goes, since a caller may have given it another id or namespace."""
    if not (isinstance(item, Mapping) and item.get("id") and isinstance(item.get(STORE_KEY), Mapping)):
        return []
    earlier = item[STORE_KEY].get("earlier")
    names = {name: item.get(name) for name in ("id", "namespace")}
    return [{**version, **names} for version in earlier] if _is_list_of_objects(earlier) else []


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, Mapping) for each in value)


@dataclass
class Import(Change):
    """It finds its stored twin only in `save`: an earlier record of the same batch may be that twin."""

    item: object
    trusted: bool
    # For the whole batch: the fields that each memory has had, since a source may repeat one id many times.
    histories: dict[int, set[str]]
    event: str = "import"
    reads = False

    def read(self, session: Session, principal: Principal) -> list[Record]:
        return []

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        self._judge = context.judge
        return draft_import(self.item, context.judge, context.mode, self.trusted)

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        record, memories = judgement.record, saver.session.memories
        if record.fields.get("memory_type") in POLICY_TYPES and not record.is_policy:
            judgement = judgement.warned(_UNTRUSTED_POLICY)
        if judgement.is_refused:
            return saver.save(self.event, judgement)
        # An earlier run may have had another mode.
        given = judgement.as_given or record
        forms = [given, *self._judge.repairs(given)]
        supersede = not self._knows_better(memories, record)
        stored = _twin(memories, judgement, forms)
        if stored is None:
            return saver.add(self.event, judgement, keep_times=True, supersede=supersede)

        record = replace(record, id=stored.id)
        if stored.retired_by == HOST:
            fields = canonical({**record.fields, "status": stored.fields.get("status")})
            record = replace(record, fields=fields, retired_by=HOST)
            forms.append(record)
        judgement = replace(judgement, record=record)
        seen = not self._history(memories, stored).isdisjoint(map(comparable, forms))
        gains = (stored.hold and not hold_for(judgement, stored)) or (
            record.is_policy and not stored.is_policy
        )
        same = any(same_fields(form, stored) for form in forms)
        # Only its time tells a return to earlier content from a second run over that content.
        returns = record.updated_at > stored.updated_at and not same
        if seen and not ((gains or returns) and stored.writer == IMPORT):
            return saver.note_duplicate(self.event, judgement, stored)
        if stored.writer not in (IMPORT, record.writer):
            judgement = judgement.refused(ids.ID_TAKEN, "a memory that was not imported already has this id")
        elif record.updated_at and record.updated_at < stored.updated_at and not same:
            return saver.note_duplicate(self.event, judgement.warned(_OLDER), stored)
        elif stored.spans and mentions_marker(
            record.fields, [*self._judge.rulebook.classes, *stored.classes]
        ):
            judgement = judgement.refused(
                ids.MARKER, "a withheld marker would replace a stored value; use `update`"
            )
        return saver.save(self.event, judgement, stored, keep_times=True, supersede=supersede)

    def _knows_better(self, memories: Memories, record: Record) -> bool:
        """An export gives each memory its own status, and the host may have undone a supersession."""
        if "supersedes" not in record.fields or not (
            isinstance(self.item, Mapping) and STORE_KEY in self.item
        ):
            return False
        target = memories.find(record.namespace, record.fields["supersedes"])
        return target is None or target.updated_at >= record.created_at

    def _history(self, memories: Memories, stored: Record) -> set[str]:
        if stored.ref not in self.histories:
            self.histories[stored.ref] = set(map(comparable, memories.past_versions(stored)))
        self.histories[stored.ref].add(comparable(stored))
        return self.histories[stored.ref]


def _twin(memories: Memories, judgement: Judgement, forms: Sequence[Record]) -> Record | None:
    """The memory that an earlier import made of the same record."""
    record = judgement.record
    if record.id:
        return memories.find(record.namespace, record.id)
    if not (judgement.as_given or record.is_policy):
        return None  # only these can have come over in another form, or with less standing
    twins = (twin for form in forms for twin in memories.with_same_fields(form))
    imported = (twin for twin in twins if twin.writer in (IMPORT, record.writer))
    return min(imported, key=lambda twin: (bool(twin.hold), not twin.is_policy), default=None)


def draft_import(item: object, judge: Judge, mode: Mode, trusted: bool) -> Draft:
    """Unlike a new memory, an imported one may hold markers: they are what its source has."""
    try:
        record = _parse(item, judge, trusted)
    except InvalidInput as error:
        return Judgement.refusing(ids.SCHEMA, str(error))
    # What awaited review where it came from awaits it here, even if this mode would refuse or repair it.
    return judge.judge(record, Mode.QUARANTINE) if record.hold and mode.protective else record


def _parse(item: object, judge: Judge, trusted: bool) -> Record:
    memory = dict(item) if isinstance(item, Mapping) else item
    extra = {}
    if isinstance(memory, dict):
        extra = {name: memory.pop(name, None) for name in ("created_at", "updated_at", STORE_KEY)}
    record = parse_memory(memory, writer=IMPORT, classes=judge.rulebook.classes)
    created_at, updated_at = (
        0.0 if extra[name] is None else parse_time(extra[name], f"`{name}`").timestamp()
        for name in ("created_at", "updated_at")
    )
    if not all(moment < 2**37 for moment in (created_at, updated_at)):
        raise InvalidInput("`created_at` and `updated_at` must be before the year 6000")
    writer = HOST if trusted and record.fields.get("memory_type") in POLICY_TYPES else IMPORT
    record = replace(
        record, writer=writer, created_at=created_at or updated_at, updated_at=updated_at or created_at
    )
    if extra[STORE_KEY] is None:
        return record
    try:
        record = _with_exported_state(record, extra[STORE_KEY], trusted)
        if record.repair:
            parse_memory({**record.fields, **record.repair}, writer=IMPORT, classes=judge.rulebook.classes)
        return record
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InvalidInput(
            f"`{STORE_KEY}` is not as `export` wrote it, or the memory was edited since"
        ) from None


def _with_exported_state(record: Record, known: Mapping[str, Any], trusted: bool) -> Record:
    """What adds protection is always taken over. What lifts any, or speaks as the host, needs trust."""
    lengths = {leaf.path: len(leaf.text) for leaf in leaves(record.fields)}
    listed = known.get("spans", ())
    # A kind shows a value to more readers than its class alone does.
    kinds = (trusted and known.get("kinds")) or [""] * len(listed)
    spans = tuple(
        Span(tuple(s[0]), *s[1:])._replace(kind=kind, tag="") for s, kind in zip(listed, kinds, strict=True)
    )
    for span in spans:
        whole_numbers = type(span.start) is int and type(span.end) is int
        inside = whole_numbers and 0 <= span.start < span.end <= lengths[span.path]
        if (
            not inside
            or span.extent not in ("value", "unsure", "declared")
            or span.kind not in ("", *PII_KINDS)
        ):
            raise ValueError("not a span")
    classes = by_precedence([*known.get("classes", ()), *(span.sensitivity for span in spans)])
    if not all(re.fullmatch(CLASS_NAME, name) for name in classes):
        raise ValueError("not a class")
    writer = check_name(known.get("writer", IMPORT), "writer")
    if not _REPAIRABLE.issuperset(repair := dict(known.get("repair", ()))):
        raise ValueError("not a repair")
    if not _is_list_of_objects(known.get("earlier", [])):
        raise ValueError("not versions")
    record = replace(
        record,
        classes=classes,
        spans=spans,
        hold=("rescan" if known.get("held_by_rescan") else "write") if known.get("held") else None,
        repair=repair or None,
        retired_by=check_name(known["retired_by"], "writer")
        if record.is_retired and "retired_by" in known
        else None,
    )
    if not trusted:
        return replace(record, writer=IMPORT if writer == HOST else writer)
    return replace(
        record,
        writer=writer,
        waivers=tuple(
            Waiver(*(check_name(part, "waiver") for part in pair)) for pair in known.get("waivers", ())
        ),
        approved_rules=tuple(check_name(rule, "rule") for rule in known.get("approved_rules", ())),
    )
