"""run"""

import codecs
import os
import signal
import subprocess
import sys
from contextlib import suppress
from threading import Thread
from typing import IO, BinaryIO

import click

from memstore.classes import VALUE_REF
from memstore.cli.common import db_option, open_store
from memstore.errors import InvalidInput
from memstore.values.scrubber import Scrubber


def _refs_by_name(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    refs = dict(pair.partition("=")[::2] for pair in pairs)
    # Not repeated: a mistake here is likely to be the value itself.
    if len(refs) < len(pairs) or not all(name and VALUE_REF.search(ref) for name, ref in refs.items()):
        raise click.UsageError("--env takes NAME=REF, each name once; `memstore get` shows a memory's refs")
    return refs


def _relay(source: IO[bytes], destination: BinaryIO, scrubber: Scrubber) -> None:
    """Bytes that are not UTF-8 go through as they are."""
    decoder, held = codecs.getincrementaldecoder("utf-8")("surrogateescape"), ""
    # If our reader has gone, closing the pipe tells the program so.
    with source, suppress(BrokenPipeError):
        while data := os.read(source.fileno(), 1 << 16):
            safe, held = scrubber.split(held + decoder.decode(data))
            destination.write(safe.encode(errors="surrogateescape"))
            destination.flush()
        destination.write(scrubber.scrub(held + decoder.decode(b"", True)).encode(errors="surrogateescape"))
        destination.flush()


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--env",
    "refs",
    multiple=True,
    required=True,
    metavar="NAME=REF",
    callback=_refs_by_name,
    help="Set this variable to the ref's value. The ref may stand inside a longer text. Repeatable.",
)
@db_option
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(refs: dict[str, str], db: str | None, command: tuple[str, ...]) -> None:
    """Start COMMAND with withheld values in its environment, and their refs in their place in its output.

    Each value is logged as resolved. The exit code is the program's own.
    """
    with open_store(db) as store:
        values = {
            ref: store.resolve(ref) for ref in dict.fromkeys(VALUE_REF.findall(" ".join(refs.values())))
        }
    if any("\0" in value for value in values.values()):
        raise InvalidInput("a value holds a NUL, which no environment variable can")
    variables = {name: VALUE_REF.sub(lambda ref: values[ref[0]], text) for name, text in refs.items()}
    scrubber = Scrubber(values)
    program = subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    # A terminal sends Ctrl-C to the program too, whose last words must still be masked.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    streams = ((program.stdout, sys.stdout.buffer), (program.stderr, sys.stderr.buffer))
    relays = [Thread(target=_relay, args=(*pair, scrubber)) for pair in streams]
    for relay in relays:
        relay.start()
    code = program.wait()
    for relay in relays:
        relay.join()
    click.get_current_context().exit(code if code >= 0 else 128 - code)
