import copy
import functools
import io
import json
import operator
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from featlab._base.errors import InputError, RunError
from featlab.ensemble.serialization import FORMAT, load_model


def test_save_and_load_round_trip(price_model, houses, tmp_path):
    price_model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(houses), price_model.predict(houses))
    assert loaded.manifest == price_model.manifest


def test_failed_write_preserves_file(price_model, tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(InputError, match="exists"):
        price_model.save(path)

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(RunError, match="No space"):
        price_model.save(path, overwrite=True)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_corruption_is_refused_or_harmless(price_model, houses, tmp_path):
    path = tmp_path / "model"
    price_model.save(path)
    whole, refused = path.read_bytes(), 0
    for at in np.random.default_rng(0).integers(len(whole), size=20):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                model = load_model(path)
            except InputError:
                refused += 1
            else:
                np.testing.assert_array_equal(model.predict(houses), price_model.predict(houses))
    assert refused > 30


FORMAT_1 = {
    "format": 1,
    "target": {"name": "y", "classes": [], "centre": 10.0, "spread": 2.0},
    "codes": {
        "bins": [
            {"name": "x", "kind": "number", "means": [0.0, 0.5], "marks_blanks": True, "levels": [],
             "centre": 1.0, "spread": 2.0, "knots": [0.0, 4.0], "cycles": []},
            {"name": "c", "kind": "category", "means": [1.0], "marks_blanks": False,
             "levels": ["a", "b"], "centre": 0.0, "spread": 1.0, "knots": [], "cycles": []},
        ]
    },
    "roles": {"x": "input", "c": "input"},
    "ids": [],
    "reading": {"missing": ["-999"]},
    "held_out": [100, 1.0, 2.0, None],
    "rows": 100,
    "output_share": 0.0,
    "give_aways": [],
    "members": [
        {"share": 0.5, "style": "bins", "activation": "relu",
         "nets": [{"hidden": [[5, 1]], "hidden_bias": [], "output": [1, 1], "output_bias": [1, 1]}]}
    ],
}  # fmt: skip


def write_archive(path, description):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(description))
        archive.writestr("weights.f32", np.array([1, 2, 4, 8, 3, 2, 1], "<f4").tobytes())
    return path


def test_format_1_arithmetic(tmp_path):
    model = load_model(write_archive(tmp_path / "model", FORMAT_1))
    frame = pd.DataFrame({"x": [3, -999, 1], "c": ["b", "a", "a"]})
    # The hidden unit: 1 + 2 + 1 + 3, then 1 + 8 - 3, then below zero.
    assert model.predict(frame) == pytest.approx([25, 23, 11])


def test_format_1_has_no_importances_attribute(tmp_path):
    assert not hasattr(load_model(write_archive(tmp_path / "m", FORMAT_1)), "feature_importances_")


def test_later_format_is_named(tmp_path):
    with pytest.raises(InputError, match="later featlab"):
        load_model(write_archive(tmp_path / "model", FORMAT_1 | {"format": FORMAT + 1}))


@pytest.mark.parametrize(
    "path",
    [
        (),
        ("target",),
        ("codes", "bins", 0),
        ("reading",),
        ("members", 0),
        ("members", 0, "nets", 0),
    ],
)
def test_format_1_forbids_unknown_keys(path, tmp_path):
    description = copy.deepcopy(FORMAT_1)
    functools.reduce(operator.getitem, path, description)["unknown"] = 1
    with pytest.raises(InputError, match="damaged"):
        load_model(write_archive(tmp_path / "model", description))


def test_current_format_forbids_unknown_keys(price_model, tmp_path):
    def iter_records(value, key=None):
        """Yields each JSON object, except those whose keys are column names."""
        if isinstance(value, dict) and key not in ("roles", "importances", "weight_by_method"):
            yield value
        children = enumerate(value[:1]) if isinstance(value, list) else ()
        for child_key, child in value.items() if isinstance(value, dict) else children:
            yield from iter_records(child, child_key)

    price_model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    description = json.loads(entries["model.json"])
    records = list(iter_records(description))
    assert len(records) > 12
    for record in records:
        record["unknown"] = 1
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in (entries | {"model.json": json.dumps(description)}).items():
                archive.writestr(name, content)
        del record["unknown"]
        with pytest.raises(InputError, match="damaged"):
            load_model(buffer)


def test_model_file_holds_no_id_or_row(price_model, houses, tmp_path):
    price_model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        text = archive.read("model.json").decode()
    assert not any(f'"{each}"' in text for each in houses.id)
    assert sum(repr(price) in text for price in houses.price) <= 3  # The range and the median.
    with pytest.raises(InputError, match="no training rows"):
        load_model(tmp_path / "model").get_out_of_fold_predictions()


@pytest.mark.parametrize(
    "request_missing_part",
    [
        lambda model: model.predict_interval({"x": 1, "c": "a"}),
        lambda model: model.feature_importances_,
    ],
)
def test_format_1_model_asks_to_be_fitted_again(request_missing_part, tmp_path):
    with pytest.raises(InputError, match=r"format 1.*Fit it again"):
        request_missing_part(load_model(write_archive(tmp_path / "model", FORMAT_1)))


def test_format_1_model_is_inspected_evaluated_and_explained(run_command, tmp_path):
    path = write_archive(tmp_path / "model", FORMAT_1)
    frame = pd.DataFrame({"x": [3, -999, 1], "c": ["b", "a", "a"], "y": [24, 24, 10]})
    assert "Fit it again" in run_command("inspect", path).stdout
    result = run_command("evaluate", path, frame, "--format", "json")
    assert json.loads(result.stdout)["metrics"][0]["value"] == pytest.approx(1)
    assert "Fit it again" in result.stderr
    assert load_model(path).explain(frame).predictions == pytest.approx([25, 23, 11])


def test_prediction_imports_neither_jax_nor_textual(price_model, houses, tmp_path):
    price_model.save(tmp_path / "model")
    houses.to_csv(tmp_path / "new.csv", index=False)
    program = (
        "import sys; from featlab.cli import main\n"
        "assert main(['predict', 'model', 'new.csv', '--interval', '0.9']) == 0\n"
        "assert not {'jax', 'textual', 'sklearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)


def test_pickle_names_no_internal_module(price_model, houses):
    content = pickle.dumps(price_model)
    assert b"featlab." not in content
    assert np.array_equal(pickle.loads(content).predict(houses), price_model.predict(houses))
