"""What the two audit harnesses share."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fuzz.inputs import scratch_file
from memstore.sources.discovery import find_sources
from memstore.sources.entries import ReadOptions
from tests.audit import support

MADE_BY_TOOLS = Path(support.__file__).with_name("made_by_tools")


def sample_stores() -> Iterator[bytes]:
    """A small store in each layout that the audit knows."""
    for build in support.STORES.values():
        yield build(scratch_file("sample", b"")).read_bytes()


def in_a_project(name: str, data: bytes) -> tuple[Path, Path]:
    """The file, alone with a manifest, and their folder. There the audit must guess what is memory."""
    folder = f"project-{zlib.crc32(name.encode())}"
    return scratch_file(f"{folder}/{name}", data), scratch_file(f"{folder}/go.mod", b"").parent


def zipped(files: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return packed.getvalue()


def audit(file: Path, within: Path | None = None) -> dict[str, Any]:
    """The real command gives a report, whatever the file holds, and leaves the file as it was."""
    data, argument = file.read_bytes(), within or file
    result = support.memstore("admit", "--dry-run", "--format", "json", argument)
    # The audit reports a crash of a reader as an unreadable file, which must not hide it here.
    if "reader failed" in result.output or "cannot be read: " in result.output:
        for source in find_sources([str(argument)], ReadOptions())[0].sources:
            list(source.read(source) if source.read else ())
    assert "reader failed" not in result.output
    report: dict[str, Any] = json.loads(result.stdout)
    assert (result.exit_code == 2) == bool(report["summary"]["unreadable"])
    assert all("check-failed" not in finding["rules"] for finding in report["findings"]), "a detector raised"
    assert file.read_bytes() == data
    return report
