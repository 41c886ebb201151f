"""Models of format 2 and later give the answers that they gave when they were written."""

import json
import pickle

import pytest

import featlab

from .record_scores import find_differences
from .write_fixtures import generate_patients
from .write_model_fixtures import FIXTURES, NEW_PATIENTS, record_answers

pytestmark = pytest.mark.filterwarnings("ignore::featlab.DataWarning")


# From format 3 on, nets multiply in float32, whose rounding differs between processors.
@pytest.mark.parametrize(("directory", "tolerance"), [("format_2", 1e-9), ("format_3", 1e-5)])
@pytest.mark.parametrize("name", ["regression", "multiclass", "estimator"])
def test_model_keeps_its_answers(name, directory, tolerance):
    model = featlab.load_model(FIXTURES / directory / f"{name}.model")
    expected = json.loads((FIXTURES / directory / f"{name}.json").read_text())
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert [*find_differences(expected, record_answers(copy, NEW_PATIENTS), tolerance)] == []


@pytest.mark.parametrize(("directory", "has_sketch"), [("format_2", False), ("format_3", True)])
def test_model_recognises_its_training_rows(directory, has_sketch):
    model = featlab.load_model(FIXTURES / directory / "estimator.model")
    table = generate_patients(160, seed=1)
    assert model.evaluate(table, table.outcome == "yes").is_training_table
    overlap = model.evaluate(table[5:], table.outcome[5:] == "yes").training_overlap
    assert (overlap > 0.8) == has_sketch
