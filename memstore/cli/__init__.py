"""The `memstore` command line.

A command parses its arguments, calls the same verbs as a Python program would, and prints the result. It
decides nothing itself. Scripts and hooks start a process for each command, so a command's module is imported
only when it runs. To add a command, write it with the helpers in `common.py` and give it a line in `JOBS`.
"""

import atexit
import gc
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

from memstore.cli.common import db_option
from memstore.model.errors import MemstoreError, PermissionDenied
from memstore.terminal import printable

# job: {name: (module, function, summary)}. The summaries are here so that `--help` imports no command.
JOBS = {
    "Memories": {
        "add": ("writing", "add", "Write a memory through the gate."),
        "recall": ("reading", "recall", "Find memories, and what may be done with them."),
        "get": ("reading", "get", "Show a memory, values withheld."),
        "reveal": ("reading", "reveal", "Show a memory with its values. It is logged."),
        "update": ("writing", "update", "Change a memory through the gate."),
        "list": ("reading", "list_memories", "List memories, with filters."),
        "history": ("reading", "history", "Show every version of a memory."),
        "rollback": ("writing", "rollback", "Bring back an earlier version of a memory."),
        "find": ("reading", "find", "List the memories, requests and grants that hold a value."),
        "forget": ("forgetting", "forget", "Erase a memory, a request, a grant or a namespace."),
        "retention": ("forgetting", "retention", "Limit how long a namespace keeps its memories."),
    },
    "The gate": {
        "init": ("setup", "init", "Create a store."),
        "configure": ("setup", "configure", "Show or change the mode, rules and detectors."),
        "rescan": ("setup", "rescan", "Apply today's detectors to what is stored."),
        "check": ("writing", "check", "Explain what the gate would do with a text."),
        "rules": ("setup", "rules", "List or test admission rules."),
        "review": ("review", "review", "Approve or reject quarantined memories."),
        "serve": ("servers", "serve", "Serve the review page: the queue, memories and log."),
        "waive": ("writing", "waive", "Call one detection a false alarm. It is logged."),
        "waivers": ("writing", "waivers", "List or withdraw the sentences that waivers taught."),
    },
    "Other stores and clients": {
        "admit": ("admit", "admit", "Audit other stores, or import them through the gate."),
        "redact": ("redact", "redact", "Move values out of memory files, and leave their refs."),
        "export": ("admit", "export", "Write every memory, values included. It is logged."),
        "copy": ("upkeep", "copy", "Copy a whole store between files and PostgreSQL."),
        "hook": ("hook", "hook", "Keep secrets out of a coding agent's memory files."),
        "mcp": ("servers", "mcp", "Serve an agent's memory to an MCP client."),
    },
    "Tool calls": {
        "grant": ("grants", "grant", "Allow or block the tool calls that match."),
        "grants": ("grants", "grants", "List grants, and what they have spent."),
        "delegate": ("grants", "delegate", "Pass a grant on, no wider than it is."),
        "revoke": ("grants", "revoke", "End a grant and its delegates."),
        "issuer": ("grants", "issuer", "Trust a service that signs grants, or be one."),
        "accept": ("grants", "accept", "Save the grant in a signed token."),
        "authorize": ("grants", "authorize", "Decide one tool call."),
        "run": ("run", "run", "Start a program with withheld values in its environment."),
        "requests": ("review", "requests", "Approve or reject the calls that wait."),
        "role": ("grants", "role", "Hold an agent to a role profile."),
    },
    "Upkeep": {
        "waiting": ("log", "waiting", "Count the memories and calls that await review."),
        "stats": ("log", "stats", "Count what is stored, held, refused and revealed."),
        "log": ("log", "log", "Show or follow the log of decisions."),
        "verify": ("upkeep", "verify", "Check the log, and the store against it."),
        "backup": ("upkeep", "backup", "Copy a live store to a new file."),
        "restore": ("upkeep", "restore", "Make a new store from a backup."),
        "compact": ("forgetting", "compact", "Give back the space of erased memories."),
        "keygen": ("upkeep", "keygen", "Write a new encryption key to a file."),
        "rotate-key": ("upkeep", "rotate_key", "Encrypt the memories under a new key."),
    },
    "The study": {
        "reproduce": ("evaluate", "reproduce", "Run the study's claims with and without the gate."),
        "eval": ("evaluate", "evaluate", "Score retrieval strategies on scenario packets."),
    },
}
COMMANDS = {name: entry for commands in JOBS.values() for name, entry in commands.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function, _ = COMMANDS[cmd_name]
        command: click.Command = getattr(import_module(f"memstore.cli.{module}"), function)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), entry[2]) for name, entry in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            problem, code = _without_values(error), 2
        except PermissionDenied as error:
            problem, code = str(error), 1
        except MemstoreError as error:
            problem, code = str(error), 2
        except KeyboardInterrupt:
            problem, code = "interrupted; what was already stored is kept", 2
        except BrokenPipeError:
            raise  # click ends quietly on this one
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
@db_option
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
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # On Windows, click would expand `$name`, `%name%`, `~` and `*` in every argument, passwords included.
    cli(args, prog_name="memstore", windows_expand_args=False)
