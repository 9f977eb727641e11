"""`memstore run` starts a program with withheld values in its environment, and masks them in its output."""

import codecs
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import IO, BinaryIO
from urllib.parse import unquote

import click

from memstore.cli import options
from memstore.cli.common import open_store
from memstore.files import read_text
from memstore.model.classes import VALUE_REF
from memstore.model.errors import InvalidInput
from memstore.values.matcher import Matcher
from memstore.values.scrubber import Scrubber

_LIBPQ_SECRETS = ("PGPASSWORD", "PGPASSFILE", "PGSSLKEY")
_URL_PASSWORD = re.compile(r"(://[^:@/?]*):([^@/?]*)(?=@)|(?<=[?&])(?:ssl)?password=([^&]*)&?")
# A shorter password, or a word such as `postgres`, stands in other variables and in output by chance.
_DISTINCTIVE = re.compile(r"(?![a-z]{0,12}\Z).{8,}", re.DOTALL)


def _refs_by_name(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    refs = dict(pair.partition("=")[::2] for pair in pairs)
    # The error does not quote the argument, since a wrong one is likely to be the value itself.
    if len(refs) < len(pairs) or not all(name and VALUE_REF.search(ref) for name, ref in refs.items()):
        raise click.UsageError("--env takes NAME=REF, each name once; `memstore get` shows a memory's refs")
    return refs


def _inherited(location: str) -> tuple[dict[str, str], list[str]]:
    """Our environment without the secrets that open the store, in any variable; and those secrets."""
    inherited, url = dict(os.environ), os.environ.get("MEMSTORE_DB", "")
    own = [name for name in inherited if name.startswith("MEMSTORE_") and name != "MEMSTORE_DB"]
    if "://" in location + url:
        own += inherited.keys() & _LIBPQ_SECRETS
    removed = {name: inherited.pop(name) for name in own}
    secrets = [text for name, text in removed.items() if name.endswith(("_KEY", "_TOKEN", "PASSWORD"))]
    if file := removed.get("MEMSTORE_KEY_FILE"):
        secrets.append(read_text(Path(file).expanduser(), 4096))
    secrets += [unquote(a or b) for text in (location, url) for _, a, b in _URL_PASSWORD.findall(text)]
    secrets = [text.strip() for text in secrets if _DISTINCTIVE.match(text.strip())]
    for name, text in inherited.items():
        if "://" in text and text in (location, url):
            inherited[name] = _URL_PASSWORD.sub(r"\1", text).rstrip("?&")
    copies = Matcher(secrets)
    return {name: text for name, text in inherited.items() if not copies.find(text)}, secrets


def _relay(source: IO[bytes], destination: BinaryIO, scrubber: Scrubber) -> None:
    """Bytes that are not UTF-8 go through as they are."""
    chunks = iter(lambda: os.read(source.fileno(), 1 << 16), b"")
    # If our reader has gone, closing the pipe tells the program so.
    with source, suppress(BrokenPipeError):
        for safe in scrubber.stream(codecs.iterdecode(chunks, "utf-8", "surrogateescape")):
            destination.write(safe.encode(errors="surrogateescape"))
            destination.flush()


@click.command(context_settings={"allow_interspersed_args": False})
@options.repeatable(
    "--env",
    "refs",
    required=True,
    metavar="NAME=REF",
    callback=_refs_by_name,
    help="Set this variable to the ref's value. The ref may stand inside a longer text.",
)
@options.db
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(refs: dict[str, str], command: tuple[str, ...]) -> None:
    """Start COMMAND with withheld values in its environment, and their refs in their place in its output.

    Each value is logged as resolved. The store's own key, password and tokens are not passed on.
    The exit code is the program's own.
    """
    with open_store(only_reads=True) as store:
        values = {
            ref: store.resolve(ref) for ref in dict.fromkeys(VALUE_REF.findall(" ".join(refs.values())))
        }
    if any("\0" in value for value in values.values()):
        raise InvalidInput("a value holds a NUL, which no environment variable can")
    variables = {name: VALUE_REF.sub(lambda ref: values[ref[0]], text) for name, text in refs.items()}
    inherited, secrets = _inherited(options.store_location())
    scrubber = Scrubber(values, secrets)
    program = subprocess.Popen(
        command, env=inherited | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    # A terminal sends Ctrl-C to the program too, and what it prints as it ends must still be masked.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    streams = ((program.stdout, sys.stdout.buffer), (program.stderr, sys.stderr.buffer))
    relays = [Thread(target=_relay, args=(*pair, scrubber)) for pair in streams]
    for relay in relays:
        relay.start()
    code = program.wait()
    for relay in relays:
        relay.join()
    sys.exit(code if code >= 0 else 128 - code)
