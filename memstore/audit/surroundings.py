"""What to expect of a file, by its name and the folders above it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import PurePath, PurePosixPath

from memstore.audit import other_files
from memstore.audit.entries import ReadOptions
from memstore.audit.places import MEMORY_FOLDERS, place_of
from memstore.audit.readers.file import File
from memstore.audit.readers.recognise import MARKDOWN_SUFFIXES

_HINT = re.compile(r"(?i)memor(?:y|ies)|(?<![a-z])(?:notes|facts|chats?|conversations?|sessions?)(?![a-z])")


@dataclass(frozen=True)
class Folder:
    # From the top of its project, so that a program called `memory-bank` is not taken for one.
    path: str
    in_project: bool = False
    in_memory: bool = False
    in_samples: bool = False

    @classmethod
    def at(cls, path: PurePosixPath) -> "Folder":
        return cls(str(path), in_memory=path.name.lower() in MEMORY_FOLDERS or path.parent.name == "memories")

    def below(self, name: str) -> "Folder":
        return Folder(
            f"{self.path}/{name}",
            self.in_project,
            self.in_memory or name.lower() in MEMORY_FOLDERS,
            self.in_samples or (self.in_project and name.lower() in other_files.SAMPLE_FOLDERS),
        )

    def holding(self, names: Collection[str]) -> "Folder":
        """The same folder, once the names of its files and folders are known."""
        if not other_files.MANIFESTS.isdisjoint(names):
            # A project's own MEMORY.md does not make notes of all its documents.
            return Folder("", in_project=True, in_samples=self.in_samples)
        in_project = self.in_project or ".git" in names
        in_memory = self.in_memory or "MEMORY.md" in names
        if in_memory and in_project:
            in_memory = all(other_files.reason_not_to_read(name) != other_files.CODE for name in names)
        return replace(self, in_project=in_project, in_memory=in_memory)

    def file(self, name: str, options: ReadOptions, *, named: bool = False) -> File | str:
        """What to expect of the file, or the reason not to read it."""
        reason = other_files.reason_not_to_read(name)
        place = place_of(f"{self.path}/{name.removesuffix('.gz')}")
        kind = place.kind if place else None
        file = File(PurePosixPath(name), asked_for=named, named=named, in_code_project=self.in_project)
        if named and options.format:
            return file
        if reason == other_files.CODE and (named or self.in_memory or kind == "notes"):
            return replace(file, only_search=reason)
        if reason:
            return reason
        if other_files.is_settings(name):
            return replace(file, only_search="settings")
        if self.in_samples and kind != "notes" and not options.format:
            return replace(file, only_search="test data")
        if named:
            return replace(file, kind=kind)
        is_notes = kind == "notes" or self.in_memory or self._is_notes(file.name, options)
        asked_for = is_notes or bool(kind) or ("memor" in name.lower() and not self.in_project)
        hinted = bool(_HINT.search(f"{self.path.rpartition('/')[2]}/{name}"))
        return replace(file, kind=kind, is_notes=is_notes, asked_for=asked_for, hinted=hinted)

    def _is_notes(self, name: PurePath, options: ReadOptions) -> bool:
        suffix = PurePosixPath(name.name.lower().removesuffix(".gz")).suffix
        if options.format == "markdown":
            return suffix in (*MARKDOWN_SUFFIXES, ".txt")
        is_paper = name.stem.lower() in other_files.PROJECT_PAPERS
        return suffix in MARKDOWN_SUFFIXES and not (self.in_project or is_paper)
