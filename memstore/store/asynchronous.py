"""The same verbs for asyncio. Each runs on a worker thread, so the event loop never waits on the database."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import wraps
from itertools import islice
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypedDict, TypeVar, Unpack

from memstore.admission.decision import Mode, ModeName, OwnMode
from memstore.model.errors import ConfigurationError
from memstore.model.fields import Embed
from memstore.model.namespaces import ROOT
from memstore.storage.backend import Location
from memstore.storage.cipher import Key
from memstore.storage.log import LogEntry
from memstore.store.agent import Agent, Handle, Recipe
from memstore.store.attribution import OnEvent, report_failure
from memstore.store.host import Store

if TYPE_CHECKING:
    from memstore.admission.rules import Rules
    from memstore.detect.finding import Detector

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_EXPORT_PAGE = 500


class StoreOptions(TypedDict, total=False):
    mode: ModeName | None
    rules: Rules | None
    detectors: Sequence[Detector] | None
    semantic: bool | str | None
    embedder: Embed | None
    languages: Collection[str] | None
    key: Key | None
    create: bool
    timeout: float
    on_event: OnEvent | None


class _OnTheLoop:
    """Runs an async `on_event` as a task of the loop that opened the store. No write waits for it."""

    def __init__(self, on_event: Callable[[LogEntry], Coroutine[Any, Any, object]]) -> None:
        try:
            self._loop = asyncio.get_running_loop()
        except RuntimeError:
            raise ConfigurationError(
                "with an async `on_event`, open the store inside its event loop"
            ) from None
        self._on_event = on_event
        self._running: set[Future[None]] = set()

    def __call__(self, entry: LogEntry) -> None:
        task = asyncio.run_coroutine_threadsafe(self._deliver(entry), self._loop)
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _deliver(self, entry: LogEntry) -> None:
        try:
            await self._on_event(entry)
        except Exception as error:
            report_failure(entry, error)

    async def finish(self) -> None:
        while running := list(self._running):
            await asyncio.wait(map(asyncio.wrap_future, running))


def _with_plain_callback(options: StoreOptions) -> StoreOptions:
    on_event = options.get("on_event")
    return {**options, "on_event": _OnTheLoop(on_event)} if inspect.iscoroutinefunction(on_event) else options


def _threaded(
    verb: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(verb)
    async def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(verb, self.sync, *args, **kwargs)

    return run


class _AsyncHandle:
    sync: Handle

    add = _threaded(Handle.add)
    add_many = _threaded(Handle.add_many)
    count = _threaded(Handle.__len__)
    forget = _threaded(Handle.forget)
    get = _threaded(Handle.get)
    list = _threaded(Handle.list)
    namespaces = _threaded(Handle.namespaces)
    recall = _threaded(Handle.recall)
    update = _threaded(Handle.update)

    async def mode(self) -> Mode:
        return await asyncio.to_thread(lambda: self.sync.mode)


class AsyncAgent(_AsyncHandle):
    """Made by `AsyncStore.agent`. `sync` is the plain handle, which the integrations take."""

    sync: Agent

    authorize = _threaded(Agent.authorize)
    reveal = _threaded(Agent.reveal)
    saw = _threaded(Agent.saw)

    def __init__(self, agent: Agent) -> None:
        self.sync = agent
        self.name, self.namespace, self.clearance = agent.name, agent.namespace, agent.clearance
        self.run_id, self.reads = agent.run_id, agent.reads

    def within(self, namespace: str) -> AsyncAgent:
        return AsyncAgent(self.sync.within(namespace))

    def start_run(self, id: str | None = None) -> AsyncAgent:
        return AsyncAgent(self.sync.start_run(id))

    @property
    def origins(self) -> Sequence[str]:
        """One short read, on the calling thread."""
        return self.sync.origins

    def guard(self, **recipe: Unpack[Recipe]) -> Callable[[F], F]:
        return self.sync.guard(**recipe)


class AsyncStore(_AsyncHandle):
    """Takes the options of `Store`, which is `sync`. A cancelled call still runs to its end."""

    sync: Store

    accept_grant = _threaded(Store.accept_grant)
    answer_many = _threaded(Store.answer_many)
    approve = _threaded(Store.approve)
    approve_request = _threaded(Store.approve_request)
    authorize = _threaded(Store.authorize)
    backup = _threaded(Store.backup)
    compact = _threaded(Store.compact)
    configuration = _threaded(Store.configuration)
    configure = _threaded(Store.configure)
    copy = _threaded(Store.copy)
    delegate = _threaded(Store.delegate)
    drop_issuer = _threaded(Store.drop_issuer)
    endorse = _threaded(Store.endorse)
    find = _threaded(Store.find)
    forget_expired = _threaded(Store.forget_expired)
    forget_grant = _threaded(Store.forget_grant)
    forget_namespace = _threaded(Store.forget_namespace)
    forget_request = _threaded(Store.forget_request)
    grant = _threaded(Store.grant)
    grants = _threaded(Store.grants)
    held = _threaded(Store.held)
    history = _threaded(Store.history)
    import_many = _threaded(Store.import_many)
    issuers = _threaded(Store.issuers)
    log = _threaded(Store.log)
    origins = _threaded(Store.origins)
    outcomes = _threaded(Store.outcomes)
    queue = _threaded(Store.queue)
    reject = _threaded(Store.reject)
    reject_request = _threaded(Store.reject_request)
    request = _threaded(Store.request)
    requests = _threaded(Store.requests)
    rescan = _threaded(Store.rescan)
    resolve = _threaded(Store.resolve)
    reveal = _threaded(Store.reveal)
    revoke = _threaded(Store.revoke)
    roles = _threaded(Store.roles)
    rollback = _threaded(Store.rollback)
    rotate_key = _threaded(Store.rotate_key)
    set_retention = _threaded(Store.set_retention)
    set_role = _threaded(Store.set_role)
    stats = _threaded(Store.stats)
    trust_issuer = _threaded(Store.trust_issuer)
    undo = _threaded(Store.undo)
    verify = _threaded(Store.verify)
    waiting = _threaded(Store.waiting)
    waive = _threaded(Store.waive)
    waivers = _threaded(Store.waivers)
    withdraw_waiver = _threaded(Store.withdraw_waiver)

    def __init__(self, path_or_url: Location, **options: Unpack[StoreOptions]) -> None:
        self.sync = Store(path_or_url, **_with_plain_callback(options))

    @classmethod
    async def open(cls, path_or_url: Location, **options: Unpack[StoreOptions]) -> Self:
        """As the constructor, which blocks while it opens the database."""
        plain = _with_plain_callback(options)
        return await asyncio.to_thread(lambda: cls(path_or_url, **plain))

    @classmethod
    async def restore(cls, backup: Location, destination: Location, *, key: Key | None = None) -> Self:
        restored = cls.__new__(cls)
        restored.sync = await asyncio.to_thread(Store.restore, backup, destination, key=key)
        return restored

    def agent(
        self,
        name: str,
        *,
        namespace: str | None = None,
        mode: OwnMode | None = None,
        clearance: Collection[str] = (),
        reads: Collection[str] = (),
    ) -> AsyncAgent:
        agent = self.sync.agent(name, namespace=namespace, mode=mode, clearance=clearance, reads=reads)
        return AsyncAgent(agent)

    @property
    def location(self) -> str:
        return self.sync.location

    def attributed(self, *, by: str | None = None, reason: str | None = None) -> AbstractContextManager[None]:
        """For a plain `with`, around what the task awaits."""
        return self.sync.attributed(by=by, reason=reason)

    async def export(self, *, namespace: str = ROOT) -> AsyncIterator[dict[str, Any]]:
        records = self.sync.export(namespace=namespace)
        while page := await asyncio.to_thread(tuple, islice(records, _EXPORT_PAGE)):
            for record in page:
                yield record

    async def close(self) -> None:
        """It waits for an async `on_event`, which may still need the store."""
        if isinstance(on_event := self.sync._engine.on_event, _OnTheLoop):
            await on_event.finish()
        await asyncio.to_thread(self.sync.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
