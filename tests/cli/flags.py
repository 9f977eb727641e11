"""Writes docs/flags.md from the commands themselves: `python -m tests.cli.flags`."""

import inspect
from pathlib import Path

import click

from memstore.cli import COMMANDS, cli

PAGE = Path(__file__).parents[2] / "docs/flags.md"
_TOP = """\
# Flags

Every command's flags, as `memstore COMMAND --help` gives them. [Commands](commands.md) is the overview.
This page is generated: after changing a command, run `python -m tests.cli.flags`.
"""


def every_command():
    for name in COMMANDS:
        command = cli.get_command(click.Context(cli), name)
        yield name, command
        for word, subcommand in getattr(command, "commands", {}).items():
            yield f"{name} {word}", subcommand


def _argument(argument):
    return argument.metavar or argument.name.upper()


def _row(option):
    value = option.metavar or "\\|".join(getattr(option.type, "choices", ())) or option.type.name.upper()
    names = ", ".join(
        f"`{name}`" if option.is_flag else f"`{name} {value}`" if name == option.opts[0] else f"`{name}`"
        for name in (*option.opts, *option.secondary_opts)
    )
    notes = [
        option.help,
        option.required and "Required.",
        option.show_default and f"Default: {option.default}.",
    ]
    return f"| {names} | {' '.join(filter(None, notes))} |"


def render():
    parts = [_TOP]
    for name, command in every_command():
        arguments = [_argument(each) for each in command.params if isinstance(each, click.Argument)]
        rows = [_row(each) for each in command.params if isinstance(each, click.Option) and not each.hidden]
        parts += [
            f"## {name}\n",
            f"`{' '.join(['memstore', name, *arguments])}`\n",
            inspect.cleandoc(command.help) + "\n",
            *(["\n".join(["| Flag | Meaning |", "| --- | --- |", *rows, ""])] if rows else []),
        ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")
