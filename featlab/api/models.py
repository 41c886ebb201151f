"""Fitting a model to a table."""

from typing import Any

from featlab._base.warnings import DataWarning, emit_warnings
from featlab.api.keywords import expand_keywords
from featlab.api.tables import TableLike, describe_table, load_table_dataset
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.ensemble.fitting import EnsembleFitJob
from featlab.ensemble.model import Model
from featlab.ensemble.roles_file import RolesArgument, resolve_roles_argument
from featlab.execution.executors import DeviceOption, create_executor
from featlab.execution.progress_bar import run_with_progress
from featlab.execution.scheduler import JobControl
from featlab.roles import INPUT_ROLES
from featlab.tables.table import Table


@expand_keywords(TableSpec.model_fields, exclude={"path"})
def fit(
    table: TableLike,
    /,
    target: str,
    *,
    roles: RolesArgument = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    device: DeviceOption = "auto",
    **options: Any,
) -> Model:
    """Fit a model to a table.

    Parameters
    ----------
    table : path or data frame
    target : str
        The column to predict.
    roles : mapping or path, optional
        The `roles` of an advice, or a roles file. By default a train-only column is an extra
        output and every other column is an input.
    seed : int, default 0
        Determines the splits and the initial weights.
    {executor}
    {keywords}

    Returns
    -------
    Model

    Examples
    --------
    >>> import featlab
    >>> model = featlab.fit("sklearn:diabetes", "progression", input=["bmi", "age"])
    >>> model.report().to_dict()["metric"]
    'rmse'
    """
    with create_executor(workers, cluster, device, shared=True) as executor:
        executor.start()
        # The roles may carry reading options, which a data frame needs before it is converted.
        spec = resolve_roles_argument(roles, parse_table_spec({**options, "target": target})).spec
        options |= spec.read_options.model_dump(exclude_defaults=True)
        job = create_fit_job(*describe_table(table, target, options), roles=roles, seed=seed)
        emit_warnings(get_fit_warnings(job))
        run_with_progress(job.iter_progress(executor))
    emit_warnings(get_training_warnings(job))
    return job.get_result()


def create_fit_job(
    spec: TableSpec,
    table: Table | None = None,
    *,
    roles: RolesArgument = None,
    seed: int = 0,
    effort: float = 1.0,
    control: JobControl | None = None,
    is_strict: bool = True,
) -> EnsembleFitJob:
    """`table` holds the rows if they are already in memory. `effort` scales the training time.

    Unless `is_strict`, target leakage and an ambiguous validation scheme are only warnings.
    """
    spec, roles, optimism = resolve_roles_argument(roles, spec)
    dataset = load_table_dataset(spec, table, may_ask=is_strict)
    job = EnsembleFitJob(dataset, roles, seed, control, effort, optimism)
    if is_strict:
        dataset.check_leakage(_get_inputs(job))
    return job


def get_fit_warnings(job: EnsembleFitJob) -> list[DataWarning]:
    """Returns the warnings to show before training."""
    return list(job.dataset.get_warnings(_get_inputs(job)))


def get_training_warnings(job: EnsembleFitJob) -> list[DataWarning]:
    """Returns the warnings that a finished job has added to those of `get_fit_warnings`."""
    shown = {warning.without_detail() for warning in get_fit_warnings(job)}
    return [warning for warning in job.get_result().warnings if warning not in shown]


def _get_inputs(job: EnsembleFitJob) -> list[str]:
    return [name for name, role in job.roles.items() if role in INPUT_ROLES]
