"""Create or open a store: check the caller's options against what it has saved, and upgrade an older one.

An upgrade is one transaction, and locks the earlier release's processes out. So a command that only reads
causes none, and reads an upgraded copy instead.
"""

from __future__ import annotations

import inspect
import logging
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memstore.admission.options import check_detectors, parse_mode, saved_name
from memstore.model import errors
from memstore.model.fields import Embed
from memstore.model.namespaces import DEFAULT
from memstore.model.record import HOST, Record
from memstore.recall.analyzer import INDEX_VERSION
from memstore.recall.languages import check_languages
from memstore.storage import state
from memstore.storage.backend import DEFAULT_TIMEOUT, Claim, Location
from memstore.storage.cipher import Key, cipher_for
from memstore.storage.locations import open_backend, temporary_copy
from memstore.storage.log import EVERY_MEMORY, Changes, Head, Log
from memstore.storage.schema import format_version
from memstore.store.attribution import OnEvent, publish
from memstore.store.configuration import Configuration
from memstore.store.engine import Callables, Engine, build_judge, embedder_for
from memstore.store.session import Session, differing

if TYPE_CHECKING:
    from memstore.admission.rules import Rules
    from memstore.detect.finding import Detector


_PLURAL = {"strict": "rules", "semantic": "semantic settings", "embedder": "semantic settings"}
# In format 1, a memory that broke this rule had no `governs` and no authority, so a repair set these.
_DEFAULT_RULE = "sensitive-needs-authority"
_SET_BY_REPAIR = ("verification_required", "allowed_action_hint", "priority", "governs")


def semantic_model(semantic: bool | str | os.PathLike[str] | None) -> str | None:
    """The model's name, or its folder as a path that every process reads alike."""
    if semantic is False or semantic is None:
        return None
    if semantic is True:
        from memstore.recall.embedding import DEFAULT_MODEL

        return DEFAULT_MODEL
    if not isinstance(semantic, str | os.PathLike):
        raise errors.ConfigurationError("`semantic` must be true, false, or a model's name or folder")
    folder = Path(semantic).expanduser()
    return str(folder.resolve()) if folder.is_dir() else os.fspath(semantic)


def requested(
    mode: str | None,
    rules: Rules | None,
    detectors: Sequence[Detector] | None,
    semantic: bool | str | None,
    embedder: Embed | None,
    languages: Collection[str] | None,
) -> dict[str, Any]:
    """The options that a caller gave, checked, as fields of a `Configuration`."""
    fields: dict[str, Any] = {}
    if mode is not None:
        fields["mode"] = parse_mode(mode)
    if rules is not None:
        from memstore.admission.rules import read_rules

        fields["strict"], fields["rules"] = read_rules(rules)
    if detectors is not None:
        fields["detectors"] = sorted(map(saved_name, check_detectors(detectors)))
    if embedder is not None:
        if not callable(embedder) or semantic not in (None, True):
            raise errors.ConfigurationError(
                "`embedder` must be a function from texts to vectors, in place of a `semantic` model"
            )
        fields["semantic"], fields["embedder"] = None, saved_name(embedder)
    elif semantic is not None:
        fields["semantic"], fields["embedder"] = semantic_model(semantic), None
    if languages is not None:
        fields["languages"] = list(check_languages(languages))
    if model := fields.get("semantic"):
        from memstore.recall.embedding import shared_embedder

        try:
            shared_embedder(model)  # a model that cannot be loaded is never saved
        except errors.MemstoreError as error:
            raise errors.DetectorUnavailable(f"the semantic tier cannot run: {error}") from error
    return fields


def save_configuration(session: Session, configuration: Configuration, event: str) -> None:
    document = configuration.to_json()
    state.write_settings(session.tx, document)
    detail = {**configuration.summary(), "revision": state.revision_of(document)}
    del detail["retention"]  # each period has an entry of its own, and there may be one for every tenant
    session.log.append(event, HOST, ref=EVERY_MEMORY, detail=detail)
    session.configure(configuration)


