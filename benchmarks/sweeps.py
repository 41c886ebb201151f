"""Times whole presets, from launch to exit, beside `jit(vmap(scan))` on the same nets.

    python benchmarks/sweeps.py [fig4 fig2b] [--device gpu] [--set trials=500]
    python benchmarks/sweeps.py --scale          time and memory at 1 and 10 times fig4's trials
    python benchmarks/sweeps.py --memory         the peak memory of every preset, at 10 trials

The baseline has the same rows, initial weights, optimiser and halt checks, and runs until its last
net has stopped. Each side runs in a fresh process, first with an empty compilation cache and then
again. `--set` may sweep settings of the data, and `extra_weight`, but no other training setting.
"""

import argparse
import json
import os
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
from measuring import FEATLAB, measure_command
lazy import jax
lazy import jax.numpy as jnp
lazy import optax
lazy from jax.flatten_util import ravel_pytree

from featlab.experiments.assignments import parse_settings
from featlab.experiments.experiment import load_experiment
from featlab.experiments.presets import list_presets, load_preset
from featlab.training.masks import build_masks, initialize_weights
lazy from featlab.engine.optimisers import OPTIMISERS

# The baseline has no convergence probes, which train some trials a second time.
NO_PROBES = "check_convergence=false"


def build_plain_arrays(spec, trial):
    data, training = spec.source.load_trial(spec.seed, trial, None), spec.training
    connections = build_masks(data, spec.roles, training)
    initial = initialize_weights(data, connections, training, spec.seed, trial)
    units = slice(training.hidden)
    weights = (initial.hidden[0][:, units], initial.output[:, units].T, initial.output_bias[:, 0])
    targets = np.vstack([data.train.target, *(each.values for each in data.outputs.values())]).T
    input_mask = connections.masks.hidden[0][:, 0]
    loss_weights = [training.extra_weight * (x in connections.extra_outputs) for x in data.outputs]
    held_out = [(x.inputs * input_mask, x.target[0]) for x in (data.halt, data.test)]
    return weights, (data.train.inputs * input_mask, targets, np.array(loss_weights)), *held_out


def create_plain_optimiser(config, compute_loss, initial_weights):
    """Returns the initial state and the update. optax has no conjugate gradient, so that is
    featlab's."""
    if config.optimiser == "momentum":
        descent = optax.sgd(config.learning_rate, config.momentum)

        def update_with_momentum(weights, state):
            updates, state = descent.update(jax.grad(compute_loss)(weights), state)
            return optax.apply_updates(weights, updates), state

        return descent.init(initial_weights), update_with_momentum
    flat_weights, unravel = ravel_pytree(initial_weights)

    def compute_flat_loss(flat):
        return compute_loss(unravel(flat))

    def update_with_cg(weights, state):
        objective = SimpleNamespace(
            compute_loss=compute_flat_loss, compute_gradient=jax.grad(compute_flat_loss)
        )
        step = OPTIMISERS["cg"].update(objective, ravel_pytree(weights)[0], state, None)
        return unravel(step.weights), step.state

    return OPTIMISERS["cg"].init(None, flat_weights), update_with_cg


