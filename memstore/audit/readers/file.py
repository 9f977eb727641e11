"""What is known of a file before it is opened."""

from dataclasses import dataclass
from pathlib import Path, PurePath

from memstore.audit import places


@dataclass(frozen=True)
class File:
    """Unless it is `named`, its stream can be read twice."""

    name: PurePath
    # None for a pipe, or what an archive holds.
    path: Path | None = None
    # The user named it, or its name or its folder says that it holds memories.
    asked_for: bool = True
    named: bool = True
    # Its name or its folder suggests so.
    hinted: bool = False
    # Prose in it is memory.
    is_notes: bool = False
    kind: places.Kind | None = None
    in_code_project: bool = False
    # Why it is no memory, whatever it holds.
    only_search: str = ""
    modified: float | None = None
    size: int | None = None

    @property
    def is_expected(self) -> bool:
        """Whether it is likely enough to be memory that failing to read it must fail the audit."""
        return self.named or (not self.only_search and (self.asked_for or not self.in_code_project))
