"""Write the sections of docs/commands.md from the commands' help: python scripts/commands_page.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

from kubegraft.cli.main import main

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
_MARKER = "<!-- The rest is written by scripts/commands_page.py -->\n"


def command_contexts(parent: click.Context | None = None) -> Iterator[click.Context]:
    """The context of every command and subcommand, in the order of `kubegraft --help`."""
    parent = parent or click.Context(main, info_name="kubegraft")
    if isinstance(group := parent.command, click.Group):
        for name in group.list_commands(parent):
            if command := group.get_command(parent, name):
                context = click.Context(command, parent, name)
                yield context
                yield from command_contexts(context)


def options_of(context: click.Context) -> list[click.Option]:
    return [parameter for parameter in context.command.params if isinstance(parameter, click.Option)]


def _usage_of(option: click.Option, context: click.Context) -> str:
    flag = option.opts[-1]
    usage = flag if option.is_flag else f"{flag} {option.make_metavar(context).strip('[]')}"
    return (usage if option.required else f"[{usage}]") + ("..." if option.multiple else "")


def _section(context: click.Context) -> str:
    summary = inspect.cleandoc(context.command.help or "").partition("\n\n")[0]
    summary = re.sub(r"--[a-z-]+", r"`\g<0>`", summary)
    options = [_usage_of(option, context) for option in options_of(context)]
    arguments = [piece for piece in context.command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    usage = " ".join([context.command_path, *options, *arguments])
    return f"## {context.command_path}\n\n{summary}\n\n`{usage}`"


def current_page() -> str:
    introduction, marker, _ = PAGE.read_text().partition(_MARKER)
    if not marker:
        raise SystemExit(f"{PAGE} has lost the comment that marks the end of its introduction")
    return "\n\n".join([introduction + marker.rstrip(), *map(_section, command_contexts())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current_page())