def open_engine(
    location: Location,
    wanted: dict[str, Any],
    *,
    callables: Callables,
    key: Key | None,
    create: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    on_event: OnEvent | None = None,
    only_reads: bool = False,
) -> Engine:
    """An older store is changed only once the options and the key are known to be right."""
    if not isinstance(timeout, int | float) or not 0 <= timeout <= 86_400:
        raise errors.InvalidInput("`timeout` must be a number of seconds, from 0 to 86,400")
    if on_event is not None and (not callable(on_event) or inspect.iscoroutinefunction(on_event)):
        raise errors.ConfigurationError("`on_event` must be a plain function; AsyncStore takes an async one")
    cipher = cipher_for(key)
    initial = Configuration(**wanted, key_id=cipher.key_id if cipher else None)
    # Bad options fail before a file is made.
    if initial.rules:
        build_judge(initial, callables.detectors)
    if initial.has_vectors:
        embedder_for(initial, callables)
    engine = Engine(open_backend(location, create=create, timeout=timeout), callables, cipher)
    engine.on_event = on_event
    try:
        _initialise(engine, initial, create)
        with engine.reading() as session:
            _check_options(engine.backend.name, session.configuration, wanted, has_key=cipher is not None)
        if only_reads:
            is_older = engine.backend.format() < format_version() or not _is_current(session.configuration)
            return OlderStore(engine) if is_older else engine
        engine.backend.migrate()
        _upgrade(engine)
        if session.state.unpurged is not None:
            engine.purge(wait=False)
    except BaseException:
        engine.backend.close()
        raise
    return engine


def _initialise(engine: Engine, configuration: Configuration, create: bool) -> None:
    with engine.backend.read() as tx:
        found = state.read_state(tx)
    if found.head.seq:
        return
    if not create and found.revision is None and not found.last_doc:
        # Empty tables, as a failed copy leaves. To make a store of them would block the next attempt.
        raise errors.NotAStore(f"{engine.backend.name}: no store here; `memstore init` creates one")
    engine.backend.migrate()
    with engine.backend.write() as tx:
        if (found := state.read_state(tx)).revision is not None or found.last_doc:
            return
        save_configuration(session := engine.session_under(tx, found, configuration), configuration, "init")
    publish(session.log, engine.on_event)


def _check_options(name: str, saved: Configuration, wanted: dict[str, Any], *, has_key: bool) -> None:
    for option, value in wanted.items():
        if getattr(saved, option) != value:
            what = f"the mode {saved.mode}" if option == "mode" else f"other {_PLURAL.get(option, option)}"
            raise errors.ConfigurationError(
                f"{name}: the store has {what}; open it without that option and call `configure`"
            )
    if has_key and saved.key_id is None:
        raise errors.WrongKey(
            f"{name}: a key was given, but the store is not encrypted; open it without one and rotate the key"
        )


def saved_configuration(location: Location) -> Configuration:
    """A store's settings, or `NotAStore`. They are not encrypted, so this needs no key."""
    backend = open_backend(location, create=False, timeout=DEFAULT_TIMEOUT)
    with closing(backend), backend.read() as tx:
        document = state.read_settings(tx)
    if not document:
        raise errors.NotAStore(f"{backend.name}: no store here; `memstore init` creates one")
    return Configuration.from_json(document)


def _is_current(saved: Configuration) -> bool:
    return (saved.index_version, saved.records_format) == (INDEX_VERSION, format_version())


