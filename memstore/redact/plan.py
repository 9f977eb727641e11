"""What is to move out of one file, and the move: into the store first, and only then out of the file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from memstore.admission.repeats import Value
from memstore.audit.entries import WHOLE_SOURCE, Entry, NotMemory, ReadOptions, SourceRecord, Unreadable
from memstore.audit.readers.recognise import text_format
from memstore.audit.readers.sqlite_files import MAGIC
from memstore.audit.sources import Source
from memstore.audit.vocabulary import is_export
from memstore.classes import marker
from memstore.errors import InvalidInput
from memstore.redact.finding import Finder
from memstore.redact.labels import Labeller
from memstore.redact.pieces import Piece, json_pieces
from memstore.redact.search import Lines
from memstore.redact.stretches import Stretch, value_at
from memstore.redact.textfile import MAX_BYTES, TextFile
from memstore.store.core.engine import Engine
from memstore.store.write.deposit import Deposit, deposit
from memstore.values.spans import replaced

_HEAD_CHARS, _HEAD_LINES = 1 << 22, 50


@dataclass(frozen=True, repr=False)
class Move:
    """One place where a value stands."""

    line: int
    piece: Piece
    stretch: Stretch
    before: str
    after: str

    @property
    def value(self) -> Value:
        return value_at(self.piece, self.stretch)

    @property
    def shown(self) -> str:
        return self.before.rpartition("\n")[2] + marker(self.stretch.sensitivity) + self.after

    def edit(self, ref: str) -> tuple[int, int, str]:
        start, end = map(self.piece.in_file, self.stretch[:2])
        return start, end, self.piece.spelling(ref)


class Left(NamedTuple):
    """Something that stays in the file. Without a line, it is all of the file."""

    line: int | None
    why: str


@dataclass(repr=False)
class Plan:
    file: TextFile | None = None
    moves: list[Move] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    # Plans the same file as it is by then.
    again: Callable[[], "Plan | None"] = lambda: None

    def carry_out(self, engine: Engine, namespace: str) -> tuple[list[tuple[Move, str]], list[Left]]:
        """Each move that was made, with its ref, and those that the gate did not let in.

        Without its values a file can read differently and show another, so it is planned until none is new.
        """
        moved, left = self._move(engine, namespace)
        done, stay = moved, set[str]()
        plan: Plan | None = self
        while plan and done:
            stay |= {move.value.text for move in plan.moves} - {move.value.text for move, _ in done}
            if plan := self.again():
                plan.moves = [move for move in plan.moves if move.value.text not in stay]
                done, refused = plan._move(engine, namespace)
                moved, left = moved + done, left + refused
        return moved, left

    def _move(self, engine: Engine, namespace: str) -> tuple[list[tuple[Move, str]], list[Left]]:
        if self.file is None or not self.moves:
            return [], []
        self.file.require_unchanged()
        source = str(self.file.path).encode(errors="replace").decode()
        deposits: dict[str, Deposit] = {}
        for move in self.moves:
            deposits.setdefault(
                move.value.text, Deposit(move.before, move.value, move.after, source, namespace)
            )
        deposit(engine, list(deposits.values()))
        results = [(move, deposits[move.value.text]) for move in self.moves]
        moved = [(move, result.ref) for move, result in results if result.ref]
        if moved:
            self.file.replace(replaced(self.file.text, (move.edit(ref) for move, ref in moved)))
        return moved, [Left(move.line, result.problem) for move, result in results if not result.ref]


def plan_for(source: Source, finder: Finder, options: ReadOptions) -> Plan | None:
    """None if the audit takes it for no memory file. If it cannot be done, `InvalidInput` says why."""
    path, seen = Path(source.name), _Seen()
    if source.read is None:
        return None
    if source.size > MAX_BYTES:
        if next(seen.watch(source.entries()), None) is None or seen.is_other:
            return None
        raise InvalidInput(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    sightings = finder.sightings(seen.watch(source.entries()))
    if not seen.any or (seen.is_other and not sightings):
        return None
    with path.open("rb") as stream:
        is_database = stream.read(len(MAGIC)) == MAGIC
    file = None if is_database or seen.is_other or seen.is_export else TextFile.read(path, options.encoding)
    pieces = _pieces(file.text, path.suffix.lower(), options) if file else None
    if file is None or pieces is None:
        why = "it holds values, but only Markdown, text, JSON and JSON Lines memory files are rewritten"
        return Plan(left=[Left(None, why)] if sightings else [])

    lines = Lines(file.text)
    moving, staying, hidden = finder.place(pieces, sightings, lines)
    labeller = Labeller(hidden)
    plan = Plan(file if moving else None, again=partial(plan_for, source, finder, options))
    for piece in pieces:
        for stretch in moving.get(piece, ()):
            line = lines.at(piece.in_file(stretch.start))
            plan.moves.append(Move(line, piece, stretch, *labeller.around(piece, stretch)))
        for stretch in staying.get(piece, ()):
            why = f"a passage may hold a value ({stretch.sensitivity}); --unsure moves all of it"
            plan.left.append(Left(lines.at(piece.in_file(stretch.start)), why))
    if moving:
        file.require_replaceable()
    return plan


def _pieces(text: str, suffix: str, options: ReadOptions) -> Sequence[Piece] | None:
    head = text[:_HEAD_CHARS].removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    kind = text_format(head.split("\n", _HEAD_LINES)[:_HEAD_LINES], suffix, options)
    if kind in ("json", "jsonl"):
        return list(json_pieces(text))
    body = text.removeprefix("\ufeff")
    return None if kind else [Piece(body, body, len(text) - len(body))]


@dataclass
class _Seen:
    """What a source's entries say of the source itself."""

    any: bool = False
    is_other: bool = False
    # An export says where its values are, and would not import again with refs in their place.
    is_export: bool = False

    def watch(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if isinstance(entry, Unreadable) and entry.place == WHOLE_SOURCE:
                raise InvalidInput(entry.cause)
            self.any = True
            self.is_other |= isinstance(entry, NotMemory)
            self.is_export |= isinstance(entry, SourceRecord) and is_export(entry.fields)
            yield entry
