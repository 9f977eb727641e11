"""Figures as Markdown."""

import os
import platform
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from benchmarks.performance import workload
from benchmarks.performance.quality import Quality
from benchmarks.performance.scale import Figures
from benchmarks.performance.semantic import Figures as SemanticFigures
from benchmarks.performance.stores import Shape
from benchmarks.performance.timing import Comparison, Timing

_PEERS = ("langgraph-checkpoint-sqlite", "mem0ai", "rank-bm25", "tantivy")


def number(value: float) -> str:
    """Two significant figures, or the whole number."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def relative(ratio: float) -> str:
    return f"{number(1 / ratio)}× faster" if ratio < 0.95 else f"{number(ratio)}× the time"


def _timing(timing: Timing) -> str:
    return f"{number(timing.median)} ({number(timing.p95)})"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def speed(rows: Sequence[Comparison]) -> str:
    return _table(
        ["Work", "ms (p95)", "Beside", "ms (p95)", "Result"],
        ([r.work, _timing(r.ours), r.beside, _timing(r.theirs), relative(r.ratio)] for r in rows),
    )


def scale(columns: Mapping[Shape, Figures]) -> str:
    labels = (
        "First `recall` of a process, ms",
        "`recall`, ms (p95)",
        "`recall` just after a write",
        "`add`",
        "`forget`",
        "File, MB",
        "Peak memory, MB",
    )
    return _table(
        ["Memories", *map(str, columns)],
        (
            [label, *(_timing(cell) if isinstance(cell, Timing) else number(cell) for cell in cells)]
            for label, *cells in zip(labels, *columns.values(), strict=True)
        ),
    )


def semantic(rows: Mapping[str, SemanticFigures]) -> str:
    return _table(
        ["100,000 memories", "Processor ms (p95)", "Nearest ten missed", "Peak memory, MB"],
        ([name, _timing(time), f"{missed:.1%}", number(peak)] for name, (time, missed, peak) in rows.items()),
    )


def quality(rows: Mapping[str, Quality]) -> str:
    return _table(
        ["Recall", "Facts, top 10", "Preferences, top 5", "Turns, top 10", "Other three", "Those, shuffled"],
        ([name, *(f"{mean:.3f}" for mean in means)] for name, means in rows.items()),
    )


def assistant(*tiers: Mapping[str, Sequence[bool]]) -> str:
    return _table(
        ["Measure", "Core", "`semantic=True`"],
        ([name, *(f"{sum(tier[name])} of {len(tier[name])}" for tier in tiers)] for name in tiers[0]),
    )


def machine(load: float) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    return (
        f"Measured on {os.cpu_count()} cores of {models[0] if models else platform.machine()} "
        f"under {platform.system()}, with a load average of {load:.1f} at the start, on text from the "
        f"{workload.source()}.\nPython {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        + ", ".join(f"{name} {version(name)}" for name in _PEERS)
        + "."
    )
