"""Settings that suit a real table of a given size."""

from collections.abc import Sequence
from typing import Any

from featlab.roles import Feature


def get_table_defaults(features: Sequence[Feature], row_count: int) -> dict[str, Any]:
    extras = [feature for feature in features if feature.is_extra]
    can_be_input = any("input" in feature.allowed_roles for feature in extras)
    arms = ["STD", "STD+IN", "STD+OUT", "STD+BOTH", "STD+SHUFFLED"]
    if not can_be_input:
        arms = ["STD", "STD+OUT", "STD+SHUFFLED"] if extras else ["STD"]
    # Training is counted in updates, of which a large table gives many in each epoch.
    batch_size = 64 if row_count < 2000 else 256 if row_count < 200_000 else 1024
    updates_per_epoch = -(-int(0.64 * row_count) // batch_size)
    return {
        "arms": arms,
        "trials": 25 if row_count <= 5000 else 10 if row_count <= 50_000 else 5,
        "hidden": 32 if row_count < 10_000 else 64,
        "layers": 2,
        "activation": "relu",
        "init_scaling": "fan-in",
        "init_range": 0.5,
        "optimiser": "adam",
        "learning_rate": 0.005,
        "weight_decay": float(f"{2 / row_count:.1g}"),
        "input_penalty": float(f"{0.2 / row_count**0.5:.1g}"),
        # The extra outputs share one total weight, so that many do not crowd out the main one.
        "extra_weight": float(f"{4 / max(len(extras), 1):.1g}"),
        "batch_size": batch_size,
        "epochs": max(30_000 // max(updates_per_epoch, 10), 60),
        "check_every": max(6 // updates_per_epoch, 1),
        "patience": max(int(200 / updates_per_epoch**0.6), 3),
        "tolerance": 0.002,
    }
