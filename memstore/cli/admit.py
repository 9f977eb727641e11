"""`memstore admit` and `memstore export`."""

import json
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from memstore.cli import options
from memstore.cli.common import open_store
from memstore.cli.options import MODES, guard_output
from memstore.files import writing
from memstore.model.times import DATE_ORDERS

FORMATS = ("table", "json", "sarif", "csv", "html")
_FILE = click.Path(dir_okay=False, path_type=Path)
_SEVERITY = click.Choice(["low", "medium", "high", "critical"], case_sensitive=False)
_JOBS = click.IntRange(1, 64)
_output_file = partial(click.option, type=_FILE, callback=guard_output)


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@options.flag("--dry-run", help="Only report. No store is opened, and no source is changed.")
@options.db
@click.option("--mode", type=click.Choice(MODES), help="Default: enforce in a dry run, else the store's.")
@options.rules
@options.flag("--semantic", help="A new store recalls with a sentence model too.")
@click.option("--namespace", metavar="TEMPLATE", help="Where memories go, such as 'dev/{source}/{user_id}'.")
@options.flag("--replace", help="A known id is a newer version, whichever source it came from.")
@click.option("--date-order", type=click.Choice(DATE_ORDERS), help="How to read a date such as 03/04/2020.")
@options.flag("--langgraph-items", help="Keep a LangGraph store's values, for GatedStore.")
@options.flag("--trust-policies", help="Let imported policies govern queries, as the host's do.")
@click.option("--from", "source_format", metavar="FORMAT", help="Read as this, whatever it looks like.")
@options.repeatable("--table", "tables", metavar="NAME", help="Read only this SQLite table.")
@click.option("--text-column", metavar="NAME", help="The column or key that holds the text.")
@options.repeatable("--map", "maps", metavar="RULE", help="FIELD=KEY, or FIELD:LABEL=MEANING.")
@options.reading
@options.flag("--allow-empty", help="A source with no memories is not an error.")
@options.flag("--list-files", help="Above the table, say how each file was handled.")
@options.repeatable("--fail-on", metavar="CLASS,...", help="Exit 1 only for findings of these classes.")
@click.option("--min-confidence", default=0.0, metavar="0..1", help="Exit 1 only from this confidence up.")
@click.option("--min-severity", type=_SEVERITY, default="low", help="Exit 1 only from this severity up.")
@click.option("--baseline", type=_FILE, help="Leave out the findings that this file knows.")
@_output_file("--write-baseline", help="Save today's findings as known, and do not fail on them.")
@options.repeatable("--dismiss", metavar="PLACE", help="A false alarm, by PATH:LINE or fingerprint.")
@click.option("--reason", metavar="TEXT", help="Why it is a false alarm. It is kept in --baseline.")
@options.flag("--excerpts", help="Show each finding's line, with its values withheld.")
@click.option("--jobs", "-j", type=_JOBS, metavar="N", help="Cores for a dry run. Default: all, up to 8.")
@click.option("--format", "report_format", type=click.Choice(FORMATS), default="table", show_default=True)
@_output_file("--output", "-o", help="Write the report here and not to stdout.")
def admit(**flags: Any) -> None:
    """Audit other stores, or import them through the gate.

    A SOURCE is a file, a folder to search, or - for standard input. JSON, JSON Lines, YAML, CSV, Markdown,
    SQLite and the stores of LangGraph, mem0, Chroma, Letta, Agno, LlamaIndex, OpenAI Agents, the MCP memory
    server and memstore are known by their content.

    Exit 1: there are findings. Exit 2: something could not be read.
    """
    from memstore.audit.auditor import Auditor
    from memstore.audit.job import Job

    sys.exit(Auditor(Job(db=options.store_location(), **flags)).run(sys.stdout))


@click.command()
@options.db
@options.tree
@click.option("--format", "as_format", type=click.Choice(["jsonl", "json"]), help="Default: jsonl.")
@_output_file("--output", "-o", help="Write a file that only you can read, and not to stdout.")
def export(namespace: str, as_format: str | None, output: Path | None) -> None:
    """Write every memory, values included, in the form that `admit` takes back. It is logged."""
    with (
        open_store(only_reads=True) as store,
        writing(output, private=True) if output else nullcontext(sys.stdout) as out,
    ):
        if as_format == "json":
            from memstore.audit.reports import write_array

            write_array(store.export(namespace=namespace), out, indent="")
            out.write("\n")
        else:
            out.writelines(json.dumps(memory) + "\n" for memory in store.export(namespace=namespace))
