import pytest

from featlab.datasets.table_spec import parse_table_spec
from featlab.datasets.tabular import load_tabular_dataset
from featlab.ensemble.fitting import EnsembleFitJob
from featlab.ensemble.predictor import limit_blas_threads
from featlab.tables.read import read_table


@pytest.fixture(autouse=True)
def use_one_blas_thread():
    with limit_blas_threads():
        yield


@pytest.fixture(scope="session")
def load_dataset():
    def load_dataset(frame, **options):
        return load_tabular_dataset(parse_table_spec({"target": "y", **options}), read_table(frame))

    return load_dataset


@pytest.fixture(scope="session")
def fit_model(executor, load_dataset):
    def fit_model(frame, roles=None, effort=0.4, optimism=0.0, **options):
        job = EnsembleFitJob(
            load_dataset(frame, **options), roles, effort=effort, optimism=optimism
        )
        fractions = [progress.fraction for progress in job.iter_progress(executor)]
        assert fractions == sorted(fractions)
        return job.get_result()

    return fit_model
