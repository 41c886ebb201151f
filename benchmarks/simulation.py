"""How often `compare` credits a useless column, and how often it finds a planted one.

    python benchmarks/simulation.py [CASE ...] [--tables N] [--first-seed 2000] [--workers N]

Every case uses the default settings. Those were chosen on the seeds 1000 to 1099.
"""

import argparse
import os
import tempfile
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import featlab
from featlab.experiments.arms import get_arm

JUNK = ["junk1", "junk2", "junk3"]


def generate_table(seed, row_count=300):
    """The target is a nonlinear function of a and b under much noise. `clean` is that function
    without noise. The other columns are useless."""
    rng = np.random.default_rng([7, seed])
    names = ["a", "b", *JUNK, "static", "y"]
    frame = pd.DataFrame(rng.normal(size=(row_count, len(names))), columns=names)
    clean = 1.5 * np.sin(2.5 * frame.a) * frame.b + frame.a + frame.b
    return frame.assign(clean=clean, y=clean + 1.5 * frame.y)


def generate_grouped_table(seed):
    """Five sites shift the target and, independently, the useless column."""
    frame = generate_table(seed)
    sites = np.arange(len(frame)) % 5
    target_shift, junk_shift = np.random.default_rng([9, seed]).normal(size=(2, 5))[:, sites]
    return frame.assign(site=sites, y=frame.y + target_shift, junk1=frame.junk1 + junk_shift)


def generate_strong_table(seed, row_count=400):
    """`clean` is a function of three directions in eight inputs, and the target adds noise."""
    rng = np.random.default_rng([8, seed])
    inputs = rng.normal(size=(row_count, 8))
    u, v, w = np.linalg.qr(rng.normal(size=(8, 3)))[0].T @ inputs.T
    clean = 1.5 * np.abs(u) + v * w
    frame = pd.DataFrame(inputs).add_prefix("x")
    return frame.assign(clean=clean, y=clean + rng.normal(size=row_count))


def alternate_classes(generate):
    """Makes the target of every second table a class."""

    def generate_alternating(seed):
        frame = generate(seed)
        return frame.assign(y=frame.y > frame.y.median()) if seed % 2 else frame

    return generate_alternating


def hide_labels(generate, labelled_count=60):
    def generate_scarce(seed):
        frame = generate(seed)
        return frame.assign(y=frame.y.where(frame.index < labelled_count))

    return generate_scarce


USELESS = {"input": ["a", "b"], "extra": ["junk1"]}
USELESS_LATE = {"input": ["a", "b"], "train_only": ["junk1"]}
CASES = {
    "useless": (100, alternate_classes(generate_table), USELESS),
    "useless-grouped": (
        100,
        alternate_classes(generate_grouped_table),
        USELESS | {"group": "site"},
    ),
    "useless-late": (40, alternate_classes(generate_table), USELESS_LATE),
    "useless-scarce": (40, hide_labels(alternate_classes(generate_table)), USELESS_LATE),
    "strong-scarce": (25, hide_labels(generate_strong_table), {"train_only": ["clean"]}),
    "input": (25, generate_table, {"input": ["a"], "extra": ["b"], "arms": ["STD", "STD+IN"]}),
    "strong-output": (25, generate_strong_table, {"train_only": ["clean"]}),
    "subtle-output": (25, generate_table, {"input": ["a", "b", *JUNK], "train_only": ["clean"]}),
}
"""For each case: the default number of tables, their generator, and the options of `compare`."""


def list_outcomes(frame, **options):
    result = featlab.compare(frame, target="y", **options)
    arms = [arm for arm in result.arms[1:] if not get_arm(arm).is_control]
    arms += [row.arm for row in result.references if row.arm == "best use"]
    comparisons = [result.compare(arm, "STD") for arm in arms]
    credited = [each.row.arm for each in comparisons if each.verdict == "better"]
    is_withheld = any(each.caveat == "plateau" for each in comparisons)
    return [*credited, *["any arm"] * bool(credited), *["withheld"] * is_withheld]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--tables", type=int)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["FEATLAB_HOME"] = home
        warnings.simplefilter("ignore", featlab.DataWarning)
        for case in arguments.cases or CASES:
            default_count, generate, options = CASES[case]
            table_count = arguments.tables or default_count
            counts = Counter()
            for seed in range(arguments.first_seed, arguments.first_seed + table_count):
                counts.update(list_outcomes(generate(seed), workers=arguments.workers, **options))
            credited_count, withheld_count = counts.pop("any arm", 0), counts.pop("withheld", 0)
            print(
                f"{case}: credited in {credited_count} of {table_count} tables {dict(counts)}; "
                f"a verdict is withheld in {withheld_count}",
                flush=True,
            )


if __name__ == "__main__":
    main()
