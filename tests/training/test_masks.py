from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featlab.datasets.synthetic import SyntheticSource
from featlab.datasets.task import SyntheticSettings
from featlab.datasets.tasks import TASKS
from featlab.roles import INPUT_ROLES, OUTPUT_ROLES, ROLES
from featlab.training.config import TrainingConfig
from featlab.training.masks import build_masks, initialize_weights

DATA = SyntheticSource(TASKS["f1-noisy"], SyntheticSettings()).load_trial(0, 0)


def create_weights(role, **settings):
    training = TrainingConfig(**settings)
    roles = {"A": "input", "B": "input", "EF(A)": role}
    return initialize_weights(DATA, build_masks(DATA, roles, training), training, 5, 2)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(ROLES), st.sampled_from(ROLES), st.integers(2, 20), st.integers(1, 3))
def test_no_feature_reaches_its_own_output(role_a, role_b, hidden, layers):
    roles = {"A": "input", "B": "input", "EF(A)": role_a, "EF(B)": role_b}
    masks, outputs = build_masks(DATA, roles, TrainingConfig(hidden=hidden, layers=layers))
    has_path = reduce(np.matmul, [*masks.hidden, masks.output.T])  # (inputs, outputs)
    assert set(outputs) == {name for name in roles if roles[name] in OUTPUT_ROLES}
    for name, role in roles.items():
        assert has_path[DATA.input_slices[name], 0].all() == (role in INPUT_ROLES)
    for name, units in outputs.items():
        assert not has_path[DATA.input_slices[name], units].any()
        assert has_path[DATA.input_slices["A"], units].all()


def test_common_connections_share_initial_weights():
    small, large = create_weights("drop", hidden=5), create_weights("input", hidden=30)
    np.testing.assert_array_equal(small.hidden[0][:21, :5], large.hidden[0][:21, :5])
    with_output = create_weights("output", hidden=30)
    np.testing.assert_array_equal(small.output[0, :5], with_output.output[0, :5])


def test_fan_in_scaling_divides_each_layer_by_root_of_its_inputs():
    fixed, scaled = (
        create_weights("output", hidden=64, layers=2, init_range=2.0, init_scaling=scaling)
        for scaling in ("fixed", "fan-in")
    )
    assert np.abs(fixed.hidden[0]).max() == pytest.approx(2.0, rel=0.01)
    input_count = DATA.train.inputs.shape[1]
    np.testing.assert_allclose(scaled.hidden[0], fixed.hidden[0] / input_count**0.5, rtol=1e-6)
    np.testing.assert_allclose(scaled.hidden[1], fixed.hidden[1] / 8, rtol=1e-6)
    np.testing.assert_allclose(scaled.output, fixed.output / 8, rtol=1e-6)
