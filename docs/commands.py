"""Prints docs/commands.md, from the command line's own help. Run it with `make docs`."""

from collections.abc import Iterator

import typer.main

from astray.cli import app

HEAD = """# Commands

<!-- Written by `make docs` from the help texts in src/astray: cli, config and experiments. Edit those. -->

Data goes to stdout and progress to stderr. Exit codes: 0 done, 1 failed or incomplete, 2 bad input.
`astray --version` prints the version, and `astray COMMAND --help` what stands here."""


def usage(parameter) -> str:
    if parameter.param_type_name == "argument":
        return (parameter.metavar or parameter.name).upper()
    return " ".join([parameter.opts[0], *([] if parameter.is_flag else [parameter.metavar])])


def blocks() -> Iterator[str]:
    yield HEAD
    for name, command in typer.main.get_command(app).commands.items():
        needed = [
            usage(each) if each.required else f"[{usage(each)}]"
            for each in command.params
            if each.required or each.param_type_name == "argument"
        ]
        yield f"## `{' '.join(['astray', name, *needed])}`\n\n{command.help}"
        panels: dict[str, list] = {"General": []}
        for parameter in command.params:
            panels.setdefault(parameter.rich_help_panel or "General", []).append(parameter)
        for panel, parameters in panels.items():
            rows = [(f"`{usage(each)}`", each.help) for each in parameters]
            lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows)
            yield "\n".join([f"| {panel} | |", "|---|---|", *(f"| {line} |" for line in lines)])


if __name__ == "__main__":
    print(*blocks(), sep="\n\n")
