"""The search for each column's role."""

from typing import Any

from featlab._base.warnings import emit_warnings
from featlab.api.keywords import expand_keywords
from featlab.api.tables import TableLike, describe_table, load_table_dataset
from featlab.datasets.table_spec import TableSpec
from featlab.datasets.tabular import TabularDataset
from featlab.execution.executors import DeviceOption, create_executor
from featlab.execution.progress_bar import run_with_progress
from featlab.execution.scheduler import JobControl
from featlab.role_search.advice import Advice
from featlab.role_search.search import RoleSearchJob


@expand_keywords(TableSpec.model_fields, exclude={"path"})
def advise(
    table: TableLike,
    /,
    target: str,
    *,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    device: DeviceOption = "auto",
    **options: Any,
) -> Advice:
    """Search for the best role of every column of a table.

    Parameters
    ----------
    table : path or data frame
    target : str
        The column to predict.
    seed : int, default 0
        Determines the splits and the initial weights.
    {executor}
    {keywords}

    Returns
    -------
    Advice

    Examples
    --------
    >>> import featlab
    >>> advice = featlab.advise("sklearn:diabetes", "progression", input=["bmi", "age"])
    >>> advice.roles["bmi"]
    'input'
    """
    with create_executor(workers, cluster, device, shared=True) as executor:
        executor.start()
        dataset = load_table_dataset(*describe_table(table, target, options))
        job = create_advice_job(dataset, seed=seed)
        emit_warnings(dataset.warnings)
        run_with_progress(job.iter_progress(executor))
    return job.get_result()


def create_advice_job(
    dataset: TabularDataset, *, seed: int = 0, control: JobControl | None = None
) -> RoleSearchJob:
    """Raises LeakageError if an input determines the target."""
    dataset.check_leakage()
    return RoleSearchJob(dataset, seed, control)
