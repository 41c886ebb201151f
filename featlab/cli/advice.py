"""`featlab advise`."""

from pathlib import Path
from typing import Annotated, Any

from featlab.cli.console import (
    EXIT_INTERRUPTED,
    EXIT_OK,
    confirm_overwrite,
    print_message,
    print_result,
    print_warnings,
)
from featlab.cli.options import (
    ClusterOption,
    DeviceOption,
    ForceOption,
    FormatOption,
    SeedOption,
    TablePath,
    WorkersOption,
    create_output_option,
)
from featlab.cli.table_options import create_table_spec
lazy from featlab import api
lazy from featlab._base.files import write_file
lazy from featlab.cli.foreground import open_runner


def advise(
    path: TablePath,
    roles_path: Annotated[
        Path | None, create_output_option("Save the roles, for `fit`.", "ROLES.toml")
    ] = None,
    force: ForceOption = False,
    seed: SeedOption = 0,
    report_format: FormatOption = "text",
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    device: DeviceOption = "auto",
    **table_options: Any,
) -> int:
    """Search for the best role of every column of a table."""
    spec = create_table_spec(path, table_options)
    overwrite = roles_path is not None and confirm_overwrite(roles_path, force, [path])
    with open_runner(workers, cluster, device) as runner:
        runner.executor.start()  # The workers import JAX while the table is read.
        job = api.create_advice_job(api.load_table_dataset(spec), seed=seed)
        print_warnings(job.dataset.warnings)
        runner.run_job(job)
        advice = job.get_result()
    print_result(advice.report().render(report_format))
    if roles_path and advice.is_complete:
        write_file(roles_path, advice.to_toml(), overwrite=overwrite)
        print_message(f"Wrote {roles_path}")
    elif roles_path:
        print_message(f"The search was interrupted, so {roles_path} was not written.")
    return EXIT_OK if advice.is_complete else EXIT_INTERRUPTED
