"""The `memstore` command line.

A command parses its arguments, calls the same verbs as a Python program would, and prints the result. It
decides nothing itself. Scripts and hooks start a process for each command, so a command's module is imported
only when it runs. Each is written with `options.py` and `common.py`, and has a line in `commands.toml`.
"""

import atexit
import gc
import os
import re
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from memstore.cli import options
from memstore.model.errors import MemstoreError, PermissionDenied
from memstore.terminal import printable

JOBS = tomllib.loads(Path(__file__).with_name("commands.toml").read_text(encoding="utf-8"))
COMMANDS = {name: entry for commands in JOBS.values() for name, entry in commands.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"memstore.cli.{COMMANDS[cmd_name][0]}") if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
            raise  # click prints the help, or ends quietly
        except click.UsageError as error:
            problem, code = _without_values(error), 2
        except MemstoreError as error:
            problem, code = str(error), 1 if isinstance(error, PermissionDenied) else 2
        except KeyboardInterrupt:
            problem, code = "interrupted; what was already stored is kept", 2
        except OSError as error:
            problem, code = f"{error.filename or 'input or output'}: {error.strerror}", 2
        click.echo(f"error: {printable(problem)}", err=True)
        raise click.exceptions.Exit(code)


def _without_values(error: click.UsageError) -> str:
    """Click's errors quote a stray argument, which may be a secret from a memory that lacks its quotes."""
    message = " ".join(error.format_message().split())
    if message.startswith("Got unexpected extra argument"):
        return "too many arguments; put quotes around a text that has spaces"
    if isinstance(error, click.NoSuchOption) and not re.fullmatch(
        r"--?[a-z][a-z_-]{0,30}", error.option_name
    ):
        return "no such option; put `--` before a text that starts with a dash"
    if message.startswith("No such command") and not re.match(r"No such command '[a-z-]{1,20}'\.", message):
        return "no such command; `memstore --help` lists them"
    return message


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@options.db
@click.version_option(package_name="memstore-gate", prog_name="memstore")
def cli() -> None:
    """A memory store for AI agents that refuses a sensitive memory unless it is governed.

    Exit 0: fine. Exit 1: something was refused, flagged or denied. Exit 2: the job could not be done.
    """


def main(args: Sequence[str] | None = None) -> None:
    # Nothing here multiplies large matrices, and starting a BLAS thread for each core is slow.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting every module's garbage on the way out would take a tenth of a short command's time.
    atexit.register(gc.freeze)
    gc.set_threshold(50_000)  # At the default, a batch's objects are searched over and over while in use.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # On Windows, click would expand `$name`, `%name%`, `~` and `*` in every argument, passwords included.
    cli(args, prog_name="memstore", windows_expand_args=False)
