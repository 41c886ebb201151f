from dataclasses import replace

import numpy as np
import pytest
from jax.stages import Lowered

from featlab.datasets.trial import Subset
from featlab.engine.optimisers import OPTIMISERS, Optimiser, Step
from featlab.engine.packing import pack_fit
from featlab.engine.trainer import train_chunk
from featlab.training.blend import blend_results
from featlab.training.forward import compute_raw_outputs
from featlab.training.requests import TrainRequest
from featlab.training.result import EPOCH, EXTRA, HALT, TRAIN


def train_in_shortest_calls(task):
    requests, call_count = [TrainRequest((task,), seconds=0)], 0
    while requests:
        finished, requests = train_chunk(requests[0], None)
        call_count += 1
    assert call_count > 1
    return finished[0][1]


def test_test_rows_do_not_affect_training(make_task, train_tasks, map_source):
    def corrupt_test_rows(data):
        return replace(data, test=Subset(data.test.inputs[::-1] * 3, 1 - data.test.target))

    source = map_source("corrupted", corrupt_test_rows)
    clean, corrupted = train_tasks(make_task("input"), make_task("input", source))
    assert clean.score != corrupted.score
    np.testing.assert_array_equal(clean.curve, corrupted.curve)
    np.testing.assert_array_equal(clean.artifacts.halt.raw, corrupted.artifacts.halt.raw)


def test_score_is_independent_of_batch_and_call_length(make_task, train_tasks):
    settings = {"epochs": 3000, "check_every": 1, "patience": 300}
    task = make_task(trial=3, **settings)
    others = [make_task(role, trial=n, **settings) for role in ("drop", "input") for n in range(6)]
    (alone,), batched = train_tasks(task), train_tasks(*others, task)[-1]
    assert alone.score == batched.score == train_in_shortest_calls(task).score


def test_unstarted_nets_return_in_two_requests(make_task, train_tasks):
    tasks = tuple(make_task(trial=trial) for trial in range(4))
    finished, requests = train_chunk(TrainRequest(tasks, seconds=0), None)
    assert [request.tasks for request in requests] == [tasks[1:3], tasks[3:]]
    for request in requests:
        finished += train_chunk(replace(request, seconds=60), None).finished
    assert [result.score for _, result in finished] == [x.score for x in train_tasks(*tasks)]


def test_request_is_idempotent(make_task):
    first_request = TrainRequest((make_task(epochs=600, check_every=1),), seconds=0)
    (request,) = train_chunk(first_request, None).unfinished
    request = replace(request, seconds=60)
    first, second = (train_chunk(request, None).finished[0][1] for _ in range(2))
    np.testing.assert_array_equal(first.curve, second.curve)


def test_changing_value_or_role_compiles_nothing(make_task, train_tasks, monkeypatch):
    noisy = {"task": "f1-noisy", "standardise": True}
    train_tasks(make_task(), make_task(source=noisy))
    compilations, compile_lowered = [], Lowered.compile
    monkeypatch.setattr(
        Lowered, "compile", lambda *args: compilations.append(1) or compile_lowered(*args)
    )
    results = train_tasks(
        make_task(source={"rho": 0.1}),
        make_task(source=noisy | {"noise": 7.0}),
        make_task(learning_rate=0.01, momentum=0.0, extra_weight=0.1, epochs=33, patience=9),
        *(make_task(role) for role in ("drop", "input", "both", "shuffled")),
    )
    assert len({result.score for result in results}) == len(results)
    assert not compilations
    train_tasks(make_task(hidden=40))
    assert compilations


def test_optimiser_starts_from_its_init(make_task, train_tasks, monkeypatch):
    """This optimiser is plain gradient descent only if its state holds what `init` returned."""

    def update(objective, weights, state, learning_rate):
        gradient = objective.compute_gradient(weights)
        return Step(weights - state["rate"] * gradient, state, gradient)

    optimiser = Optimiser(lambda settings, weights: {"rate": settings.learning_rate}, update)
    monkeypatch.setitem(OPTIMISERS, "custom", optimiser)
    task = make_task(momentum=0.0)
    training = task.spec.training.model_copy(update={"optimiser": "custom"})
    expected, actual = train_tasks(task, task._replace(spec=replace(task.spec, training=training)))
    assert actual.best_epoch > 0
    np.testing.assert_allclose(actual.curve, expected.curve, rtol=1e-5)


def test_each_net_returns_its_best_checkpoint(make_task, train_tasks):
    results = train_tasks(*(make_task(trial=trial, epochs=2000) for trial in range(4)))
    assert len({result.best_epoch for result in results}) > 1
    for result in results:
        halt_errors = result.curve[:, HALT]
        assert result.best_epoch == result.curve[halt_errors.argmin(), EPOCH] < 2000
        assert result.artifacts.halt.compute_error() == pytest.approx(halt_errors.min(), rel=1e-5)
        assert result.stop_reason == "converged"


