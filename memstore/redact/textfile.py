"""Read a text file so that it can be written again byte for byte, and replace it in one step."""

import glob
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from memstore.errors import InvalidInput
from memstore.textfiles import encoding_of

MAX_BYTES = 64 * 1024 * 1024
UNFINISHED = ".memstore-tmp"


@dataclass(frozen=True, repr=False)
class TextFile:
    # With links followed, so that a link stays one.
    path: Path
    # Line ends and any byte-order mark are still in it.
    text: str
    codec: str

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> "TextFile":
        """`encoding` is for a file that does not name its own with a byte-order mark."""
        data = path.read_bytes()
        own = encoding_of(data)
        marked = {"utf-8-sig": ["utf-8"], **{n: [f"{n}-le", f"{n}-be"] for n in ("utf-16", "utf-32")}}
        codec = next((c for c in marked.get(own, ()) if data.startswith("\ufeff".encode(c))), encoding or own)
        try:
            if (text := data.decode(codec)).encode(codec) == data:
                return cls(path.resolve(), text, codec)
        except UnicodeError:
            pass
        raise InvalidInput(f"it is not valid {codec}; name its encoding with --encoding")

    def require_replaceable(self) -> None:
        if self.path.stat().st_nlink > 1:
            raise InvalidInput("it has another name (a hard link), under which the values would stay")
        if not os.access(self.path.parent, os.W_OK):
            raise InvalidInput("its folder cannot be written to")

    def require_unchanged(self) -> None:
        if self.path.read_bytes() != self.text.encode(self.codec):
            raise InvalidInput("it changed meanwhile; run this again")

    def replace(self, text: str) -> None:
        """A reader, and a crash at any moment, meets the old file or the new one."""
        folder, prefix = self.path.parent, f".{self.path.name[:40]}."
        for left_by_a_crash in folder.glob(f"{glob.escape(prefix)}*{UNFINISHED}"):
            left_by_a_crash.unlink(missing_ok=True)
        handle, name = tempfile.mkstemp(UNFINISHED, prefix, folder)
        try:
            with os.fdopen(handle, "wb") as stream:
                old, new = self.path.stat(), os.fstat(handle)
                if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                    os.chown(name, old.st_uid, old.st_gid)
                # Before the write, which then dates the file: git and rsync go by its time.
                shutil.copystat(self.path, name)
                stream.write(text.encode(self.codec))
                stream.flush()
                os.fsync(handle)
            self.require_unchanged()
            Path(name).replace(self.path)
        finally:
            Path(name).unlink(missing_ok=True)
