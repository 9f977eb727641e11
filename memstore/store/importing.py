"""Bring memories in from another store, keeping their ids and times, and never twice."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, StrictBool, StrictInt

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, Violation
from memstore.admission.judge import Draft, Judge, Judgement
from memstore.admission.parsing import canonical, parse_memory
from memstore.admission.repeats import Value
from memstore.model.actions import POLICY_TYPES
from memstore.model.classes import CLASS_NAME, PII_KINDS, by_precedence
from memstore.model.errors import InvalidInput
from memstore.model.namespaces import check_name
from memstore.model.origins import ACTING_FIELDS, Proposal
from memstore.model.record import HOST, IMPORT, Path, Record, Span, Waiver
from memstore.model.times import AmbiguousDate, read_time, readings_of
from memstore.storage.memories import Memories, comparable, same_fields
from memstore.storage.runs import RunRow
from memstore.store import runs
from memstore.store.changes import Change, Context, record_of
from memstore.store.engine import Engine
from memstore.store.export import STORE_KEY
from memstore.store.pipeline import write
from memstore.store.saver import Saver, hold_for
from memstore.store.session import Principal, Session
from memstore.values.leaves import leaves
from memstore.values.putting_back import mentions_marker
from memstore.values.refs import ref_of

_UNTRUSTED_POLICY = Violation(
    "untrusted-policy", "imported without `trust_policies`, so it restricts only itself and covers no query"
)
_OLDER = Violation("older-than-stored", "the stored memory was updated later than this one, so it stays")
_EARLIER_REFUSED = Violation(
    "earlier-refused", "a version before this held edit was refused, so it binds nothing and cannot come back"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_VALUES_PER_WRITE = 500
_REPAIRABLE = {"resource_sensitivity", "verification_required", "allowed_action_hint", "priority", "governs"}
_Name = Annotated[str, AfterValidator(partial(check_name, what="a name"))]
_Class = Annotated[str, Field(pattern=f"^(?:{CLASS_NAME})$")]
_Extent = Literal["value", "unsure", "declared"]


class _Exported(BaseModel, defer_build=True):
    """What an export has under `STORE_KEY`."""

    writer: _Name = IMPORT
    held: bool = False
    held_by_rescan: bool = False
    classes: list[_Class] = []
    spans: list[tuple[Path, StrictInt, StrictInt, _Class, _Extent]] = []
    kinds: list[str] = []
    waivers: list[tuple[_Name, _Name]] = []
    approved_rules: tuple[_Name, ...] = ()
    repair: dict[str, Any] = {}
    retired_by: _Name | None = None
    origins: list[Any] = []
    endorsed: StrictBool = False
    proposes: tuple[Literal["edit", "supersede", "forget"], _Name, float, dict[str, Any] | None] | None = None
    earlier: list[dict[str, Any]] = []


class ImportSource:
    """A file, table or caller that memories come from. Two that count from 1 must not overwrite each other.

    Each imported memory keeps a hash of its source's name. But a file may have been moved, another may have
    been saved in its place, and a caller may give no name. So the rows that share an id are compared too.
    """

    def __init__(self, name: str, replaces: bool = False) -> None:
        self.name, self.replaces = name, replaces
        # By the stored memory's source: how many shared ids hold the same memory, an edited one or another.
        self._shared: Counter[tuple[str, str]] = Counter()
        self.end_batch()

    def end_batch(self) -> None:
        self.uncompared: dict[tuple[str, str], Record] = {}
        # The fields that each memory has had, since a source may repeat one id many times.
        self.histories: dict[int, set[str]] = {}

    def digest(self, session: Session) -> str:
        return hashlib.sha256(ascii((session.configuration.salt, self.name)).encode()).hexdigest()[:32]

    def owns(self, session: Session, stored: Record, record: Record) -> bool:
        memories, owner = session.memories, session.memories.source_of(stored)
        has_our_name = owner == self.digest(session) or not (owner or self.name)
        if self.replaces or _is_same_memory(stored, record):
            return True
        if has_our_name and (not stored.id.isdecimal() or _is_edit(stored, record)):
            return True
        while self.uncompared:
            _, other = self.uncompared.popitem()
            if twin := memories.find(other.namespace, other.id):
                agrees = any(_agree(version, other) for version in memories.versions(twin))
                kind = "same" if agrees else "edited" if _is_edit(twin, other) else "other"
                self._shared[memories.source_of(twin), kind] += 1
        same, edited, others = (self._shared[owner, kind] for kind in ("same", "edited", "other"))
        if has_our_name:
            # One row may have been rewritten, if a name or a date vouches for it.
            return same + edited > 0 or others <= bool(self.name or record.created_at)
        return same > edited + others or (same == edited > 0 and not others)


def _is_edit(one: Record, other: Record) -> bool:
    """Whether the two texts share half of the words of the shorter."""
    ours, theirs = (set(re.findall(r"\w+", record.fields["text"].lower())) for record in (one, other))
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _is_same_memory(stored: Record, record: Record) -> bool:
    """Two sources do not pick the same UUID, or the same fraction of a second, by chance."""
    return bool(
        _UUID.fullmatch(stored.id) or (stored.created_at == record.created_at and stored.created_at % 1)
    )


def _agree(one: Record, other: Record) -> bool:
    """A repair changes other fields, and a later release may lift a key out of the metadata."""
    ours, theirs = (record.fields.get("metadata", {}) for record in (one, other))
    same_words = one.fields["text"].split() == other.fields["text"].split()
    return same_words and all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())


def _is_older(record: Record, stored: Record) -> bool:
    """An earlier release left a date that it could not read in the metadata, and stamped its own."""
    metadata = record.fields.get("metadata", {})
    lifted = (value for key, value in stored.fields.get("metadata", {}).items() if key not in metadata)
    return 0 < record.updated_at < stored.updated_at and not (
        stored.created_at % 1 and any(isinstance(value, str) and readings_of(value) for value in lifted)
    )


def import_all(
    engine: Engine, principal: Principal, items: Iterable[object], trusted: bool, source: ImportSource
) -> list[Decision]:
    """One decision for each item, though an exported edit that was held comes in as several versions."""
    memories = [[*_earlier_versions(item), item] for item in items]
    changes = [Import(version, trusted, source) for versions in memories for version in versions]
    written, decisions = iter(write(engine, principal, changes)), []
    for versions in memories:
        *earlier, last = islice(written, len(versions))
        if any(decision.outcome is Outcome.REFUSED for decision in earlier):
            last = replace(last, warnings=(*last.warnings, _EARLIER_REFUSED))
        decisions.append(last)
    return decisions


def _earlier_versions(item: object) -> list[dict[str, Any]]:
    """They go wherever the item goes, since a caller may have given it another id or namespace."""
    match item:
        case {"id": memory_id, "memstore": {"earlier": list(earlier)}, **rest} if memory_id:
            names = {"id": memory_id, "namespace": rest.get("namespace")}
            if all(isinstance(version, Mapping) for version in earlier):
                return [{**version, **names} for version in earlier]
    return []


@dataclass
class Import(Change):
    """It looks for a stored copy only in `save`, since an earlier record of the batch may be that copy."""

    item: object
    trusted: bool
    source: ImportSource
    event: str = "import"
    reads = False

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        self._judge = context.judge
        draft = draft_import(self.item, context.judge, context.mode, self.trusted)
        if (record := record_of(draft)).id:
            self.source.uncompared[record.namespace, record.id] = record
        self._given = self.item if isinstance(self.item, Mapping) and record.namespace else {}
        # An exported memory's run and origins are made safe as those of a live run are.
        known, safe = self._given.get(STORE_KEY) or {}, partial(runs.safe_name, context.engine)
        self._run = safe(known["run"]) if known.get("run") else None
        self._origins = list(map(safe, known.get("origins", ())))
        return draft

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        record, memories, judge = judgement.record, saver.session.memories, self._judge
        if record.fields.get("memory_type") in POLICY_TYPES and not record.is_policy:
            judgement = judgement.warned(_UNTRUSTED_POLICY)
        if judgement.is_refused:
            return saver.save(self.event, judgement)
        if self._run or self._origins:
            record = _with_trail(saver.session, record, self._run, self._origins)
            judgement = replace(judgement, record=record)
        # An earlier run may have had another mode.
        given = judgement.as_given or record
        forms = [given, *judge.repairs(judgement.unwaived or given)]
        supersede = not self._keeps_statuses(memories, record)
        stored = _stored_copy(memories, judgement, forms)
        if stored is None:
            self.source.uncompared.pop((record.namespace, record.id), None)  # no other source has this id
            decision = saver.add(self.event, judgement, keep_times=True, supersede=supersede)
            if record.id and decision.id:
                memories.set_source(record, self.source.digest(saver.session))
            return decision

        # If the caller names no source, another `created_at` is the only sign of another memory.
        is_dated = self._given.get("created_at") and not (self.source.name or self.source.replaces)
        is_other = is_dated and stored.created_at != record.created_at
        is_ours = not record.id or (self.source.owns(saver.session, stored, record) and not is_other)
        if is_ours and record.id:
            memories.set_source(stored, self.source.digest(saver.session))
        record = replace(record, id=stored.id)
        if stored.retired_by == HOST:
            fields = canonical({**record.fields, "status": stored.fields.get("status")})
            record = replace(record, fields=fields, retired_by=HOST)
            forms.append(record)
        judgement = replace(judgement, record=record)
        seen = not self._history(memories, stored).isdisjoint(map(comparable, forms))
        is_released = stored.hold and not hold_for(judgement, stored)
        gains = is_released or (record.is_policy and not stored.is_policy)
        same = any(same_fields(form, stored) for form in forms)
        # Only its time tells a return to earlier content from a second run over that content.
        returns = record.updated_at > stored.updated_at and not same
        if seen and not ((gains or returns) and stored.writer == IMPORT):
            return saver.note_duplicate(self.event, judgement, stored)
        if stored.writer not in (IMPORT, record.writer):
            judgement = judgement.refused(ids.ID_TAKEN, "a memory that was not imported already has this id")
        elif not (is_ours or same):
            judgement = judgement.refused(ids.ID_COLLISION, "another source gave this id to another memory")
        elif not same and _is_older(record, stored):
            return saver.note_duplicate(self.event, judgement.warned(_OLDER), stored)
        elif stored.spans and mentions_marker(record.fields, [*judge.rulebook.classes, *stored.classes]):
            judgement = judgement.refused(ids.MARKER, "a withheld marker would replace a value; use `update`")
        return saver.save(self.event, judgement, stored, keep_times=True, supersede=supersede)

    def _keeps_statuses(self, memories: Memories, record: Record) -> bool:
        """Whether to leave the memory that this one supersedes alone.

        An export gives each memory its own status, and the host may have undone a supersession.
        """
        if not ("supersedes" in record.fields and STORE_KEY in self._given):
            return False
        target = memories.find(record.namespace, record.fields["supersedes"])
        return target is None or target.updated_at >= record.created_at

    def _history(self, memories: Memories, stored: Record) -> set[str]:
        histories = self.source.histories
        if stored.ref not in histories:
            histories[stored.ref] = set(map(comparable, memories.past_versions(stored)))
        histories[stored.ref].add(comparable(stored))
        return histories[stored.ref]


def _with_trail(session: Session, record: Record, name: str | None, origins: list[str]) -> Record:
    """Memories that had read the same get one run here, so that a second import adds no steps."""
    key = hashlib.sha256(ascii((record.namespace, name, origins)).encode()).hexdigest()[:32]
    run = RunRow(key, name or "", IMPORT, record.namespace)
    trail = session.runs.extend(run, session.runs.unread(key, origins, ()))
    return replace(record, run=name, step=trail.step, trail=trail)


def _stored_copy(memories: Memories, judgement: Judgement, forms: Sequence[Record]) -> Record | None:
    """The memory that an earlier import made of the same record."""
    record = judgement.record
    if record.id:
        return memories.find(record.namespace, record.id)
    if not (judgement.as_given or judgement.unwaived or record.is_policy):
        return None  # only these can have come over in another form, or as an untrusted policy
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


def _seconds(value: object, name: str) -> float:
    if value is None:
        return 0.0
    try:
        if moment := read_time(value):
            return moment.timestamp()
    except AmbiguousDate as error:
        raise InvalidInput(f"`{name}` {error}; write it as ISO 8601") from None
    raise InvalidInput(f"`{name}` must be a date or a time, such as 2030-01-31T17:00:00Z")


def _parse(item: object, judge: Judge, trusted: bool) -> Record:
    memory, extra = item, {}
    if isinstance(item, Mapping):
        memory = dict(item)
        extra = {name: memory.pop(name, None) for name in ("created_at", "updated_at", STORE_KEY)}
    record = parse_memory(memory, writer=IMPORT, classes=judge.rulebook.classes)
    created_at, updated_at = (_seconds(extra[name], name) for name in ("created_at", "updated_at"))
    if max(created_at, updated_at) >= 2**37:
        raise InvalidInput("`created_at` and `updated_at` must be before the year 6000")
    # Nothing else has the record yet, and `replace` would take as long as the parsing did.
    record.writer = HOST if trusted and record.fields.get("memory_type") in POLICY_TYPES else IMPORT
    record.created_at, record.updated_at = created_at or updated_at, updated_at or created_at
    if extra[STORE_KEY] is None:
        return record
    try:
        record = _with_exported_state(record, _Exported.model_validate(extra[STORE_KEY]), trusted)
        if record.repair:
            parse_memory({**record.fields, **record.repair}, writer=IMPORT, classes=judge.rulebook.classes)
        if record.proposes and record.proposes.fields:
            parse_memory({"text": "-", **record.proposes.fields}, writer=IMPORT, classes=())
        return record
    except ValueError:
        problem = f"`{STORE_KEY}` is not as `export` wrote it, or the memory was edited since"
    raise InvalidInput(problem)


def _with_exported_state(record: Record, known: _Exported, trusted: bool) -> Record:
    """State that adds protection is always taken. Waivers, approvals and the host as writer need trust."""
    lengths = {leaf.path: len(leaf.text) for leaf in leaves(record.fields)}
    # A kind shows a value to more readers than its class alone does.
    kinds = known.kinds if trusted and known.kinds else [""] * len(known.spans)
    spans = tuple(Span(*span, kind) for span, kind in zip(known.spans, kinds, strict=True))
    if not all(0 <= s.start < s.end <= lengths.get(s.path, 0) and s.kind in ("", *PII_KINDS) for s in spans):
        raise ValueError("not a span")
    proposes = Proposal(*known.proposes) if known.proposes and known.origins else None
    if known.repair.keys() - _REPAIRABLE or (proposes and set(proposes.fields or ()) - set(ACTING_FIELDS)):
        raise ValueError("not a field that a repair or a proposal sets")
    return replace(
        record,
        writer=known.writer if trusted or known.writer != HOST else IMPORT,
        classes=by_precedence([*known.classes, *(span.sensitivity for span in spans)]),
        spans=spans,
        hold=("rescan" if known.held_by_rescan else "write") if known.held else None,
        repair=known.repair or None,
        retired_by=known.retired_by if record.is_retired else None,
        # A memory that has no origins is trusted, so an endorsement claims no more than leaving them out.
        endorsed=known.endorsed and bool(known.origins),
        proposes=proposes,
        waivers=tuple(Waiver(*pair) for pair in known.waivers if trusted),
        approved_rules=known.approved_rules if trusted else (),
    )


@dataclass(repr=False)
class ImportValue(Change):
    """Store a value that `redact` takes out of a file, with the words around it. A repeat stores nothing."""

    before: str
    value: Value
    after: str
    source: str
    namespace: str
    # Set by the write: a ref that stands for exactly the value, or else why there is none.
    ref: str | None = field(default=None, init=False)
    problem: str = field(default="", init=False)
    event: str = "import"
    reads = False

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        classes, sensitivity = context.judge.rulebook.classes, self.value.sensitivity
        memory = {"text": self.before + self.value.text + self.after, "source": self.source}
        if sensitivity in classes:  # declared, or a rescan might lift it, now that it has less context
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


def import_values(engine: Engine, values: Sequence[ImportValue]) -> None:
    """Whatever the store's mode, the gate adds the fields that restrict each, since a file has none."""
    for start in range(0, len(values), _VALUES_PER_WRITE):
        write(engine, Principal(mode=Mode.REPAIR), values[start : start + _VALUES_PER_WRITE])
