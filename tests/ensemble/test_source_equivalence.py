"""The same rows give the same predictions from every source, through every entry point."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from featlab import DataWarning, FeatlabRegressor, load_model

pytestmark = pytest.mark.filterwarnings("ignore::featlab.DataWarning")

LOCALES = {
    "iso": {},
    "german": {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "encoding": "cp1252"},
    "french": {"sep": "\t", "decimal": ",", "date_format": "%d/%m/%Y", "encoding": "utf-16"},
    "british": {"date_format": "%d/%m/%Y", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
}


def generate_rows(rng, row_count):
    frame = pd.DataFrame(
        {
            "amount": rng.uniform(100, 5000, row_count).round(2),
            "count": pd.array(rng.integers(0, 30, row_count), "Int64"),
            "town": rng.choice(["Zürich", "Köln", "Genève"], row_count),
            "zip": rng.choice(["01313", "02139", "10001"], row_count),
            "member": rng.random(row_count) < 0.5,
            "born": pd.Timestamp("1960-01-01")
            + pd.to_timedelta(rng.integers(0, 15_000, row_count), "D"),
        }
    )
    for name in ("amount", "count", "town"):
        frame[name] = frame[name].mask(rng.random(row_count) < 0.08)
    return frame


def iter_files(frame, directory):
    for name, options in LOCALES.items():
        frame.to_csv(directory / f"{name}.csv", index=False, **options)
        yield directory / f"{name}.csv"
    frame.to_excel(directory / "rows.xlsx", index=False)
    frame.to_parquet(directory / "rows.parquet")
    yield from (directory / "rows.xlsx", directory / "rows.parquet")


def iter_objects(frame):
    yield frame
    yield frame.convert_dtypes(dtype_backend="pyarrow")
    yield frame.astype({"town": "category"}).set_axis(frame.index[::-1])
    yield pl.from_pandas(frame)
    yield pl.from_pandas(frame).lazy()
    yield pl.from_pandas(frame).to_arrow()
    yield frame.to_dict("records")
    yield frame.to_dict("list")


@pytest.fixture(scope="module", params=["frame", "french"])
def estimator(request, use_quick_fits, tmp_path_factory):
    rng = np.random.default_rng(0)
    X = generate_rows(rng, 160)
    y = (
        X.amount.fillna(0) / 1000
        + X.member
        + X.born.dt.year / 10
        + (X.zip == "01313")
        + rng.normal(size=160)
    )
    if request.param == "french":
        path = tmp_path_factory.mktemp("training") / "train.csv"
        X.to_csv(path, index=False, **LOCALES["french"])
        X = pd.read_csv(path, sep="\t", encoding="utf-16", dtype=str)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return FeatlabRegressor(random_state=0).fit(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_predictions_do_not_depend_on_source_or_neighbours(
    estimator, seed, run_command, tmp_path, row_tolerance
):
    rng, tolerance = np.random.default_rng(seed), max(row_tolerance, 1e-9)
    frame = generate_rows(rng, 30)
    expected = estimator.predict(frame)
    assert len(set(expected)) == 30
    estimator.save(tmp_path / "model")
    model = load_model(tmp_path / "model")

    # A row that comes alone shows nothing of its file's date order, so it must show it itself
    # unless training did.
    knows_order = model.manifest.table_schema.get_column("born").format.date_order
    alone = rng.choice(np.flatnonzero((frame.born.dt.day > 12) != bool(knows_order)), 1)
    for rows in (rng.permutation(30), alone):
        subset = frame.iloc[rows, rng.permutation(frame.shape[1])]
        for path in iter_files(subset, tmp_path):
            printed = run_command("predict", "model", path).get_numbers()
            np.testing.assert_allclose(printed, expected[rows], tolerance, err_msg=path.name)
            np.testing.assert_allclose(model.predict(path), expected[rows], tolerance)
        for source in iter_objects(subset):
            for predictor in (model, estimator):
                np.testing.assert_allclose(predictor.predict(source), expected[rows], tolerance)
    np.testing.assert_allclose(model.predict(frame.iloc[0].to_dict()), expected[:1], tolerance)
