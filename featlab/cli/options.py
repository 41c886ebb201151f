"""The options that several commands share, each declared once."""

from typing import Annotated, Any, Literal

from typer import Argument, Option

TablePath = Annotated[
    str, Argument(metavar="TABLE", help="Delimited text, a workbook or a Parquet file.")
]
FormatOption = Annotated[
    Literal["text", "json", "csv", "markdown"], Option("--format", help="How to print the results.")
]
SettingsOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting, such as trials=20. A list, such as 'hidden=[4,16]', sweeps it.",
    ),
]
WorkersOption = Annotated[
    int | None,
    Option(metavar="N", help="Worker processes; by default one for each core. 0 uses none."),
]
ClusterOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers.")
]
DeviceOption = Annotated[
    Literal["auto", "cpu", "gpu"],
    Option(help="Where to train. auto uses a GPU only for a job that it would finish sooner."),
]
ForceOption = Annotated[bool, Option("--force", help="Overwrite the file if it exists.")]
SeedOption = Annotated[
    int,
    Option(metavar="N", min=0, max=2**63 - 1, help="Determines the splits and initial weights."),
]


def create_output_option(description: str, metavar: str = "FILE") -> Any:
    return Option("--output", "-o", metavar=metavar, help=description)
