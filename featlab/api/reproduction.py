"""The scorecard of the paper's claims."""

from collections.abc import Mapping
from typing import Any

from featlab.api.keywords import drop_unset, expand_keywords
from featlab.execution.executors import DeviceOption, create_executor
from featlab.execution.progress_bar import run_with_progress
from featlab.execution.scheduler import JobControl
from featlab.experiments.settings import SETTING_FIELDS
from featlab.experiments.store import RunStore
from featlab.paper.reproduction import FIXED_SETTINGS, ReproductionJob
from featlab.paper.scorecard import Scorecard


@expand_keywords(SETTING_FIELDS, exclude=FIXED_SETTINGS)
def reproduce(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    device: DeviceOption = "auto",
    **settings: Any,
) -> Scorecard:
    """Run the paper's experiments and judge each of its claims.

    Parameters
    ----------
    {executor}
    {keywords}

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> import featlab
    >>> scorecard = featlab.reproduce(trials=2, epochs=2)
    >>> scorecard.report().to_dict()["claims"][0]["claim"]
    '1. STD+IN does not differ from STD'
    """
    job = create_reproduction_job(drop_unset(settings), RunStore())
    with create_executor(workers, cluster, device, shared=True) as executor:
        run_with_progress(job.iter_progress(executor))
    return job.get_result()


def create_reproduction_job(
    settings: Mapping[str, Any], store: RunStore, *, control: JobControl | None = None
) -> ReproductionJob:
    return ReproductionJob(settings, store, control)
