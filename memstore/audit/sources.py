"""Turn the arguments of `admit` into sources: files, the files of a folder, standard input, and URLs."""

import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from memstore.audit.entries import WHOLE_SOURCE, Entry, ReadOptions, Unreadable
from memstore.audit.readers import files
from memstore.audit.readers.recognise import MARKDOWN_SUFFIXES
from memstore.errors import InvalidInput, MemstoreError

_URL = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(?:.*@)?([^?#]*)", re.IGNORECASE | re.DOTALL)
_NOT_SEARCHED = frozenset(
    {".git", ".hg", ".svn", ".hypothesis", "node_modules", "__pycache__", "site-packages"}
)
_CACHE_SIGNS = ("pyvenv.cfg", "CACHEDIR.TAG")
_PROJECT_SIGNS = frozenset({"pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "pom.xml"})
_MEMORY_FOLDERS = frozenset({"memory", "memories"})
_MEMORY_FILES = frozenset({
    "memory.md", "claude.md", "claude.local.md", "agents.md", "gemini.md", "copilot-instructions.md",
    ".cursorrules", ".windsurfrules", ".clinerules",
})  # fmt: skip
_PROJECT_PAPERS = frozenset({"readme", "changelog", "license", "contributing", "code_of_conduct"})
_CODE_SUFFIXES = frozenset({".py", ".pyi", ".pyc", ".js", ".ts", ".tsx", ".go", ".rs", ".c", ".h", ".java"})
# What systems and tools leave in any folder. Other hidden files, such as `.env`, may be a model's notes.
_HOUSEKEEPING = (".ds_store", "._", ".git", ".keep", ".lock")
_SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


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
    # The same in every checkout: from the top of the repository, or else from the argument.
    anchor: str
    # What `{source}` and `{folder}` stand for in a namespace.
    label: str
    folder: str = ""
    size: int = 0
    # A function of a module, or a partial of one, so that a source can be sent to another process.
    read: Callable[["Source"], Iterator[Entry]] | None = None
    # Why it is passed over, if it gives no entries.
    passed_over: str = "no memories recognised"
    stream: BinaryIO | None = field(default=None, repr=False)

    def entries(self) -> Iterator[Entry]:
        try:
            yield from self.read(self) if self.read else ()
        except MemstoreError as error:
            yield Unreadable(WHOLE_SOURCE, str(error))
        except OSError as error:
            yield Unreadable(WHOLE_SOURCE, f"cannot be read: {error.strerror}")
        except Exception as error:
            # A fault of ours. A traceback could show a value, and would end the audit of the others.
            yield Unreadable(WHOLE_SOURCE, f"memstore's reader failed with {type(error).__name__}")

    @property
    def bytes_read(self) -> int:
        return self.stream.tell() if self.stream and not self.stream.closed else 0


@dataclass(frozen=True)
class Argument:
    name: str
    sources: list[Source]
    # It may rightly hold no memories: it is a code project, or an earlier argument has covered some of it.
    may_be_empty: bool = False


def find_sources(
    arguments: Sequence[str], options: ReadOptions, leave_alone: Collection[Path] = ()
) -> list[Argument]:
    """A file reached twice is read once; `leave_alone` is not opened."""
    finder = _Finder(options, {_identity(path) for path in leave_alone if path.exists()})
    found = []
    for argument, label in zip(arguments, _labels(arguments), strict=True):
        if argument == "-":
            found.append(Argument("<stdin>", [finder.standard_input()]))
        elif url := _URL.match(argument):
            source = _from_url(argument, url, options)
            found.append(Argument(source.name, [source]))
        else:
            found.append(finder.at(Path(argument), label))
    return found


def _labels(arguments: Sequence[str]) -> list[str]:
    """The last part of each path, with as many parts before it as tell `ann/notes` from `bob/notes`."""
    paths = [Path(os.path.abspath(argument)) for argument in arguments]  # noqa: PTH100 (links keep their names)
    parts = [(path.parent / path.stem if path.is_file() else path).parts[1:] for path in paths]
    labels = []
    endings = Counter(own[-depth:] for own in set(parts) for depth in range(1, len(own) + 1))
    for own in parts:
        unique = (own[-depth:] for depth in range(1, len(own) + 1) if endings[own[-depth:]] == 1)
        labels.append("/".join(next(unique, own)))
    return labels


def _from_url(argument: str, url: re.Match[str], options: ReadOptions) -> Source:
    scheme = {"postgres": "postgresql"}.get(url[1].lower(), url[1].lower())
    module = f"memstore.audit.readers.{scheme}_url"
    try:
        reader = import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise InvalidInput(f"{scheme}:// sources cannot be read; give a file or a folder") from None
    # The user, the password and the query stay out of every name.
    place = "" if "@" in argument.partition("?")[2] else url[2]  # that @ may be inside a password
    database = place.rpartition("/")[2] or scheme
    return Source(
        f"{scheme}://{place}", database, database, read=partial(_read_url, reader.read, argument, options)
    )


def _read_url(
    read: Callable[[str, ReadOptions], Iterator[Entry]], url: str, options: ReadOptions, _: Source
) -> Iterator[Entry]:
    return read(url, options)


def _read_standard_input(options: ReadOptions, _: Source) -> Iterator[Entry]:
    return files.read(sys.stdin.buffer, files.File(PurePosixPath("stdin")), options)


def _read_file(path: Path, file: files.File, options: ReadOptions, source: Source) -> Iterator[Entry]:
    status = path.stat()
    regular = stat.S_ISREG(status.st_mode)
    if regular or file.named:
        file = replace(file, path=path if regular else None, modified=status.st_mtime)
        with path.open("rb") as stream:
            source.stream = stream if regular else None
            yield from files.read(stream, file, options)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _fail(cause: str, _: Source) -> Iterator[Entry]:
    yield Unreadable(WHOLE_SOURCE, cause)


class _Finder:
    def __init__(self, options: ReadOptions, leave_alone: set[tuple[int, int]]) -> None:
        self._options, self._leave_alone = options, leave_alone
        self._seen: set[tuple[int, int]] = set()
        self._repeats = 0

    def standard_input(self) -> Source:
        return Source("<stdin>", "-", "stdin", read=partial(_read_standard_input, self._options))

    def at(self, path: Path, label: str) -> Argument:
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
        if path.is_dir():
            repeats = self._repeats
            sources = list(self._walk(path, label, PurePosixPath(within_repository or "")))
            return Argument(str(path), sources, may_be_empty=self._repeats > repeats)
        source = Source(str(path), within_repository or path.name, label)
        if self._is_excluded(path.as_posix()):
            source.passed_over = "excluded"
            return Argument(str(path), [source])
        return Argument(str(path), [self._readable(source, path, named=True, is_notes=False, in_code=False)])

    def _walk(self, root: Path, label: str, anchor: PurePosixPath) -> Iterator[Source]:
        resolved = root.resolve()
        errors: list[OSError] = []
        # Whether a folder is part of a program's source, and whether it is, or is below, a memory folder.
        above = {
            root: (False, resolved.name.lower() in _MEMORY_FOLDERS or resolved.parent.name == "memories")
        }
        for here, folders, names in os.walk(root, onerror=errors.append):
            folder = Path(here)
            in_code, in_memory = above.pop(folder)
            in_code = in_code or not _PROJECT_SIGNS.isdisjoint(names) or (folder / ".git").exists()
            # A project's own MEMORY.md does not make notes of all its documents.
            in_memory = in_memory or ("MEMORY.md" in names and _PROJECT_SIGNS.isdisjoint(names))
            in_memory = in_memory and (not in_code or _CODE_SUFFIXES.isdisjoint(_suffixes(names)))
            folders.sort()
            for name in [*sorted(names), *folders]:
                path = folder / name
                relative = PurePosixPath(path.relative_to(root).as_posix())
                source = Source(
                    str(path),
                    str(anchor / relative),
                    f"{label}/{relative.parent / relative.stem}",
                    "/".join(relative.parts[:-1]),
                )
                if reason := self._reason_to_pass(path, relative, resolved):
                    if name in folders:
                        folders.remove(name)
                    if name not in _NOT_SEARCHED:
                        source.passed_over = reason
                        yield source
                elif name in folders:
                    self._is_covered(path)
                    above[path] = (in_code, in_memory or name.lower() in _MEMORY_FOLDERS)
                elif not self._is_covered(path):
                    is_notes = self._is_notes(resolved / relative, in_code, in_memory)
                    yield self._readable(source, path, named=False, is_notes=is_notes, in_code=in_code)
        for error in errors:
            yield Source(
                str(error.filename), "", label, read=partial(_fail, f"cannot be read: {error.strerror}")
            )

    def _reason_to_pass(self, path: Path, relative: PurePosixPath, root: Path) -> str | None:
        if self._is_excluded(str(relative)) or self._is_excluded(path.as_posix(), whole=True):
            return "excluded"
        if path.name in _NOT_SEARCHED or any(os.path.exists(path / sign) for sign in _CACHE_SIGNS):  # noqa: PTH110
            return "a cache or installed packages"
        if os.path.islink(path):  # noqa: PTH114 (never raises)
            inside = Path(os.path.realpath(path)).is_relative_to(root)
            return "a link to a place that is searched" if inside else "a link that leads outside the folder"
        return None

    def _is_excluded(self, path: str, *, whole: bool = False) -> bool:
        """A pattern matches any run of the path's parts, or with `whole`, only the path as it was typed."""
        parts = path.split("/")
        spans = [(0, len(parts))] if whole else [(a, b + 1) for b in range(len(parts)) for a in range(b + 1)]
        return any(
            fnmatchcase("/".join(parts[start:end]), pattern.removeprefix("./").rstrip("/"))
            for pattern in self._options.exclude
            for start, end in spans
        )

    def _is_covered(self, path: Path) -> bool:
        """Whether it is read with another file, was reached before, or must not be opened."""
        for suffix in _SQLITE_SIDE_FILES:
            if path.name.endswith(suffix) and Path(str(path).removesuffix(suffix)).is_file():
                return True
        try:
            identity = _identity(path)
        except OSError:
            return False
        self._repeats += identity in self._seen
        covered = identity in self._seen or identity in self._leave_alone
        self._seen.add(identity)
        return covered

    def _is_notes(self, path: PurePosixPath | Path, in_code: bool, in_memory: bool) -> bool:
        name, suffix = path.name.lower(), path.suffix.lower()
        if name in _MEMORY_FILES or (in_memory and not name.startswith(_HOUSEKEEPING)):
            return True
        if suffix not in MARKDOWN_SUFFIXES:
            return suffix == ".txt" and self._options.format == "markdown"
        if self._options.format == "markdown" or re.search(r"/\.(claude|cursor)/rules/", path.as_posix()):
            return True
        return not in_code and path.stem.lower() not in _PROJECT_PAPERS

    def _readable(self, source: Source, path: Path, *, named: bool, is_notes: bool, in_code: bool) -> Source:
        is_store = "memor" in path.name.lower() and path.suffix.lower() not in _CODE_SUFFIXES
        file = files.File(
            PurePosixPath(path.name),
            asked_for=named or is_notes or (is_store and not in_code),
            named=named,
            is_notes=is_notes,
            in_code_project=in_code,
        )
        source.read = partial(_read_file, path, file, self._options)
        source.size = os.path.getsize(path) if os.path.isfile(path) else 0  # noqa: PTH113, PTH202
        return source


def _suffixes(names: list[str]) -> Iterator[str]:
    return (PurePosixPath(name).suffix.lower() for name in names)