def run_baseline(preset, settings):
    """Prints the mean test score of each row of the results."""
    experiment = load_experiment(load_preset(preset), parse_settings([*settings, NO_PROBES]))
    config, is_classification = experiment.config, bool(experiment.plan.classes)

    def predict(weights, x):
        return jax.nn.sigmoid(x @ weights[0]) @ weights[1] + weights[2]

    def compute_main_loss(raw, y):
        if is_classification:
            return optax.sigmoid_binary_cross_entropy(raw[:, 0], y).mean()
        return 0.5 * jnp.mean((jax.nn.sigmoid(raw[:, 0]) - y) ** 2)

    def train_net(weights, train, halt, test):
        x, y, extra_weights = train

        def compute_loss(weights):
            raw = predict(weights, x)
            extra_loss = 0.5 * jnp.mean((raw[:, 1:] - y[:, 1:]) ** 2, axis=0) @ extra_weights
            return compute_main_loss(raw, y[:, 0]) + extra_loss

        optimiser_state, update = create_plain_optimiser(config, compute_loss, weights)

        def run_check(carry):
            state, best, best_loss, last_gain_loss, waited, check_count = carry
            state, _ = jax.lax.scan(
                lambda x, _: (update(*x), None), state, length=config.check_every
            )
            loss = compute_main_loss(predict(state[0], halt[0]), halt[1])
            best = jax.tree.map(lambda a, b: jnp.where(loss < best_loss, a, b), state[0], best)
            has_gained = loss < last_gain_loss * (1 - config.tolerance)
            waited = jnp.where(has_gained, 0, waited + config.check_every)
            last_gain_loss = jnp.where(has_gained, loss, last_gain_loss)
            best_loss = jnp.minimum(loss, best_loss)
            return state, best, best_loss, last_gain_loss, waited, check_count + 1

        def is_running(carry):
            return (carry[4] < config.patience) & (carry[5] < config.check_count - 1)

        loss = compute_main_loss(predict(weights, halt[0]), halt[1])
        start = ((weights, optimiser_state), weights, loss, loss, 0, 0)
        best = jax.lax.while_loop(is_running, run_check, start)[1]
        loss = compute_main_loss(predict(best, test[0]), test[1])
        return loss if is_classification else jnp.sqrt(2 * loss) / (1 - 2 * config.squeeze)

    specs = [experiment.fit_groups[each.key].specs[0] for each in experiment.plan.conditions]
    nets = [build_plain_arrays(spec, trial) for trial in range(config.trials) for spec in specs]
    stacked = jax.tree.map(lambda *arrays: np.array(arrays, np.float32), *nets)
    scores = jax.jit(jax.vmap(train_net))(*stacked).reshape(-1, len(specs))
    print(json.dumps(scores.mean(axis=0).tolist()))


def measure_featlab(preset, *settings, device="cpu"):
    options = [f"--set={each}" for each in (*settings, NO_PROBES)]
    options += ["--format=json", f"--device={device}"]
    with tempfile.TemporaryDirectory() as home:
        return measure_command([FEATLAB, "run", preset, *options], FEATLAB_HOME=home)


def compare_with_baseline(preset, settings, device, cache):
    command = [sys.executable, __file__, preset, "--baseline", *(f"--set={x}" for x in settings)]
    environment = {
        "JAX_PLATFORMS": "cpu" if device == "cpu" else "",
        "JAX_COMPILATION_CACHE_DIR": f"{cache}/baseline",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    for launch in ("first launch", "later launch"):
        run = measure_featlab(preset, *settings, device=device)
        baseline = measure_command(command, **environment)
        rows = zip(json.loads(run.output)["results"], json.loads(baseline.output), strict=True)
        distance = max(abs(row["mean"] - mean) / row["standard_error"] for row, mean in rows)
        print(
            f"{preset}, {launch}: baseline {baseline}; "
            f"featlab {run} (x {baseline.seconds / run.seconds:.1f}); "
            f"means at most {distance:.2f} standard errors apart",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=["fig4", "fig2b"])
    parser.add_argument("--set", action="append", default=[], dest="settings")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--baseline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.baseline:
        run_baseline(options.presets[0], options.settings)
        return
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FEATLAB_CACHE"] = cache
        if options.scale:
            _, usual, large = (measure_featlab("fig4", f"trials={n}") for n in (2, 50, 500))
            print(f"50 trials: {usual}; 500 trials: {large}")
            time_ratio, memory_ratio = large.seconds / usual.seconds, large.peak / usual.peak
            print(f"time x {time_ratio:.1f}, memory x {memory_ratio:.2f}")
        elif options.memory:
            for preset in list_presets():
                print(preset, measure_featlab(preset, "trials=10"), flush=True)
        else:
            for preset in options.presets:
                compare_with_baseline(preset, options.settings, options.device, cache)


if __name__ == "__main__":
    main()
