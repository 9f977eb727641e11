"""Turn a command's arguments into sources: files, the files of a folder or a zip, standard input, and URLs.

Nothing is read here. Each source gets a function that reads it, and a `File` that says what to expect of it,
going by its name and the folders above it.
"""

import io
import os
import posixpath
import re
import stat
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import chain, combinations
from pathlib import Path, PurePath, PurePosixPath
from typing import BinaryIO, NamedTuple
from zipfile import ZipInfo

from memstore.model.errors import InvalidInput, MemstoreError
from memstore.model.limits import MAX_NESTING
from memstore.sources import archives, files, paths
from memstore.sources.entries import Entry, File, ReadOptions, cannot_read

STDIN = "<stdin>"
_URL = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(?:.*@)?([^?#]*)", re.IGNORECASE | re.DOTALL)
_SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")
_PIPE = File(PurePosixPath("stdin"))

_LANCE = "a LanceDB table is not read; export it as JSON, with its to_pandas() and then to_json()"
_DOLT = "beads' Dolt database is not read; audit the output of bd export --all, and --exclude this folder"
_LINK_IN = "a link to a place that is searched"
_LINK_OUT = "a link that leads outside the folder is not followed; name its target too"

_HINT = re.compile(r"(?i)memor(?:y|ies)|(?<![a-z])(?:notes|facts|chats?|conversations?|sessions?)(?![a-z])")


class BadSource(Exception):
    """An argument cannot be audited at all. Its name may hold a value, so it stays out of the message."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(problem)
        self.name, self.problem = name, problem


@dataclass
class Source:
    """One file or database. Its names may hold values, so they are withheld before they are shown."""

    # As the user would type it.
    name: str
    # For baselines, the same in every checkout: its path from the top of the repository, or the argument.
    anchor: str
    # What `{source}` and `{folder}` stand for in a namespace.
    label: str
    folder: str = ""
    size: int = 0
    read: Callable[["Source"], Iterable[Entry]] | None = None
    # Why it is passed over, if it gives no entries.
    passed_over: str = "empty"
    stream: BinaryIO | None = field(default=None, repr=False)
    # If set, it is read in place of the file: `redact` looks at its result before it writes that.
    content: bytes | None = field(default=None, repr=False)

    def entries(self) -> Iterator[Entry]:
        try:
            yield from self.read(self) if self.read else ()
        except MemstoreError as error:
            yield from cannot_read(str(error))
        except OSError as error:
            yield from cannot_read(f"cannot be read: {error.strerror}")
        except Exception as error:
            # A fault of ours. A traceback could show a value, and would end the audit of the others.
            yield from cannot_read(f"memstore's reader failed with {type(error).__name__}")

    def below(self, path: str) -> "Source":
        """What this folder or zip holds at a relative path."""
        stem, inside = posixpath.splitext(path)[0], posixpath.dirname(path)
        name, anchor = (posixpath.join(top, path).removeprefix("./") for top in (self.name, self.anchor))
        return Source(name, anchor, posixpath.join(self.label, stem), f"{self.folder}/{inside}".strip("/"))

    def failing(self, cause: str, *, is_memory: bool = True) -> "Source":
        return replace(self, read=lambda _: cannot_read(cause, is_memory=is_memory))

    @property
    def bytes_read(self) -> int:
        return self.stream.tell() if self.stream and not self.stream.closed else 0


class Argument(NamedTuple):
    name: str
    sources: list[Source]
    # It may rightly hold no memories: it is a code project, or an earlier argument has covered some of it.
    may_be_empty: bool = False


def find_sources(
    arguments: Sequence[str], options: ReadOptions, leave_alone: Collection[Path] = ()
) -> list[Argument]:
    """A file reached twice is read once; `leave_alone` is not opened."""
    roots = [Path(os.path.realpath(argument)) for argument in arguments if os.path.exists(argument)]  # noqa: PTH110
    finder = _Finder(options, roots, {_identity(path) for path in leave_alone if path.exists()})
    return list(map(finder.find, arguments, _labels(arguments)))


def _labels(arguments: Sequence[str]) -> list[str]:
    """The last part of each path, with as many parts before it as tell `ann/notes` from `bob/notes`."""
    absolute = [Path(os.path.abspath(argument)) for argument in arguments]  # noqa: PTH100 (links keep their names)
    parts = [(path.parent / path.stem if path.is_file() else path).parts[1:] for path in absolute]
    endings = {own: [own[-depth:] for depth in range(1, len(own) + 1)] for own in parts}
    uses = Counter(chain(*endings.values()))
    return ["/".join(next((ending for ending in endings[own] if uses[ending] == 1), own)) for own in parts]


def _from_url(argument: str, url: re.Match[str], options: ReadOptions) -> Source:
    if (scheme := url[1].lower()) not in ("postgres", "postgresql"):
        raise InvalidInput(f"{scheme}:// sources cannot be read; give a file or a folder")
    from memstore.sources.postgresql_url import read  # It needs an extra.

    # The user, the password and the query stay out of every name.
    place = "" if "@" in argument.partition("?")[2] else url[2]  # that @ may be inside a password
    database = place.rpartition("/")[2] or "postgresql"
    return Source(f"postgresql://{place}", database, database, read=lambda _: read(argument, options))


def _read_file(path: Path, file: File, options: ReadOptions, source: Source) -> Iterator[Entry]:
    status = path.stat()
    if stat.S_ISREG(status.st_mode):
        file = replace(file, path=path, size=status.st_size)
    if file.path or file.named:
        with path.open("rb") if source.content is None else io.BytesIO(source.content) as stream:
            source.stream = stream if file.path else None
            yield from files.read(stream, replace(file, modified=status.st_mtime), options)


def _read_member(path: Path, member: ZipInfo, file: File, options: ReadOptions, _: Source) -> Iterator[Entry]:
    try:
        with archives.open_member(path, member) as stream:
            yield from files.read(stream, replace(file, size=member.compress_size), options)
    except archives.ZIP_FAILURES:
        yield from cannot_read(archives.DAMAGED, is_memory=file.may_be_memory)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _top_name(path: str) -> str:
    """What a project's own name says of its files: nothing, unless it is an agent's, such as `.claude`."""
    return name if (name := posixpath.basename(path)).startswith(".") else ""


def _why_unread(path: str) -> str | None:
    """For a folder that is a database in a format that is not read."""
    if path.endswith(".lance"):
        return _LANCE
    return _DOLT if path.endswith((".beads/dolt", ".beads/embeddeddolt")) else None


class Folder(NamedTuple):
    """What the folders above a file say about it."""

    # From the top of its project, so that a program called `memory-bank` is not taken for one.
    path: str
    in_project: bool = False
    in_memory: bool = False
    in_samples: bool = False

    def below(self, name: str) -> "Folder":
        in_memory = self.in_memory or name.lower() in paths.MEMORY_FOLDERS
        in_samples = self.in_samples or (self.in_project and name.lower() in paths.SAMPLE_FOLDERS)
        return Folder(f"{self.path}/{name}", self.in_project, in_memory, in_samples)

    def holding(self, names: Collection[str]) -> "Folder":
        """The same folder, once the names of its files and folders are known."""
        if not paths.MANIFESTS.isdisjoint(names):
            # A project's own MEMORY.md does not make notes of all its documents.
            return Folder(_top_name(self.path), in_project=True, in_samples=self.in_samples)
        in_project = self.in_project or ".git" in names
        in_memory = self.in_memory or "MEMORY.md" in names
        if in_memory and in_project:
            in_memory = all(paths.reason_not_to_read(name) != paths.CODE for name in names)
        return Folder(self.path, in_project, in_memory, self.in_samples)

    def file(self, name: str, options: ReadOptions, *, named: bool = False) -> File | str:
        """What to expect of the file, or the reason not to read it."""
        reason = paths.reason_not_to_read(name)
        kind = paths.kind_at(f"{self.path}/{name}")
        file = File(PurePosixPath(name), asked_for=named, named=named, in_code_project=self.in_project)
        if named and options.format:
            return replace(file, kind=kind if options.format == kind else None)
        if reason == paths.CODE and kind == "history":  # such as a snapshot of the agent's shell
            reason = None
        if reason == paths.CODE and (named or self.in_memory or kind == "notes"):
            return replace(file, only_search=reason)
        if reason:
            return reason
        if paths.is_settings(name):
            return replace(file, only_search="settings")
        if self.in_samples and kind != "notes" and not options.format:
            return replace(file, only_search="test data")
        if named:
            return replace(file, kind=kind)
        is_notes = kind == "notes" or self.in_memory or self._is_notes(file.name, options)
        asked_for = is_notes or bool(kind) or ("memor" in name.lower() and not self.in_project)
        hinted = bool(_HINT.search(f"{self.path.rpartition('/')[2]}/{name}"))
        return replace(file, kind=kind, is_notes=is_notes, asked_for=asked_for, hinted=hinted)

    def suggests_memory(self, name: str, is_folder: bool) -> bool:
        """By the path alone, for what will not be opened."""
        folder, name = (self.below(name), "notes.md") if is_folder else (self, name)
        is_known = folder.in_memory or paths.kind_at(f"{folder.path}/{name}")
        return bool(is_known) and not (self.in_samples or paths.reason_not_to_read(name))

    def is_alias(self, link: Path) -> bool:
        is_known = re.search(paths.hook_pattern(), link.resolve().as_posix())
        return self.in_project and not is_known and self.suggests_memory(link.name, is_folder=False)

    def _is_notes(self, name: PurePath, options: ReadOptions) -> bool:
        suffix = PurePosixPath(paths.unpacked_name(name.name.lower())).suffix
        if options.format == "markdown":
            return suffix in (*files.MARKDOWN_SUFFIXES, ".txt")
        is_paper = name.stem.lower() in paths.PROJECT_PAPERS
        return suffix in files.MARKDOWN_SUFFIXES and not (self.in_project or is_paper)


class _Finder:
    def __init__(self, options: ReadOptions, roots: list[Path], leave_alone: set[tuple[int, int]]) -> None:
        self._options, self._roots, self._leave_alone = options, roots, leave_alone
        self._excluded = [pattern.removeprefix("./").rstrip("/") for pattern in options.exclude]
        self._seen: set[tuple[int, int]] = set()
        self._may_be_empty = False  # of the argument at hand

    def find(self, argument: str, label: str) -> Argument:
        options, path = self._options, Path(argument)
        if argument == "-":
            source = Source(STDIN, "-", "stdin", read=lambda _: files.read(sys.stdin.buffer, _PIPE, options))
            return Argument(STDIN, [source])
        if url := _URL.match(argument):
            source = _from_url(argument, url, options)
            return Argument(source.name, [source])
        try:
            identity = _identity(path)
        except (OSError, ValueError) as error:
            raise BadSource(str(path), getattr(error, "strerror", None) or "not a valid path") from None
        if identity in self._leave_alone:
            raise BadSource(str(path), "it is this command's own store, report or baseline")
        if identity in self._seen:
            return Argument(str(path), [], may_be_empty=True)
        self._seen.add(identity)
        resolved = path.resolve()
        top = next((above for above in (resolved, *resolved.parents) if (above / ".git").exists()), None)
        within_repository = resolved.relative_to(top).as_posix() if top else None
        self._may_be_empty = False
        source = Source(str(path), within_repository or path.name, label)
        unread = _why_unread(resolved.as_posix()) if path.is_dir() else None
        if path.is_dir() and not unread:
            sources = list(self._walk(replace(source, anchor=within_repository or ""), path))
        elif self._is_excluded(path.as_posix()):
            sources = [replace(source, passed_over="excluded")]
        elif unread:
            sources = [source.failing(unread)]
        else:
            inside = resolved.parent.relative_to(top or resolved.anchor)
            above = Folder(PurePosixPath(_top_name(top.name) if top else "", *inside.parts).as_posix())
            sources = self._of_file(source, path, above.file(path.name, options, named=True), above)
        return Argument(str(path), sources, self._may_be_empty)

    def _walk(self, top: Source, root: Path) -> Iterator[Source]:
        errors: list[OSError] = []
        real = root.resolve()
        in_memory = real.name.lower() in paths.MEMORY_FOLDERS or real.parent.name == "memories"
        above = {root: Folder(real.as_posix(), in_memory=in_memory)}
        for here, folders, names in os.walk(root, onerror=errors.append):
            directory = Path(here)
            folder = above.pop(directory).holding([*names, *folders])
            self._may_be_empty |= folder.in_project
            # Joined as text, since a project has thousands of files.
            within = "".join(f"{part}/" for part in directory.relative_to(root).parts)
            subfolders, folders[:] = sorted(folders), []
            for name, is_folder in [*((n, False) for n in sorted(names)), *((n, True) for n in subfolders)]:
                source = top.below(within + name)
                reason = self._reason_to_pass(source.name, within + name, is_folder)
                # In a project, CLAUDE.md may lead to a README.md, which by its own name is only searched.
                is_alias = reason == _LINK_IN and not is_folder and folder.is_alias(directory / name)
                if reason and not is_alias:
                    if reason == _LINK_OUT and folder.suggests_memory(name, is_folder):
                        yield source.failing(reason)
                    elif name not in paths.UNLISTED_FOLDERS:
                        yield replace(source, passed_over=reason)
                elif is_folder and (unread := _why_unread(f"{folder.path}/{name}")):
                    is_memory = unread == _DOLT or folder.in_memory or "memor" in name.lower()
                    yield source.failing(unread, is_memory=is_memory and not folder.in_samples)
                elif is_folder:
                    self._is_covered(directory / name)
                    folders.append(name)
                    above[directory / name] = folder.below(name)
                elif isinstance(file := folder.file(name, self._options), str):
                    source.passed_over = file
                    yield source
                elif is_alias or not self._is_covered(directory / name):
                    yield from self._of_file(source, directory / name, file, folder)
        for error in errors:
            yield Source(str(error.filename), "", top.label).failing(f"cannot be read: {error.strerror}")

    def _of_file(self, source: Source, path: Path, file: File | str, folder: Folder) -> list[Source]:
        if isinstance(file, str):
            return [replace(source, passed_over=file)]
        if path.suffix.lower() == ".zip" and path.is_file():
            try:
                return self._in_zip(source, path, file, Folder(".") if file.named else folder)
            except archives.ZIP_FAILURES:
                with suppress(OSError), path.open("rb") as stream:
                    if stream.read(4) == archives.ZIP:  # and not Git LFS's pointer, say
                        return [source.failing(archives.DAMAGED, is_memory=file.may_be_memory)]
        size = os.path.getsize(path) if os.path.isfile(path) else 0  # noqa: PTH113, PTH202
        return [replace(source, size=size, read=partial(_read_file, path, file, self._options))]

    def _in_zip(self, archive: Source, path: Path, whole: File, top: Folder) -> list[Source]:
        """Its files, as if it were a folder."""
        listed = archives.zip_members(path)
        members = [(PurePosixPath(m.filename.lstrip("/")), m) for m in listed if not m.is_dir()]
        listing: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for name, _ in members:
            for depth, part in enumerate(name.parts[:MAX_NESTING]):
                listing[name.parts[:depth]].add(part)

        @cache
        def folder_at(parts: tuple[str, ...]) -> Folder:
            above = folder_at(parts[:-1]).below(parts[-1]) if parts else top.below(path.stem)
            return above.holding(listing[parts])

        sources, sizes = [], []
        for name, member in sorted(members, key=lambda pair: pair[0]):
            if not paths.CACHE_FOLDERS.isdisjoint(name.parts):
                continue
            sources.append(source := archive.below(str(name)))
            is_excluded, folder = self._is_excluded(f"{path.name}/{name}"), name.parts[:-1][:MAX_NESTING]
            file = "excluded" if is_excluded else folder_at(folder).file(name.name, self._options)
            if isinstance(file, str):
                source.passed_over = file
            else:
                sizes.append(member.file_size)
                source.size = member.compress_size
                source.read = partial(_read_member, path, member, file, self._options)
        if len(sizes) > archives.MAX_FILES or sum(sizes) > archives.allowance(path.stat().st_size):
            return [archive.failing(archives.PAST_LIMIT, is_memory=whole.is_expected)]
        return sources or [archive]

    def _reason_to_pass(self, path: str, relative: str, is_folder: bool) -> str | None:
        if self._excluded and self._is_excluded(relative, Path(path).as_posix()):
            return "excluded"
        has_sign = is_folder and any(os.path.exists(f"{path}/{sign}") for sign in paths.CACHE_SIGNS)  # noqa: PTH110
        if has_sign or relative.rpartition("/")[2] in paths.CACHE_FOLDERS:
            return paths.CACHE
        if not os.path.islink(path):  # noqa: PTH114 (never raises)
            return None
        if not os.path.exists(path):  # noqa: PTH110
            return "a link to nothing"
        return _LINK_IN if any(map(Path(path).resolve().is_relative_to, self._roots)) else _LINK_OUT

    def _is_excluded(self, path: str, *as_typed: str) -> bool:
        """A pattern matches any run of the path's parts, or the whole of it as it was typed."""
        parts = path.split("/") if self._excluded else []
        runs = ("/".join(parts[start:end]) for start, end in combinations(range(len(parts) + 1), 2))
        return any(fnmatchcase(run, pattern) for run in chain(runs, as_typed) for pattern in self._excluded)

    def _is_covered(self, path: Path) -> bool:
        """Whether it is read with another file, was reached before, or must not be opened."""
        if path.name.endswith(_SQLITE_SIDE_FILES) and Path(str(path).rpartition("-")[0]).is_file():
            return True
        with suppress(OSError):
            if (identity := _identity(path)) in self._seen:
                self._may_be_empty = True
                return True
            self._seen.add(identity)
            return identity in self._leave_alone
        return False
