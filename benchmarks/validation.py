"""Compares the error that `fit` reports, with no options, with the model's error on new rows.

    python benchmarks/validation.py [KIND ...] [--tables 30] [--seed N] [--split random]
    python benchmarks/validation.py --bike bike_hour.csv [--split random]

Without --seed, a fresh one is drawn and printed. docs/validation.md describes the tables.
"""

import argparse
import secrets
import warnings

import numpy as np
import pandas as pd

import featlab

ROW_COUNT = 400
NEW_ROW_COUNT = 4000
INPUT_COUNT = 4
FIRST_DATE = pd.Timestamp("2020-01-01")


def make_frame(x, effect, weights, rng, **columns):
    signal = x @ weights + np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2
    inputs = {f"x{index}": values for index, values in enumerate(x.T)}
    return pd.DataFrame({**columns, **inputs, "y": signal + effect + rng.normal(0, 0.5, len(x))})


def draw_independent(rng, weights):
    def draw_rows(count):
        return make_frame(rng.normal(size=(count, INPUT_COUNT)), 0, weights, rng)

    return draw_rows(ROW_COUNT), draw_rows(NEW_ROW_COUNT)


def draw_grouped(rng, weights, group_size=5):
    """Each patient has similar inputs in every row, and an effect that no input explains."""

    def draw_rows(count, first_id):
        ids = np.arange(count) // group_size
        x = rng.normal(size=(ids[-1] + 1, INPUT_COUNT))[ids]
        x += rng.normal(0, 0.1, x.shape)
        effects = rng.normal(size=ids[-1] + 1)
        return make_frame(x, effects[ids], weights, rng, patient_id=ids + first_id)

    return draw_rows(ROW_COUNT, 1), draw_rows(NEW_ROW_COUNT, ROW_COUNT)


def draw_autoregression(state, step_count, rng, correlation=0.9):
    """Continues independent AR(1) processes of unit variance from `state`."""
    states = []
    for _ in range(step_count):
        state = correlation * state + np.sqrt(1 - correlation**2) * rng.normal(size=state.shape)
        states.append(state)
    return np.array(states)


def draw_series(rng, weights, shop_count=1):
    """Inputs and a hidden effect are autocorrelated. New rows are many draws of the next tenth."""
    step_count, shop_effects = ROW_COUNT // shop_count, rng.normal(size=shop_count)

    def make_series(states, first_step):
        steps, shops = np.divmod(np.arange(states[..., 0].size), shop_count)
        columns = {"date": FIRST_DATE + pd.to_timedelta(steps + first_step, unit="D")}
        if shop_count > 1:
            columns["shop_id"] = shops + 1
        rows = states.reshape(-1, INPUT_COUNT + 1)
        return make_frame(rows[:, 1:], rows[:, 0] + shop_effects[shops], weights, rng, **columns)

    past = draw_autoregression(rng.normal(size=(shop_count, INPUT_COUNT + 1)), step_count, rng)
    futures = [
        make_series(draw_autoregression(past[-1], step_count // 10, rng), step_count)
        for _ in range(NEW_ROW_COUNT * 10 // ROW_COUNT)
    ]
    return make_series(past, 0), pd.concat(futures)


GENERATORS = {
    "independent": draw_independent,
    "grouped": draw_grouped,
    "series": draw_series,
    "panel": lambda rng, weights: draw_series(rng, weights, shop_count=10),
}


def measure_errors(train, new_rows, target, **options):
    """Returns the reported RMSE and the RMSE on `new_rows`."""
    model = featlab.fit(train, target, workers=0, **options)
    residuals = model.predict(new_rows.drop(columns=target)) - new_rows[target].to_numpy()
    return model.report().to_dict()["held_out"], np.sqrt(np.mean(residuals**2))


def report_generated(kind, table_count, seed, split):
    errors = []
    for index in range(table_count):
        rng = np.random.default_rng([seed, list(GENERATORS).index(kind), index])
        train, new_rows = GENERATORS[kind](rng, rng.normal(size=INPUT_COUNT) / 2)
        errors.append(measure_errors(train, new_rows, "y", split=split))
    reported, actual = np.array(errors).T
    ratio = reported.mean() / actual.mean()
    standard_error = (reported - ratio * actual).std(ddof=1) / np.sqrt(table_count) / actual.mean()
    print(
        f"{kind:12} reported {reported.mean():.3f}  new rows {actual.mean():.3f}  "
        f"ratio {ratio:.3f} ± {standard_error:.3f}",
        flush=True,
    )


def report_bike(path, split):
    frame = pd.read_csv(path).drop(columns=["casual", "registered"])
    frame["dteday"] = pd.to_datetime(frame["dteday"], dayfirst=True)
    is_past = frame["dteday"] < "2012-10-01"
    reported, actual = measure_errors(frame[is_past], frame[~is_past], "cnt", split=split)
    print(f"bike         reported {reported:.1f}  later rows {actual:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", choices=list(GENERATORS))
    parser.add_argument("--tables", type=int, default=30)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--split", choices=["auto", "random"], default="auto")
    parser.add_argument("--bike", metavar="FILE")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", featlab.DataWarning)
    if arguments.bike:
        report_bike(arguments.bike, arguments.split)
        return
    print(f"seed {arguments.seed}, {arguments.tables} tables each, --split {arguments.split}")
    for kind in arguments.kinds or GENERATORS:
        report_generated(kind, arguments.tables, arguments.seed, arguments.split)


if __name__ == "__main__":
    main()
