import jax
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from featlab.engine.early_stopping import (
    RUNNING,
    STOPPED,
    CheckLosses,
    StoppingRule,
    StoppingState,
    apply_check,
)

apply_compiled_check = jax.jit(apply_check)


def apply_losses(halt_losses, patience_checks, tolerance, final_check=None):
    vector, rule = np.float32(StoppingState()), StoppingRule(patience_checks, tolerance)
    for check, loss in enumerate(halt_losses):
        losses = CheckLosses(loss, 1.0, 1.0)
        vector = apply_compiled_check(vector, rule, losses, check == final_check)
    return StoppingState(*vector.tolist())


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    losses=st.lists(st.floats(0.125, 1, width=32), min_size=12, max_size=12),
    patience_checks=st.integers(1, 12),
    tolerance=st.sampled_from([0.0, 0.2]),
)
def test_checks_after_stopping_change_nothing(losses, patience_checks, tolerance):
    final = apply_losses(losses, patience_checks, tolerance, final_check=11)
    seen = losses[: int(final.last_check) + 1]
    assert final.status == STOPPED
    assert final.best_check == np.argmin(seen)
    assert final.last_check == min(final.last_gain_check + patience_checks, 11)
    assert apply_losses(seen, patience_checks, tolerance, final_check=11) == final


def test_gain_within_tolerance_does_not_reset_patience():
    losses = [1 - step / 1000 for step in range(50)]
    assert apply_losses(losses, 3, 0.0).status == RUNNING
    assert apply_losses(losses, 3, 0.01)[:3] == (STOPPED, 3, 3)
