"""Prediction reads new data as training read its own, and its output lines up with the input."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from featlab import DataWarning, InputError, load_model

ROW_COUNT = 160
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=ROW_COUNT)
SHARES = RNG.integers(1, 100, ROW_COUNT)


def write_percent_workbook(path, frame):
    workbook = openpyxl.Workbook()
    workbook.active.append(list(frame))
    for row in frame.itertuples(index=False):
        workbook.active.append(list(row))
        workbook.active.cell(workbook.active.max_row, 1).number_format = "0%"
    workbook.save(path)
    return path


@pytest.fixture(scope="module")
def visit_model(fit_model):
    days = RNG.integers(0, 700, ROW_COUNT)
    frame = pd.DataFrame(
        {
            "patient_id": [f"P{index}" for index in range(ROW_COUNT)],
            "visit_date": (pd.Timestamp("2022-06-01") + pd.to_timedelta(days, "D")).strftime(
                "%d/%m/%Y"
            ),
            "city": RNG.choice(["Paris", "Lyon"], ROW_COUNT),
            "weight": [f"{value} kg" for value in RNG.integers(50, 100, ROW_COUNT)],
            "age": RNG.integers(20, 80, ROW_COUNT),
        }
    )
    y = days / 7 + frame.age + 30 * (frame.city == "Paris") + 8 * NOISE
    return fit_model(frame.assign(y=y), missing="999")


HEADER = "patient_id,visit_date,city,weight,age\n"
VISIT = {"visit_date": "2023-11-02", "city": "Paris", "weight": 70, "age": 40}
CELLS = "02/11/2023,Paris,70 kg,40\n"


def test_predict_needs_no_train_only_column(price_model, houses):
    new = houses.tail(80).dropna()
    errors = price_model.predict(new[["colour", "size"]]) - new.price
    assert np.sqrt(np.mean(errors**2)) < 13_000


def test_training_decimal_mark_applies(fit_model, predict_text, tmp_path):
    x = RNG.uniform(100, 4000, ROW_COUNT).round(1)
    pd.DataFrame({"x": x, "y": x / 10 + 20 * NOISE}).to_csv(
        tmp_path / "train.csv", sep=";", decimal=",", index=False
    )
    model = fit_model(tmp_path / "train.csv", decimal=",")
    assert predict_text(model, "x\n2.500\n").get_numbers() == pytest.approx([250], abs=15)
    assert predict_text(model, "x\n2500.0\n").get_numbers() == pytest.approx([250], abs=15)


def test_training_date_order_applies(visit_model, predict_text):
    assert predict_text(visit_model, HEADER + "P1," + CELLS).get_numbers() == pytest.approx(
        visit_model.predict(VISIT)
    )


@pytest.mark.parametrize("source", ["workbook", "text"])
def test_percentages_agree_across_sources(source, fit_model, predict_text, tmp_path):
    frame = pd.DataFrame({"share": SHARES / 100, "y": SHARES + 6 * NOISE})
    if source == "workbook":
        model = fit_model(write_percent_workbook(tmp_path / "train.xlsx", frame))
    else:
        model = fit_model(frame.assign(share=[f"{share}%" for share in SHARES]))
    workbook = write_percent_workbook(tmp_path / "new.xlsx", pd.DataFrame({"share": [0.4]}))
    assert predict_text(model, "share\n40%\n").get_numbers() == pytest.approx(
        model.predict(workbook)
    )
    assert model.predict(workbook) == pytest.approx([40], abs=5)


def test_other_unit_is_refused(visit_model, predict_text):
    result = predict_text(visit_model, HEADER + "P1," + CELLS.replace("70 kg", "154 lb"))
    assert result.exit_code == 2
    assert all(word in result.stderr for word in ("'weight'", "kg", "lb"))


def test_headerless_file_with_empty_target_keeps_positions(fit_model, predict_text, tmp_path):
    a, b = RNG.uniform(0, 10, (2, ROW_COUNT)).round(2)
    frame = pd.DataFrame({"y": 10 * a + b + 5 * NOISE, "a": a, "b": b})
    frame.to_csv(tmp_path / "train.csv", header=False, index=False)
    model = fit_model(tmp_path / "train.csv", "col1")
    expected = model.predict({"col2": [8.4, 1.5], "col3": [1.1, 7.5]})
    for target in ("0,", ",", ""):
        text = f"{target}8.4,1.1\n{target}1.5,7.5\n"
        assert predict_text(model, text).get_numbers() == pytest.approx(expected)


def test_names_and_levels_match_loosely(visit_model, predict_text):
    result = predict_text(visit_model, "Visit Date,CITY,Weight,Age\n02/11/2023,paris ,70 kg,40\n")
    assert result.get_numbers() == pytest.approx(visit_model.predict(VISIT))
    assert result.stderr == ""


def test_every_input_row_has_an_output_row(visit_model, predict_text):
    rows = ["P1,02/11/2023,Paris,70 kg,pending\n", "P2," + CELLS, ",,,,\n", *["P4," + CELLS] * 3]
    result = predict_text(visit_model, HEADER + "".join(rows) + "P7\n")
    assert result.get_column("patient_id") == ["P1", "P2", "", "P4", "P4", "P4", "P7"]
    assert "'age'" in result.stderr


def test_ids_are_copied_verbatim(visit_model, predict_text):
    ids = ["1.10", "7e2", "999", "NA", *map(str, range(200)), "00123", str(2**60 + 1)]
    result = predict_text(visit_model, HEADER + "".join(f"{each},{CELLS}" for each in ids))
    assert result.get_column("patient_id") == ids


def test_escaped_cells_are_reported(fit_model, houses, run_command):
    labelled = houses.assign(result=np.where(houses.price > 320_000, "-ve", "pos")).head(160)
    model = fit_model(labelled, "result", input=["size", "colour"])
    result = run_command("predict", model, labelled.assign(id="=1+1"))
    assert set(result.get_column("prediction")) == {"'-ve", "pos"}
    assert set(result.get_column("id")) == {"'=1+1"}
    assert result.stderr.count("apostrophe") == 2
    assert set(model.predict(labelled)) == {"-ve", "pos"}


@pytest.mark.parametrize(
    ("column", "value", "code"),
    [
        ("weight", 70_000, "out_of_range"),
        ("age", 400, "out_of_range"),
        ("city", "Nice", "unseen_level"),
        ("age", "forty", "unparsed_cells"),
    ],
)
def test_doubtful_values_are_reported_by_column_and_count(visit_model, column, value, code):
    with pytest.warns(DataWarning) as caught:
        visit_model.predict([VISIT] * 8 + [VISIT | {column: value}] * 2)
    assert (code, column, 2) in [
        (w.message.code, w.message.column, w.message.count) for w in caught
    ]
    assert {each.filename for each in caught} == {__file__}


def test_range_warning_names_training_range(visit_model, predict_text):
    stderr = predict_text(visit_model, HEADER + "P1," + CELLS.replace(",40", ",400")).stderr
    assert all(word in stderr for word in ("'age'", "20", "79"))


@pytest.mark.parametrize("value", [None, "unknown value"])
def test_mostly_unusable_column_is_refused(visit_model, value):
    with pytest.raises(InputError, match="'age'"):
        visit_model.predict([VISIT | {"age": value}] * 50)


def test_absent_column_is_named(price_model, houses):
    with pytest.raises(InputError, match=r"'size'.*'sizes'"):
        price_model.predict(houses.rename(columns={"size": "sizes"}))


def test_polars_frame_is_matched_by_name(price_model, houses):
    new = houses.dropna().head(5)
    swapped = pl.DataFrame({"colour": list(new.colour), "size": list(new["size"])})
    assert price_model.predict(swapped) == pytest.approx(price_model.predict(new))


@pytest.mark.parametrize("labels", [(False, True), (3, 10), (0.0, 1.0), ("01", "02"), ("no", " y")])
def test_labels_keep_their_dtype(labels, fit_model, houses, tmp_path):
    frame = houses.head(160).assign(
        y=pd.Series(labels)[(houses.price > 320_000) * 1].to_numpy()[:160]
    )
    fit_model(frame, input=["size", "colour"]).save(tmp_path / "model")
    predictions = load_model(tmp_path / "model").predict(frame)
    assert (predictions == frame.y).mean() > 0.85
    assert {type(label) for label in predictions.tolist()} == {type(labels[0])}


def test_predict_writes_a_file_and_never_its_input(price_model, houses, run_command, tmp_path):
    printed = run_command("predict", price_model, houses).stdout
    assert run_command("predict", price_model, houses, "-o", "out.csv").stdout == ""
    assert (tmp_path / "out.csv").read_text() == printed
    for name in ("saved.csv", "saved.model", "out.xlsx"):
        assert run_command("predict", price_model, houses, "-o", name, "--force").exit_code == 2
    assert run_command("predict", price_model, houses, "-o", "out.csv").exit_code == 2


def test_time_column_is_copied(fit_model, houses, run_command):
    frame = houses.head(160).assign(
        sold=pd.date_range("2024-01-01", periods=160).strftime("%d %b %Y")
    )
    model = fit_model(frame, "price", time="sold", drop="ratio")
    assert run_command("predict", model, frame).get_column("sold") == list(frame.sold)
