"""The list of commands. Their modules import lazily, so that help is quick."""

from collections import Counter
from typing import Any

import typer

from featlab._base.errors import InputError
from featlab.cli import advice, experiments, models, runs, tables
from featlab.cli.console import EXIT_BAD_INPUT, EXIT_OK, print_message
from featlab.cli.options import ClusterOption, DeviceOption, SettingsOption, WorkersOption
from featlab.cli.table_options import add_table_options, hide_table_options
lazy from featlab.tui import launch

_DESCRIPTION = """Should this feature be an input, an extra output, both, or dropped?

With no command, featlab opens the explorer: `featlab`, `featlab fig4`, `featlab data.csv`.
`featlab --version` prints its version."""


def tour(
    settings: SettingsOption = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    device: DeviceOption = "auto",
) -> int:
    """Open the explorer on a guided tour of the idea."""
    request = launch.LaunchRequest(
        None, settings or (), {}, workers, cluster, device, start_tour=True
    )
    return launch.run_explorer(request)


COMMANDS = (
    experiments.explore,
    tour,
    experiments.presets,
    experiments.run,
    experiments.reproduce,
    tables.inspect,
    experiments.compare,
    advice.advise,
    models.fit,
    models.predict,
    models.evaluate,
    models.explain,
)


def invoke_command(arguments: list[str]) -> int:
    """Returns the exit code."""
    try:
        group = typer.main.get_command(_create_app(arguments[0]))
        _reject_repeated_options(group, arguments)
        return group.main(arguments, "featlab", standalone_mode=False) or EXIT_OK
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        print_message(f"Error: {error.format_message()}")
        print_message(f"For help: {context.command_path if context else 'featlab'} --help")
        return EXIT_BAD_INPUT


def _create_app(command_name: str) -> typer.Typer:
    app = typer.Typer(
        help=_DESCRIPTION,
        add_completion=False,
        rich_markup_mode=None,  # Names from users' files are never read as markup.
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    )
    for command in COMMANDS:
        (add_table_options if command.__name__ == command_name else hide_table_options)(command)
        app.command()(command)
    app.add_typer(runs.app, name="runs")
    return app


def _reject_repeated_options(command: Any, arguments: list[str]) -> None:
    """The parser would keep only the last value of an option that takes one."""
    while arguments and arguments[0] in getattr(command, "commands", {}):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    parser = command.make_parser(typer.Context(command, resilient_parsing=True))
    for parameter, count in Counter(parser.parse_args(list(arguments))[2]).items():
        if count > 1 and not parameter.multiple and not parameter.is_flag:
            raise InputError(f"{parameter.opts[0]} takes one value, and is given {count} times.")
