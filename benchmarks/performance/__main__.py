"""Measure memstore beside its peers, and print the tables. Needs the `benchmarks` extra."""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.performance import assistant, quality, scale, semantic, speed, tables, workload
from benchmarks.performance.chart import chart
from benchmarks.performance.timing import Comparison

PAGE = workload.PROJECT / "docs" / "performance.md"
PARTS = ("speed", "scale", "semantic", "quality", "assistant")


@contextmanager
def _step(name: object, cache: Path) -> Iterator[Path]:
    """A scratch folder on the cache's disk."""
    print(f"measuring {name}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        yield Path(scratch)


def _compare(comparisons: Iterable[Callable[..., Iterator[Comparison]]], cache: Path) -> list[Comparison]:
    rows = []
    for compare in comparisons:
        with _step(getattr(compare, "func", compare).__name__, cache) as scratch:
            rows += compare(cache, scratch)
    return rows


def _speed(cache: Path, write_docs: bool) -> str:
    load, rows = os.getloadavg()[0], _compare(speed.COMPARISONS, cache)
    if write_docs:
        PAGE.with_suffix(".svg").write_text(chart(rows), "utf-8")
    return f"{tables.speed(rows)}\n\n{tables.machine(load)}"


def _scale(cache: Path) -> str:
    columns = {}
    for shape in scale.SHAPES:
        with _step(shape, cache) as scratch:
            columns[shape] = scale.measure(shape, cache, scratch)
    return tables.scale(columns)


def _quality(cache: Path) -> str:
    with _step("quality", cache) as scratch:
        rows = {name: quality.measure(build, scratch) for name, build in quality.SYSTEMS.items()}
        return tables.quality(rows)


def _semantic(cache: Path) -> str:
    return tables.semantic(semantic.measure(cache))


def _assistant(cache: Path) -> str:
    return tables.assistant(assistant.measure(semantic=False), assistant.measure(semantic=True))


_TABLES = {"scale": _scale, "semantic": _semantic, "quality": _quality, "assistant": _assistant}


def _put_in_docs(part: str, markdown: str) -> None:
    block = re.compile(rf"(?<=<!-- {part} -->\n).*?(?=<!-- /{part} -->)", re.DOTALL)
    page, found = block.subn(lambda _: f"\n{markdown}\n\n", PAGE.read_text("utf-8"))
    if not found:
        sys.exit(f"{PAGE} has no <!-- {part} --> block")
    PAGE.write_text(page, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.performance", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", help="keep the built stores here, and reuse them"
    )
    parser.add_argument("--write-docs", action="store_true", help="put the tables and the chart in docs/")
    parser.add_argument("--quick", action="store_true", help="only print the main comparisons of speed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        cache = options.cache or Path(temporary)
        cache.mkdir(parents=True, exist_ok=True)
        if options.quick:
            print(tables.speed(_compare(speed.QUICK, cache)))
            return
        for part in options.only or PARTS:
            if part == "quality" and not (workload.conversations() and quality.FIELD.exists()):
                print(
                    f"quality is not measured: it needs the sets in {workload.CORPORA.parent}",
                    file=sys.stderr,
                )
                continue
            markdown = _speed(cache, options.write_docs) if part == "speed" else _TABLES[part](cache)
            print(markdown, end="\n\n", flush=True)
            if options.write_docs:
                _put_in_docs(part, markdown)


if __name__ == "__main__":
    main()
