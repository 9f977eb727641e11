"""`memstore hook`: what a coding agent runs before it writes a file."""

import json
import sys
from pathlib import Path

import click

from memstore.model.errors import MemstoreError


@click.group()
def hook() -> None:
    """Run as a coding agent's hook. It needs no store."""


@hook.command("claude-code")
@click.option("--baseline", type=Path, metavar="FILE", help="Let through what this audit baseline dismisses.")
@click.option("--folder", "folders", type=Path, multiple=True, help="Guard this folder too. Repeatable.")
def claude_code(baseline: Path | None, folders: tuple[Path, ...]) -> None:
    """A PreToolUse hook: stop a Write or Edit that adds a secret or personal value to a memory file.

    It reads the event from standard input. Exit 2 stops the call, and the model reads standard error.
    Paths are from the project's folder.
    """
    # Claude Code lets the call go ahead after any other exit code, so no error may escape.
    try:
        from memstore.audit.hook import objection

        reason = objection(json.loads(sys.stdin.buffer.read()), baseline, folders)
    except Exception as error:
        why = error if isinstance(error, MemstoreError) else type(error).__name__
        reason = f"memstore: the change could not be checked ({why}), so nothing was written. Tell the user."
    if reason:
        click.echo(reason, err=True)
        click.get_current_context().exit(2)
