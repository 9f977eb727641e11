"""Open or create a store, and check the caller's options against what it has saved."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memstore.admission.options import check_detectors, parse_mode, saved_name
from memstore.model.errors import (
    ConfigurationError,
    DetectorUnavailable,
    InvalidInput,
    MemstoreError,
    NotAStore,
    WrongKey,
)
from memstore.model.fields import Embed
from memstore.model.record import HOST
from memstore.recall.languages import check_languages
from memstore.storage.backend import DEFAULT_TIMEOUT, Location
from memstore.storage.cipher import Cipher, Key, key_from_environment, read_key
from memstore.storage.log import EVERY_MEMORY
from memstore.storage.opening import open_backend
from memstore.storage.state import read_settings, read_state, revision_of, write_settings
from memstore.store.attribution import OnEvent, publish
from memstore.store.configuration import Configuration
from memstore.store.engine import Callables, Engine, build_judge, embedder_for
from memstore.store.session import Session

if TYPE_CHECKING:
    from memstore.admission.rules import Rules
    from memstore.detect import Detector

_PLURAL = {"strict": "rules", "semantic": "semantic settings", "embedder": "semantic settings"}


def semantic_model(semantic: bool | str | os.PathLike[str] | None) -> str | None:
    """The model's name, or its folder as a path that every process reads alike."""
    if semantic is False or semantic is None:
        return None
    if semantic is True:
        from memstore.recall.embedding import DEFAULT_MODEL

        return DEFAULT_MODEL
    if not isinstance(semantic, str | os.PathLike):
        raise ConfigurationError("`semantic` must be true, false, or a model's name or folder")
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
            raise ConfigurationError(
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
        except MemstoreError as error:
            raise DetectorUnavailable(f"the semantic tier cannot run: {error}") from error
    return fields


def save_configuration(session: Session, configuration: Configuration, event: str) -> None:
    document = configuration.to_json()
    write_settings(session.tx, document)
    detail = {**configuration.summary(), "revision": revision_of(document)}
    del detail["retention"]  # each period has an entry of its own, and there may be one for every tenant
    session.log.append(event, HOST, ref=EVERY_MEMORY, detail=detail)
    session.configure(configuration)


def open_engine(
    location: Location,
    wanted: dict[str, Any],
    *,
    callables: Callables,
    key: Key | None,
    create: bool,
    timeout: float,
    upgrade: Callable[[Engine], None] | None,
    on_event: OnEvent | None = None,
) -> Engine:
    """An older store is changed only if there is an `upgrade`, and the options and the key are right."""
    if not isinstance(timeout, int | float) or not 0 <= timeout <= 86_400:
        raise InvalidInput("`timeout` must be a number of seconds, from 0 to 86,400")
    if on_event is not None and (not callable(on_event) or inspect.iscoroutinefunction(on_event)):
        raise ConfigurationError("`on_event` must be a plain function; AsyncStore also takes an async one")
    key = key_from_environment() if key is None else key
    cipher = None if key is None else Cipher(read_key(key))
    initial = Configuration(**wanted, key_id=cipher.key_id if cipher else None)
    # Bad options fail before a file is made.
    if initial.rules:
        build_judge(initial, callables.detectors)
    if initial.has_vectors:
        embedder_for(initial, callables)
    engine = Engine(open_backend(location, create=create, timeout=timeout), cipher, callables)
    engine.on_event = on_event
    try:
        _initialise(engine, initial, create)
        with engine.reading() as session:
            _check_options(engine.backend.name, session.configuration, wanted, has_key=cipher is not None)
        if upgrade:
            engine.backend.migrate()
            upgrade(engine)
            if session.state.unpurged is not None:
                engine.purge(wait=False)
    except BaseException:
        engine.backend.close()
        raise
    return engine


def _initialise(engine: Engine, configuration: Configuration, create: bool) -> None:
    with engine.backend.read() as tx:
        state = read_state(tx)
    if state.head.seq:
        return
    if not create and state.revision is None and not state.last_doc:
        # Empty tables, as a failed copy leaves. To make a store of them would block the next attempt.
        raise NotAStore(f"{engine.backend.name}: no store here; `memstore init` creates one")
    engine.backend.migrate()
    with engine.backend.write() as tx:
        state = read_state(tx)
        if state.revision is not None or state.last_doc:
            return
        session = engine.session_under(tx, state, configuration)
        save_configuration(session, configuration, "init")
    publish(session.log, engine.on_event)


def _check_options(name: str, saved: Configuration, wanted: dict[str, Any], *, has_key: bool) -> None:
    for option, value in wanted.items():
        if getattr(saved, option) != value:
            what = f"the mode {saved.mode}" if option == "mode" else f"other {_PLURAL.get(option, option)}"
            raise ConfigurationError(
                f"{name}: the store has {what}; open it without that option and call `configure`"
            )
    if has_key and saved.key_id is None:
        raise WrongKey(
            f"{name}: a key was given, but the store is not encrypted; open it without one and rotate the key"
        )


def saved_configuration(location: Location) -> Configuration:
    """A store's settings, or `NotAStore`. They are not encrypted, so this needs no key."""
    backend = open_backend(location, create=False, timeout=DEFAULT_TIMEOUT)
    with closing(backend), backend.read() as tx:
        document = read_settings(tx)
    if not document:
        raise NotAStore(f"{backend.name}: no store here; `memstore init` creates one")
    return Configuration.from_json(document)
