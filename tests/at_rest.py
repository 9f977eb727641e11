"""What a store holds at rest, for tests that look for a value that should not be there."""

from contextlib import closing
from pathlib import Path

from memstore.storage.locations import open_backend, pages, tables


def bytes_at_rest(location):
    """Every file in a SQLite store's folder, or every row of a store on PostgreSQL."""
    if isinstance(location, Path):
        return b"".join(file.read_bytes() for file in location.parent.iterdir() if file.is_file())
    with closing(open_backend(location, create=False, timeout=5)) as backend, backend.read() as tx:
        values = [value for table in tables() for page in pages(tx, table) for row in page for value in row]
    return b"\n".join(value if isinstance(value, bytes) else str(value).encode() for value in values)
