"""Writes model fixtures in the current format, with their answers.

    python tests/compatibility/write_model_fixtures.py

Run it only to add a fixture: existing files are kept, because they stand for users' files.
"""

import json
import warnings
from pathlib import Path

import numpy as np
lazy from write_fixtures import generate_patients

import featlab
from featlab.ensemble.serialization import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
DIRECTORY = FIXTURES / f"format_{FORMAT}"
NEW_PATIENTS = FIXTURES / "new_patients.csv"
INPUTS = ["percent", "postcode", "born", "shift", "seen", "marker", "depth", "weight", "colour"]


def fit_regression(table):
    """Has groups, weights, unlabelled rows, and a skewed target for the log link."""
    cost = np.exp(table.cost.astype(float) / 6).mask(table.index % 5 == 0)
    table = table.drop(columns="visit").assign(cost=cost, sampling=1 + table.index % 3)
    options = {"train_only": "late", "group": "clinic", "weight": "sampling"}
    return featlab.fit(table, "cost", input=INPUTS, missing="-999", workers=0, **options)


def fit_multiclass(table):
    options = {"time": "visit", "dates": "day-first", "drop": "clinic"}
    return featlab.fit(
        table.drop(columns="born"),
        "stage",
        input=["percent", "colour", "dose"],
        workers=0,
        **options,
    )


def fit_estimator(table):
    estimator = featlab.FeatlabClassifier(class_weight="balanced", n_jobs=1, random_state=0)
    inputs = table[["percent", "marker", "colour"]]
    return estimator.fit(inputs, table.outcome == "yes").model_


def record_answers(model, path):
    if model.classes:
        answers = {"probabilities": model.predict_proba(path), "spread": model.predict_spread(path)}
    else:
        answers = {"intervals": model.predict_interval(path, 0.8)}
    answers |= {"predictions": model.predict(path), "importances": model.feature_importances_}
    answers = {key: value.tolist() for key, value in answers.items()}
    return answers | {"inspection": json.loads(featlab.inspect(model).render("json"))}


def main():
    warnings.simplefilter("ignore", featlab.DataWarning)
    DIRECTORY.mkdir(exist_ok=True)
    for fit_model in (fit_regression, fit_multiclass, fit_estimator):
        path = DIRECTORY / f"{fit_model.__name__.removeprefix('fit_')}.model"
        if not path.exists():
            fit_model(generate_patients(160, seed=1)).save(path)
            answers = record_answers(featlab.load_model(path), NEW_PATIENTS)
            path.with_suffix(".json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
