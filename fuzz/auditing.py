"""What the two audit harnesses share."""

import json
from collections.abc import Iterator

from fuzz.inputs import scratch_file
from tests.audit.support import STORES, memstore


def sample_stores() -> Iterator[bytes]:
    """A small store in each layout that the audit knows."""
    for build in STORES.values():
        yield build(scratch_file("sample", b"")).read_bytes()


def audit(name: str, data: bytes) -> None:
    """The real command gives a report, whatever the file holds, and leaves the file as it was."""
    path = scratch_file(name, data)
    result = memstore("admit", "--dry-run", "--format", "json", path)
    report = json.loads(result.stdout)
    assert (result.exit_code == 2) == bool(report["summary"]["unreadable"])
    assert all("check-failed" not in finding["rules"] for finding in report["findings"]), "a detector raised"
    assert path.read_bytes() == data
