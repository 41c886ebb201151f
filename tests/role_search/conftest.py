import numpy as np
import pandas as pd
import pytest

from featlab import api
from featlab.api.tables import describe_table


@pytest.fixture(scope="session")
def make_frame():
    def make(row_count, names, seed=0):
        values = np.random.default_rng(seed).normal(size=(row_count, len(names)))
        return pd.DataFrame(values, columns=list(names))

    return make


@pytest.fixture(scope="session")
def create_job():
    def create(frame, seed=0, **options):
        dataset = api.load_table_dataset(*describe_table(frame, "y", options))
        return api.create_advice_job(dataset, seed=seed)

    return create


@pytest.fixture(scope="session")
def run_search(executor, create_job):
    def run(frame, **options):
        job = create_job(frame, **options)
        list(job.iter_progress(executor))
        return job.get_result()

    return run


@pytest.fixture(scope="session")
def run_fit(executor):
    def run(frame, roles=None):
        job = api.create_fit_job(*describe_table(frame, "y", {}), roles=roles)
        list(job.iter_progress(executor))
        return job.get_result()

    return run
