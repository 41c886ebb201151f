"""The commands that open, list and run experiments."""

from typing import Annotated, Any

from typer import Argument

from featlab.cli.console import (
    EXIT_INTERRUPTED,
    EXIT_OK,
    print_message,
    print_result,
    print_warnings,
)
from featlab.cli.options import (
    ClusterOption,
    DeviceOption,
    FormatOption,
    SettingsOption,
    TablePath,
    WorkersOption,
)
from featlab.cli.table_options import collect_options, create_table_spec
lazy from featlab import api
lazy from featlab._base.report import ReportFormat
lazy from featlab.cli.foreground import ForegroundRunner, open_runner
lazy from featlab.experiments.assignments import parse_settings
lazy from featlab.experiments.catalogue import get_preset_path, list_presets
lazy from featlab.experiments.listings import build_presets_report
lazy from featlab.experiments.presets import (
    Preset,
    create_table_preset,
    load_preset,
)
lazy from featlab.experiments.report import render_result
lazy from featlab.experiments.run import RunJob
lazy from featlab.experiments.store import RunStore
lazy from featlab.tui.launch import LaunchRequest, run_explorer


def explore(
    source: Annotated[
        str | None, Argument(metavar="[PRESET|FILE.toml|TABLE|MODEL]", help="What to open.")
    ] = None,
    settings: SettingsOption = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    device: DeviceOption = "auto",
    **table_options: Any,
) -> int:
    """Open the explorer. The word `explore` may be left out."""
    options = collect_options(table_options)
    request = LaunchRequest(source, list(settings or []), options, workers, cluster, device)
    return run_explorer(request)


def presets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A preset to print.")] = None,
    report_format: FormatOption = "text",
) -> None:
    """List the presets, or print one's file to copy and edit."""
    loaded = [load_preset(each) for each in ([name] if name else list_presets())]
    if name and report_format == "text":
        print_result(get_preset_path(name).read_text(encoding="utf-8-sig"))
    else:
        print_result(build_presets_report(loaded).render(report_format))


def run(
    preset: Annotated[str, Argument(metavar="PRESET|FILE.toml", help="What to run.")],
    settings: SettingsOption = None,
    report_format: FormatOption = "text",
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    device: DeviceOption = "auto",
) -> int:
    """Run a preset or an experiment file, and print the results."""
    return _run_preset(load_preset(preset), settings, report_format, workers, cluster, device)


def compare(
    path: TablePath,
    settings: SettingsOption = None,
    report_format: FormatOption = "text",
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    device: DeviceOption = "auto",
    **table_options: Any,
) -> int:
    """Try columns of a table as inputs and as extra outputs."""
    preset = create_table_preset(create_table_spec(path, table_options))
    return _run_preset(preset, settings, report_format, workers, cluster, device)


def reproduce(
    settings: SettingsOption = None,
    report_format: FormatOption = "text",
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    device: DeviceOption = "auto",
) -> int:
    """Run the paper's experiments and judge each of its claims."""
    with open_runner(workers, cluster, device) as runner:
        job = api.create_reproduction_job(parse_settings(settings or []), RunStore())
        runner.run_job(job)
    print_result(job.get_result().report().render(report_format))
    if runner.is_interrupted:
        print_message("Interrupted. Finished trials are saved, and the same command continues.")
    return EXIT_INTERRUPTED if runner.is_interrupted else EXIT_OK


def run_and_report(job: RunJob, runner: ForegroundRunner, report_format: ReportFormat) -> int:
    print_warnings(job.experiment.plan.warnings)
    runner.run_job(job)
    result = job.get_result()
    if not result.is_complete:
        print_message(
            f"Interrupted with {result.trial_count_text} saved. "
            f"Continue with: featlab runs resume {job.id}"
        )
        return EXIT_INTERRUPTED
    print_result(render_result(result, report_format, show_notes=False))
    return EXIT_OK


def _run_preset(
    preset: Preset,
    settings: list[str] | None,
    report_format: ReportFormat,
    workers: int | None,
    cluster: str | None,
    device: DeviceOption,
) -> int:
    changes = parse_settings(settings or [])
    with open_runner(workers, cluster, device) as runner:
        store = RunStore()
        experiment = api.prepare_experiment(preset, changes, store, runner.executor)
        return run_and_report(api.create_run_job(experiment, store), runner, report_format)