def test_snapshots_match_curve(make_task):
    task = make_task(epochs=3000, check_every=1, patience=300)._replace(snapshot_count=12)
    result, data = train_in_shortest_calls(task), task.spec.source.load_trial(0, 0, None)
    epochs = [snapshot.epoch for snapshot in result.artifacts.snapshots]
    assert epochs == sorted(set(epochs))
    assert {0, result.best_epoch, result.curve[-1, EPOCH]} < set(epochs)
    for epoch, weights in result.artifacts.snapshots:
        raw = compute_raw_outputs(weights, data.halt.inputs, "sigmoid")
        assert len(raw) == 2
        error = result.artifacts.halt._replace(raw=raw[:1]).compute_error()
        assert error == pytest.approx(result.curve[epoch, HALT], rel=1e-5)


def test_early_stopping_ignores_extra_outputs(make_task, train_tasks):
    (result,) = train_tasks(make_task(epochs=5000, patience=100, tolerance=0.0))
    best_point = result.curve[result.curve[:, EPOCH] == result.best_epoch][0]
    assert result.curve[-1, EPOCH] == result.best_epoch + 100
    assert result.curve[-1, EXTRA] < best_point[EXTRA]


@pytest.mark.parametrize("learning_rate", [3.0, 1e3, 1e30])
def test_divergence_affects_no_other_net(make_task, train_tasks, learning_rate):
    (alone,) = train_tasks(make_task())
    stable, diverged = train_tasks(make_task(), make_task(learning_rate=learning_rate))
    assert (diverged.stop_reason, diverged.score) == ("diverged", None)
    assert stable.score == alone.score


def test_finite_divergence_is_detected(make_task, train_tasks):
    (result,) = train_tasks(make_task("drop", learning_rate=300.0))
    assert np.isfinite(result.curve[:, TRAIN]).all()
    assert result.stop_reason == "diverged"


def test_net_improving_at_epoch_limit_is_cut_short(make_task, train_tasks):
    (result,) = train_tasks(make_task("input", epochs=20))
    assert result.stop_reason == "cut_short"


def test_missing_extra_values_add_no_loss(make_task, train_tasks, map_source):
    def remove_values(data, is_missing):
        values = np.where(is_missing, np.nan, data.outputs["EF"].values)
        return replace(data, outputs={"EF": data.outputs["EF"]._replace(values=values)})

    half_missing = map_source("half", lambda data: remove_values(data, np.arange(70) % 2 == 0))
    all_missing = map_source("all", lambda data: remove_values(data, True))
    dropped, empty, partial = train_tasks(
        make_task("drop"), make_task(source=all_missing), make_task(source=half_missing)
    )
    assert empty.score == pytest.approx(dropped.score, rel=1e-6)
    # The initial outputs are near 0, so the error is near the known values' root mean square.
    known = half_missing.load_trial(0, 0, None).outputs["EF"].values
    assert partial.curve[0, EXTRA] == pytest.approx(np.sqrt(np.nanmean(known**2)), abs=0.15)
    assert partial.score < 0.69


def test_uneven_batches_count_every_row_and_no_padding(make_task, train_tasks):
    """With a small rate and no momentum, an epoch in three batches is three steps on all rows."""
    settings = {"momentum": 0.0, "epochs": 20, "check_every": 20}
    full_batch, *others = train_tasks(
        make_task(learning_rate=0.003, **settings),
        make_task(learning_rate=0.001, batch_size=34, **settings),
        make_task(learning_rate=0.003, batch_size=256, **settings),
    )
    expected = np.diff(full_batch.curve[:, HALT])
    for result in others:
        assert np.diff(result.curve[:, HALT]) == pytest.approx(expected, rel=0.02)


def test_every_mini_batch_gets_labelled_rows(make_task, map_source):
    def remove_labels(data):
        target = np.where(np.arange(70) >= 63, data.train.target, np.nan)
        return replace(data, train=data.train._replace(target=target))

    task = make_task(source=map_source("scarce", remove_labels), batch_size=10)
    packed = pack_fit(task, task.spec.source.load_trial(0, 0, None))
    np.testing.assert_allclose(packed.inputs.train.loss_weights[:7].sum(axis=2), 1, rtol=1e-6)


def test_masked_weights_stay_zero(make_task, train_tasks):
    (result,) = train_tasks(make_task("both"))
    feature_weights = result.artifacts.weights.hidden[0][-1]
    assert not feature_weights[:10].any()
    assert feature_weights[10:20].all()
    assert not feature_weights[20:].any()


def test_blend_weight_depends_only_on_halt_rows(make_task, train_tasks):
    members = train_tasks(*(make_task(role, epochs=400) for role in ("input", "output")))
    blend = blend_results(*members)
    assert blend.halt_score <= min(member.halt_score for member in members) + 1e-6

    for member in members:
        member.artifacts.test.raw[:] *= -1
    assert blend_results(*members).input_share == blend.input_share
    assert blend_results(*members).score > blend.score
