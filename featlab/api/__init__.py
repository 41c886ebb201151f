"""The only layer that assembles jobs. The command line, the explorer and the estimators call it.

A `create_*_job` function applies every guard and returns a job for the caller to drive. The
functions named after commands drive that job to its end.
"""

lazy from featlab.api.advice import advise, create_advice_job
lazy from featlab.api.experiments import (
    compare,
    create_resume_job,
    create_run_job,
    prepare_experiment,
    run,
)
lazy from featlab.api.models import create_fit_job, fit
lazy from featlab.api.reproduction import create_reproduction_job, reproduce
lazy from featlab.api.tables import inspect, load_table_dataset

__all__ = [
    "advise",
    "compare",
    "create_advice_job",
    "create_fit_job",
    "create_reproduction_job",
    "create_resume_job",
    "create_run_job",
    "fit",
    "inspect",
    "load_table_dataset",
    "prepare_experiment",
    "reproduce",
    "run",
]
