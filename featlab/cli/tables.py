"""`featlab inspect`."""

from typing import Annotated, Any

from typer import Argument

from featlab.cli.console import print_result
from featlab.cli.options import FormatOption
from featlab.cli.table_options import collect_options
lazy from featlab import api


def inspect(
    path: Annotated[str, Argument(metavar="TABLE|MODEL", help="A table, or a file from `fit`.")],
    report_format: FormatOption = "text",
    **read_options: Any,
) -> None:
    """Show how a table is read, or what a model holds."""
    print_result(api.inspect(path, **collect_options(read_options)).render(report_format))
