"""`memstore redact`: show what would move out of memory files, ask, and move it."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from memstore.admission.inspection import Inspector
from memstore.audit.findings import Wording
from memstore.audit.redact import Finder, Left, Plan, plan_for
from memstore.audit.report import counted
from memstore.cli import options
from memstore.cli.common import echo, open_store
from memstore.files import UNFINISHED
from memstore.model.errors import InvalidInput, NotAStore
from memstore.model.namespaces import DEFAULT, check_namespace
from memstore.model.record import period_in
from memstore.model.times import format_period
from memstore.sources.decoding import encoding_named
from memstore.sources.discovery import BadSource, Source, find_sources
from memstore.sources.entries import ReadOptions
from memstore.store.host import Store

_ROTATE = (
    "Rotate each credential: it stood in plain text, and git history, backups and past conversations keep it."
)


class _Report:
    """Prints as it goes, and keeps the exit code."""

    def __init__(self, inspector: Inspector) -> None:
        self.wording, self.code = Wording(inspector, excerpts=False), 0

    def line(self, name: str, line: int | None, message: str, *, err: bool = False) -> None:
        place = self.wording.path(name)
        echo(f"{place}:{line}:" if line else f"{place}:", message, err=err)

    def left(self, name: str, left: Iterable[Left]) -> None:
        for line, why in dict.fromkeys(left):
            self.line(name, line, f"left: {why}")
            self.code = max(self.code, 1)

    @contextmanager
    def of_file(self, name: str) -> Iterator[None]:
        """One file's fault does not stop the others."""
        try:
            yield
        except (InvalidInput, OSError) as error:
            self.line(name, None, f"not changed: {getattr(error, 'strerror', None) or error}", err=True)
            self.code = 2


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@options.flag("--yes", help="Do not ask.")
@options.flag("--unsure", help="Also move, whole, each passage that may hold a value.")
@options.namespace
@click.option("--agent", metavar="NAME", help="Store the values in this agent's namespace.")
@options.reading
@options.db
def redact(yes: bool, unsure: bool, namespace: str | None, agent: str | None, **given: Any) -> None:
    """Move each value out of Markdown, text, JSON and JSON Lines memory files, and leave its ref.

    It shows the change and asks first. A value is in the store before it leaves its file.
    Exit 1: a value, or a passage that may hold one, is still there.
    """
    if agent is not None and namespace is not None:
        raise click.UsageError("give --agent or --namespace, not both")
    encoding = given["encoding"] and encoding_named(given["encoding"])
    reading = ReadOptions(encoding=encoding, exclude=(*given["exclude"], f"*{UNFINISHED}"))
    with _store_or_stand_in() as store:
        if not store.mode.protective:
            raise InvalidInput(f"in mode {store.mode} the store withholds nothing; see `memstore configure`")
        if agent is not None:
            namespace = store.agent(agent).namespace
        namespace = DEFAULT if namespace is None else check_namespace(namespace)
        period = period_in(store._engine.configuration.retention, namespace)
        inspector = store._engine.judge(store._engine.configuration).inspector
    report, finder = _Report(inspector), Finder(inspector, unsure=unsure)
    plans: dict[str, Plan] = {}
    for source in _sources(given["paths"], reading, report.wording):
        with report.of_file(source.name):
            if plan := plan_for(source, finder, reading):
                plans[source.name] = plan
                for move in plan.moves:
                    report.line(source.name, move.line, move.shown)
                report.left(source.name, plan.left)
    changing = {name: plan for name, plan in plans.items() if plan.moves}
    if changing and period:
        echo(f"The namespace {namespace} erases each value after {format_period(period)}; its ref ends then.")
    if not changing:
        echo(f"Nothing to move in {counted(len(plans), 'memory file')}.")
    elif yes or _agrees(changing, namespace):
        with open_store(create=True) as store:
            _carry_out(changing, store, namespace, report)
    else:
        echo("Nothing was changed.")
        report.code = max(report.code, 1)
    sys.exit(report.code)


def _store_or_stand_in() -> Store:
    """A store is created only once there is something to put in it."""
    if options.store_location() == ":memory:":
        raise InvalidInput("a store in memory would lose the values")
    try:
        return open_store(only_reads=True)
    except NotAStore:
        return Store(":memory:")


def _sources(paths: Sequence[str], reading: ReadOptions, wording: Wording) -> list[Source]:
    try:
        for path in paths:
            if path == "-" or not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113
                # A URL is not repeated, since it may hold a password.
                raise BadSource("the URL" if "://" in path else path, "not a file or a folder")
        arguments = find_sources(paths, reading, [Path(options.store_location())])
    except BadSource as bad:
        raise InvalidInput(f"{wording.path(bad.name)}: {bad.problem}") from None
    return [source for argument in arguments for source in argument.sources]


def _agrees(plans: dict[str, Plan], namespace: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InvalidInput("nothing was changed, since there is no terminal to ask at; add --yes")
    values = counted(sum(len(plan.moves) for plan in plans.values()), "value")
    files = counted(len(plans), "file")
    with suppress(click.Abort):
        return click.confirm(f"Move {values} from {files} to the namespace {namespace}?")
    return False


def _carry_out(plans: dict[str, Plan], store: Store, namespace: str, report: _Report) -> None:
    values = files = 0
    for name, plan in plans.items():
        with report.of_file(name):
            moved, left = plan.carry_out(store._engine, namespace)
            listed = set(plan.moves)
            for move in (move for move, _ in moved if move not in listed):
                report.line(name, move.line, move.shown)
            values, files = values + len(moved), files + bool(moved)
            report.left(name, left)
    echo(f"Moved {counted(values, 'value')} from {counted(files, 'file')} to the namespace {namespace}.")
    if values and not store.configuration()["encrypted"]:
        echo("The store now holds them, and is not encrypted; see `memstore keygen`.")
    if any(move.place.like.sensitivity == "credential" for plan in plans.values() for move in plan.moves):
        echo(_ROTATE)
