"""`featlab runs`: the stored runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from featlab._base.errors import InputError
from featlab.cli.console import confirm_overwrite, print_message, print_result
from featlab.cli.experiments import run_and_report
from featlab.cli.options import (
    ClusterOption,
    DeviceOption,
    ForceOption,
    FormatOption,
    WorkersOption,
    create_output_option,
)
lazy from featlab import api
lazy from featlab._base.files import write_file
lazy from featlab._base.report import FORMAT_BY_SUFFIX
lazy from featlab.cli.foreground import open_runner
lazy from featlab.experiments.assignments import parse_settings
lazy from featlab.experiments.experiment import restore_experiment
lazy from featlab.experiments.export import format_command, format_python, format_toml
lazy from featlab.experiments.figures.rendering import render_figure
lazy from featlab.experiments.figures.view import FigureView, create_figure_view
lazy from featlab.experiments.frames import format_frame_csv
lazy from featlab.experiments.listings import build_runs_report
lazy from featlab.experiments.report import render_result
lazy from featlab.experiments.run import load_stored_result
lazy from featlab.experiments.store import RunStore, StoredRun

app = typer.Typer(rich_markup_mode=None)

RunId = Annotated[str, typer.Argument(metavar="ID", help="A number from `featlab runs`.")]
ExportFormat = Literal[
    "text",
    "json",
    "csv",
    "markdown",
    "trials",
    "curves",
    "svg",
    "png",
    "pdf",
    "toml",
    "command",
    "python",
]
_EXPORT_BY_SUFFIX: dict[str, ExportFormat] = {
    ".svg": "svg",
    ".png": "png",
    ".pdf": "pdf",
    ".toml": "toml",
    ".sh": "command",
    ".py": "python",
}


@app.callback(invoke_without_command=True)
def list_runs(context: typer.Context, report_format: FormatOption = "text") -> None:
    """List the stored runs, or show, resume, export or delete one."""
    if context.invoked_subcommand is None:
        store = RunStore()
        print_result(build_runs_report(store.list_runs()).render(report_format))
        for run_id in store.list_damaged_runs():
            print_message(f"Run {run_id} is damaged. Remove it with: featlab runs delete {run_id}")


@app.command("show")
def show_run(run_id: RunId, report_format: FormatOption = "text") -> None:
    """Print a run's results so far."""
    store = RunStore()
    print_result(render_result(load_stored_result(store.get_run(run_id), store), report_format))


@app.command("resume")
def resume_run(
    run_id: RunId,
    report_format: FormatOption = "text",
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    device: DeviceOption = "auto",
) -> int:
    """Train a run's missing trials, and print its results."""
    with open_runner(workers, cluster, device) as runner:
        store = RunStore()
        stored = store.get_run(run_id)
        if not store.has_trials(stored.plan.trial_counts):
            runner.executor.start()
        job = api.create_resume_job(stored, store)
        if job.id != stored.id:
            print_message(
                f"The engine has changed since run {stored.id}, so it starts again as {job.id}."
            )
        return run_and_report(job, runner, report_format)


@app.command("export")
def export_run(
    run_id: RunId,
    path: Annotated[
        Path | None, create_output_option("Where to write it. Its suffix selects the format.")
    ] = None,
    export_format: Annotated[
        ExportFormat | None,
        typer.Option("--format", help="By default the file's suffix, or else csv."),
    ] = None,
    figure: Annotated[
        Literal["curves", "trials", "sweep", "grid", "winner"] | None,
        typer.Option(help="What a figure shows. By default the grid, the sweep or the curves."),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A figure's value of a swept setting. Repeatable."),
    ] = None,
    arm: Annotated[str | None, typer.Option(help="The arm whose difference a grid shows.")] = None,
    baseline: Annotated[
        str | None, typer.Option(help="The arm that a figure's differences are from.")
    ] = None,
    paired: Annotated[
        bool, typer.Option("--paired", help="Draw a sweep or the trials as differences.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Write a run's results, trials or curves, a figure, or the means to run it again."""
    store = RunStore()
    stored = store.get_run(run_id)
    suffixes: dict[str, ExportFormat] = {**FORMAT_BY_SUFFIX, **_EXPORT_BY_SUFFIX}
    export_format = export_format or (suffixes.get(path.suffix.lower()) if path else "csv")
    if export_format is None:
        raise InputError(f"End {path} with one of {', '.join(suffixes)}, or pass --format.")
    view = create_figure_view(figure, parse_settings(at or []), arm, baseline, paired)
    if path is None:
        if export_format in ("png", "pdf"):
            raise InputError(f"This format needs a file: pass --output FILE.{export_format}.")
        content = _render_export(stored, store, export_format, view)
        print_result(content if isinstance(content, str) else content.decode())
    else:
        table_path = stored.settings.get("table", {}).get("path")
        overwrite = confirm_overwrite(path, force, [store.path, stored.preset, table_path])
        write_file(path, _render_export(stored, store, export_format, view), overwrite=overwrite)
        print_message(f"Wrote {path}")


@app.command("delete")
def delete_run(
    run_id: RunId,
    force: Annotated[
        bool, typer.Option("--force", help="Delete it even if it may be training on another host.")
    ] = False,
) -> None:
    """Delete a run, and the trials that no other run uses."""
    print_message(f"Deleted run {RunStore().delete_run(run_id, force=force)}.")


def _render_export(
    stored: StoredRun, store: RunStore, export_format: ExportFormat, view: FigureView
) -> str | bytes:
    match export_format:
        case "trials" | "curves":
            return format_frame_csv(load_stored_result(stored, store), export_format)
        case "svg" | "png" | "pdf":
            return render_figure(load_stored_result(stored, store), f".{export_format}", view)
        case "toml":
            return format_toml(restore_experiment(stored).config, stored.plan.title)
        case "command":
            experiment = restore_experiment(stored)
            return format_command(experiment.preset, experiment.config) + "\n"
        case "python":
            experiment = restore_experiment(stored)
            return format_python(experiment.preset, experiment.config)
        case _:
            return render_result(load_stored_result(stored, store), export_format)
