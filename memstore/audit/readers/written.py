"""Keep with each entry the text that it was read from, so that a report can point into it."""

from collections.abc import Callable, Iterable, Iterator

from memstore.audit.entries import Entry, Passage, SourceRecord, Written


def keeping_text(read: Callable[[Iterator[str]], Iterable[Entry]], lines: Iterable[str]) -> Iterator[Entry]:
    """The entries of `read(lines)`, each with the lines that it was read from."""
    kept: list[str] = []
    first = 1
    whole: Written | None = None

    def tapped() -> Iterator[str]:
        nonlocal whole
        for line in lines:
            kept.append(line)
            yield line
        whole = Written(kept, first)

    for entry in read(tapped()):
        if isinstance(entry, SourceRecord | Passage) and entry.place.line and not entry.written:
            if whole is None and entry.place.line > first:  # a stream has no more use for what is above
                del kept[: entry.place.line - first]
                first = entry.place.line
            entry.written = whole or Written(kept.copy(), first)
        yield entry