def _upgrade(engine: Engine) -> None:
    if _is_current(engine.configuration):
        return
    with engine.writing() as session:
        if _is_current(saved := session.configuration):
            return  # another process was first
        current = replace(saved, index_version=INDEX_VERSION, records_format=format_version())
        save_configuration(session, current, "reindex")
        if saved.records_format < 2 and session.grants.move_to_contents():
            # Their old rows have left copies in other pages, which only a rewrite removes.
            state.note_compaction_begun(session.tx)
            state.note_unpurged(session.tx, session.state.head.seq)
        if saved.records_format < 3:
            _upgrade_records(session, saved.records_format)
        widened = []
        for record in chain.from_iterable(session.index.rebuild(gated=saved.mode.protective)):
            session.memories.refresh_fingerprint(record)
            if saved.records_format < 3 and record.namespace == DEFAULT and session.index.policy_keys(record):
                session.note("upgrade", HOST, record, detail={"binds": "every agent"})
                widened.append(record.name)
    if widened:
        message = "the policies in `default` now bind every agent: %s"
        logging.getLogger("memstore").warning(message, ", ".join(widened))
    engine.purge(wait=True)


def _upgrade_records(session: Session, old_format: int) -> None:
    """Before format 3, a second credential or a fact of a second kind was withheld only if it was certain.

    In format 1, only the log says which version was repaired, and who superseded which.
    """
    from memstore.admission.inspection import with_doubts

    repaired = session.log.changes("outcome", "repaired") if old_format < 2 else {}
    retired = session.log.changes("event", "supersede") if old_format < 2 else {}
    for stored in chain.from_iterable(session.memories.pages_by_age()):
        if stored.spans or stored.classes or stored.version > 1:
            versions = session.memories.versions(stored)
            recovered = _recovered(versions, repaired, retired) if old_format < 2 else versions
            session.amend("upgrade", stored, differing(map(with_doubts, recovered), versions))
    session.vectors.sweep()


def _recovered(versions: list[Record], repaired: Changes, retired: Changes) -> Iterator[Record]:
    """Each version with its `repair` and `retired_by`, which a later version keeps until it changes them."""
    set_by_repair: dict[str, Any] = {}
    retired_by = None
    for version in versions:
        fields, name = version.fields, (version.ref, version.version)
        if name in repaired and _DEFAULT_RULE in repaired[name].detail.get("rules", ()):
            label = () if _writer_gave_label(version) else ("resource_sensitivity",)
            set_by_repair = {key: fields[key] for key in (*_SET_BY_REPAIR, *label) if key in fields}
        set_by_repair = {key: value for key, value in set_by_repair.items() if fields.get(key) == value}
        retired_by = (retired[name].actor if name in retired else retired_by) if version.is_retired else None
        yield replace(version, repair=dict.fromkeys(set_by_repair) or None, retired_by=retired_by)


def _writer_gave_label(version: Record) -> bool:
    """A repair named the first class, and all the text is withheld only if no detector found the class."""
    return version.is_withheld_whole or version.fields.get("resource_sensitivity") not in version.classes[:1]


class OlderStore(Engine):
    """Reads an older store through an upgraded temporary copy. Its `backend` is still the store itself.

    A read that must be logged, such as an export, goes into the store's log, whose format never changes.
    """

    copied_head: Head

    def __init__(self, opened: Engine) -> None:
        vars(self).update(vars(opened))

    @cached_property
    def copy(self) -> Engine:
        """Made on first use, since a backup and a query of the log need none."""
        copy = Engine(temporary_copy(self.backend), self.callables, *self.ciphers.values())
        with copy.reading() as session:
            self.copied_head = session.log.head
        _upgrade(copy)
        return copy

    def reading(self) -> AbstractContextManager[Session]:  # type: ignore[override]
        return self.copy.reading()

    @contextmanager
    def writing(self, claim: Claim | None = None) -> Iterator[Session]:
        with self.copy.writing(claim) as session:
            yield session
        if reads := session.log.reads():
            with self.backend.write() as tx:
                log = Log(tx, state.read_state(tx).head, session.now)
                for entry in reads:
                    log.append_row(entry)

    def close(self) -> None:
        if "copy" in vars(self):
            self.copy.backend.close()
        self.backend.close()
