"""Prints docs/reference.md, from the commands' own help."""

import click

from vocabaudit.cli import main


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for subcommand in command.list_commands(context):
            yield from sections(command.get_command(context, subcommand), subcommand, context)


print("""# Command reference

`make reports` writes this page from each command's `--help`. [MODEL](models.md#what-model-can-be) means the same
everywhere. Results go to stdout, and progress and warnings to stderr. Ctrl-C gives exit code 130, but
`probe` then reports what has finished, and exits 1 on a fault and 2 otherwise.

| Variable | Effect |
|---|---|
| `VOCABAUDIT_API_KEY` | the key for a [server](models.md#keys) |
| `VOCABAUDIT_DEBUG` | shows the traceback of an unexpected error |
| `NO_COLOR` | turns colour off |

For completion, put `eval "$(vocabaudit completion bash)"` in your shell's start-up file, or the same with `zsh`.
In fish, write `vocabaudit completion fish | source`.
""")
print("\n".join(sections(main, "vocabaudit")), end="")
