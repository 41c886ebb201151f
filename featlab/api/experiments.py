"""Runs of presets, experiment files and tables."""

import os
from collections.abc import Mapping
from typing import Any

from featlab._base.errors import InputError
from featlab._base.warnings import emit_warnings
from featlab.api.keywords import drop_unset, expand_keywords
from featlab.api.tables import PathLike, TableLike, describe_table
from featlab.datasets.table_spec import TableSpec
from featlab.execution.executors import DeviceOption, Executor, create_executor
from featlab.execution.progress_bar import run_with_progress
from featlab.execution.scheduler import JobControl
from featlab.experiments.experiment import Experiment, load_experiment, restore_experiment
from featlab.experiments.presets import Preset, create_table_preset, get_table_spec, load_preset
from featlab.experiments.result import ExperimentResult
from featlab.experiments.run import GPU_KEY_SUFFIX, RunJob
from featlab.experiments.settings import SETTING_FIELDS, dump_table_spec
from featlab.experiments.store import RunStore, StoredRun
from featlab.tables.table import Table


@expand_keywords(SETTING_FIELDS)
def run(
    preset: PathLike,
    /,
    *,
    workers: int | None = None,
    cluster: str | None = None,
    device: DeviceOption = "auto",
    **settings: Any,
) -> ExperimentResult:
    """Run a preset or an experiment file.

    Stored trials are reused, so an interrupted call continues where it stopped. A list of values
    for a setting sweeps it, and two lists make a grid.

    Parameters
    ----------
    preset : str or path
        The name of a preset, or the path of a TOML file.
    {executor}
    {keywords}

    Returns
    -------
    ExperimentResult

    Examples
    --------
    >>> import featlab
    >>> result = featlab.run("fig4", rho=0.5, trials=3, epochs=40)
    >>> result.to_frame()["arm"].tolist()
    ['STD', 'STD+IN', 'STD+OUT']
    """
    return _run_preset(load_preset(os.fspath(preset)), settings, None, workers, cluster, device)


@expand_keywords(SETTING_FIELDS | TableSpec.model_fields, exclude={"path"})
def compare(
    table: TableLike,
    /,
    target: str,
    *,
    workers: int | None = None,
    cluster: str | None = None,
    device: DeviceOption = "auto",
    **options: Any,
) -> ExperimentResult:
    """Try the `extra` and `train_only` columns of a table in every role that they may have.

    For the train-only columns, `to_dict()["train_only_value"]` has the error without them, with
    their best deployable use, and if they were measured. Rows with no target train the nets too.

    Parameters
    ----------
    table : path or data frame
    target : str
        The column to predict.
    {executor}
    {keywords}

    Returns
    -------
    ExperimentResult

    Examples
    --------
    >>> import featlab
    >>> result = featlab.compare(
    ...     "sklearn:diabetes", "progression", train_only=["glucose"], trials=2, epochs=5
    ... )
    >>> result.arms
    ['STD', 'STD+OUT', 'STD+SHUFFLED']
    """
    table_options = {key: options.pop(key) for key in TableSpec.model_fields if key in options}
    spec, rows = describe_table(table, target, table_options)
    return _run_preset(create_table_preset(spec), options, rows, workers, cluster, device)


def prepare_experiment(
    preset: Preset,
    changes: Mapping[str, Any],
    store: RunStore,
    executor: Executor,
    table: Table | None = None,
) -> Experiment:
    """Loads the experiment, and starts the workers as soon as it is certain to need them."""
    # A table's store keys depend on its content. For a new table, JAX loads while it is read.
    spec = get_table_spec(preset, changes)
    if spec and not store.has_table(dump_table_spec(spec)):
        executor.start()
    experiment = load_experiment(preset, changes, table)
    if not store.has_trials(experiment.plan.trial_counts):
        executor.start()
    return experiment


def create_run_job(
    experiment: Experiment,
    store: RunStore,
    *,
    run_id: int | None = None,
    control: JobControl | None = None,
) -> RunJob:
    """Records the run in `store`. With `run_id`, the job continues that run.

    Raises LeakageError for a new run in which the inputs of some arm determine the target.
    """
    if run_id is None:
        experiment.dataset.check_leakage(experiment.input_names)
    return RunJob(experiment, store, run_id, control)


def create_resume_job(
    stored: StoredRun, store: RunStore, *, control: JobControl | None = None
) -> RunJob:
    """After a change of the engine, the job is a new run and the old run stays as it is."""
    if stored.status == "running":
        raise InputError(f"Run {stored.id} is still training in another featlab.")
    experiment = restore_experiment(stored)
    if experiment.plan.fingerprint != stored.plan.fingerprint:
        alternative = ", or is read differently now" * (stored.plan.store_format == 1)
        message = f"The table has changed since run {stored.id}{alternative}. Start a new run."
        raise InputError(message)
    stored_plan = stored.plan.map_keys(lambda key: key.removesuffix(GPU_KEY_SUFFIX))
    has_same_keys = experiment.plan.trial_counts == stored_plan.trial_counts
    run_id = stored.id if has_same_keys else None
    return RunJob(experiment, store, run_id, control)


def _run_preset(
    preset: Preset,
    settings: Mapping[str, Any],
    table: Table | None,
    workers: int | None,
    cluster: str | None,
    device: DeviceOption,
) -> ExperimentResult:
    store = RunStore()
    with create_executor(workers, cluster, device, shared=True) as executor:
        experiment = prepare_experiment(preset, drop_unset(settings), store, executor, table)
        job = create_run_job(experiment, store)
        emit_warnings(experiment.plan.warnings)
        run_with_progress(job.iter_progress(executor))
    return job.get_result()
