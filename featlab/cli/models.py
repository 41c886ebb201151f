"""The commands that fit and use a model."""

import shutil
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from featlab._base.errors import InputError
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
from featlab.cli.table_options import collect_options, create_table_spec
lazy from featlab._base.files import write_file
lazy from featlab.api.models import create_fit_job, get_fit_warnings, get_training_warnings
lazy from featlab.charts.evaluation import render_evaluation_plot
lazy from featlab.charts.theme import ChartTheme
lazy from featlab.cli.foreground import open_runner
lazy from featlab.ensemble.evaluation import evaluate_model
lazy from featlab.ensemble.explanation import explain_rows
lazy from featlab.ensemble.inputs import read_inputs
lazy from featlab.ensemble.predict import PredictionTable, predict_source
lazy from featlab.ensemble.serialization import load_model
lazy from featlab.tables.options import parse_read_options

_NON_CSV_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".tsv", ".gz")
_MAX_PLOT_WIDTH, _PLOT_HEIGHT = 76, 19

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A file from `fit`.")]


def fit(
    path: TablePath,
    model_path: Annotated[Path, create_output_option("Where to save the model.", "MODEL")],
    roles: Annotated[
        Path | None, Option(metavar="ROLES.toml", help="Roles from `advise`, or your own.")
    ] = None,
    predictions_path: Annotated[
        Path | None,
        Option("--predictions", metavar="FILE", help="Write the out-of-fold predictions as CSV."),
    ] = None,
    force: ForceOption = False,
    seed: SeedOption = 0,
    report_format: FormatOption = "text",
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    device: DeviceOption = "auto",
    **table_options: Any,
) -> int:
    """Fit a model to a table and save it."""
    spec = create_table_spec(path, table_options)
    if predictions_path and predictions_path.resolve() == model_path.resolve():
        raise InputError("--predictions and --output name the same file. Choose another name.")
    overwrite = {
        output: confirm_overwrite(output, force, [path, roles])
        for output in (model_path, predictions_path)
        if output
    }
    with open_runner(workers, cluster, device) as runner:
        runner.executor.start()  # The workers import JAX while the table is read.
        job = create_fit_job(spec, roles=roles, seed=seed)
        print_warnings(get_fit_warnings(job))
        runner.run_job(job)
        if runner.is_interrupted:
            print_message(f"Interrupted, so {model_path} was not written.")
            return EXIT_INTERRUPTED
        print_warnings(get_training_warnings(job))
        model = job.get_result()
        model.save(model_path, overwrite=overwrite[model_path])
    print_message(f"Wrote {model_path}")
    if predictions_path and model.out_of_fold:
        _write_predictions(model.out_of_fold, predictions_path, overwrite[predictions_path])
    print_result(model.report().render(report_format))
    return EXIT_OK


def predict(
    model_path: ModelPath,
    path: TablePath,
    output_path: Annotated[
        Path | None, create_output_option("Write the CSV here instead of printing it.")
    ] = None,
    coverage: Annotated[
        float | None,
        Option(
            "--interval",
            metavar="COVERAGE",
            help="Add prediction intervals with this coverage, such as 0.9. For classes, add the "
            "spread of the ensemble's probabilities.",
        ),
    ] = None,
    force: ForceOption = False,
    **read_options: Any,
) -> None:
    """Print a model's prediction for each row of a table, as CSV."""
    options = parse_read_options(collect_options(read_options))
    overwrite = False
    if output_path:
        if output_path.suffix.lower() in _NON_CSV_SUFFIXES:
            raise InputError(f"predict writes CSV, so {output_path} needs another suffix: .csv.")
        overwrite = confirm_overwrite(output_path, force, [model_path, path])
    model = load_model(model_path)
    predictions = predict_source(model, path, options, coverage)
    print_warnings(predictions.warnings)
    if coverage is not None and model.classes:
        print_message(
            "Note: the spread columns show how far the ensemble's members disagree. They are not "
            "confidence intervals."
        )
    _write_predictions(predictions, output_path, overwrite)


def evaluate(
    model_path: ModelPath,
    path: TablePath,
    report_format: FormatOption = "text",
    **read_options: Any,
) -> None:
    """Score a model on a table that holds the target."""
    options = parse_read_options(collect_options(read_options))
    evaluation = evaluate_model(load_model(model_path), path, options)
    reported = ("training_table", "training_rows") if report_format == "text" else ()
    print_warnings([each for each in evaluation.warnings if each.code not in reported])
    text = evaluation.report().render(report_format)
    if report_format == "text":
        width = min(shutil.get_terminal_size().columns, _MAX_PLOT_WIDTH)
        lines = render_evaluation_plot(evaluation, ChartTheme(depth="none"), width, _PLOT_HEIGHT)
        text = "\n".join([text, *(line.plain.rstrip() for line in lines), ""])
    print_result(text)


def explain(
    model_path: ModelPath,
    path: TablePath,
    row_numbers: Annotated[
        list[int] | None,
        Option(
            "--row",
            metavar="N",
            help="The row to explain; the first is 1. Repeatable. By default, all rows.",
        ),
    ] = None,
    label: Annotated[
        str | None,
        Option("--class", metavar="LABEL", help="The class whose probability to explain."),
    ] = None,
    report_format: FormatOption = "text",
    **read_options: Any,
) -> None:
    """Show each column's contribution to a row's prediction."""
    model = load_model(model_path)
    table = read_inputs(model, path, parse_read_options(collect_options(read_options)))
    if invalid := [number for number in row_numbers or () if not 1 <= number <= table.row_count]:
        raise InputError(f"--row must be from 1 to {table.row_count:,}, not {invalid[0]}.")
    rows = [number - 1 for number in row_numbers] if row_numbers else None
    print_warnings(table.warnings)
    print_result(explain_rows(model, table, rows, label).report().render(report_format))


def _write_predictions(predictions: PredictionTable, path: Path | None, overwrite: bool) -> None:
    text, warnings = predictions.to_csv()
    print_warnings(warnings)
    if path is None:
        print_result(text)
    else:
        write_file(path, text, overwrite=overwrite)
        print_message(f"Wrote {path}")
