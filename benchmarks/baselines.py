"""The same training as a good JAX or PyTorch user writes it, each as a function to time."""

import numpy as np
from workloads import LEARNING_RATE, MOMENTUM
lazy import jax
lazy import jax.numpy as jnp
lazy import optax
lazy import torch


def create_initial_weights(workload):
    rng = np.random.default_rng(1)
    shapes = [
        (workload.inputs, workload.hidden),
        (1, workload.hidden),
        (workload.hidden, workload.outputs),
    ]
    shapes.append((1, workload.outputs))
    return [
        rng.uniform(-0.1, 0.1, (workload.net_count, *shape)).astype(np.float32) for shape in shapes
    ]


def create_jax_baseline(workload):
    optimiser = optax.sgd(LEARNING_RATE, MOMENTUM)

    def predict(weights, x):
        return jax.nn.sigmoid(x @ weights[0] + weights[1]) @ weights[2] + weights[3]

    def train_net(weights, x, y, halt_x, halt_y):
        def compute_loss(weights):
            return 0.5 * jnp.mean(jnp.sum((predict(weights, x) - y) ** 2, axis=1))

        def run_epoch(carry, _):
            weights, state = carry
            updates, state = optimiser.update(jax.grad(compute_loss)(weights), state)
            return (optax.apply_updates(weights, updates), state), None

        def run_check(carry, _):
            trained, best, best_error = carry
            trained, _ = jax.lax.scan(run_epoch, trained, length=workload.check_every)
            error = jnp.mean((predict(trained[0], halt_x)[:, 0] - halt_y) ** 2)
            best = jax.tree.map(lambda a, b: jnp.where(error < best_error, a, b), trained[0], best)
            return (trained, best, jnp.minimum(error, best_error)), error

        start = ((weights, optimiser.init(weights)), weights, jnp.float32(jnp.inf))
        (_, best, _), curve = jax.lax.scan(
            run_check, start, length=workload.epochs // workload.check_every
        )
        return best, curve

    arguments = jax.device_put((create_initial_weights(workload), *workload.create_arrays()))
    compiled = jax.jit(jax.vmap(train_net))
    return lambda: jax.block_until_ready(compiled(*arguments))


def create_torch_baseline(workload, net_count=None):
    x, y, halt_x, halt_y = (
        torch.from_numpy(array[:net_count]) for array in workload.create_arrays()
    )

    def train_nets():
        weights = [
            torch.tensor(array[:net_count], requires_grad=True)
            for array in create_initial_weights(workload)
        ]
        optimiser = torch.optim.SGD(weights, LEARNING_RATE, MOMENTUM)

        def predict(inputs):
            hidden = torch.baddbmm(weights[1], inputs, weights[0]).sigmoid()
            return torch.baddbmm(weights[3], hidden, weights[2])

        best, best_error = (
            [each.detach().clone() for each in weights],
            torch.full((len(x),), np.inf),
        )
        for epoch in range(1, workload.epochs + 1):
            optimiser.zero_grad()
            (0.5 * (predict(x) - y).square().sum() / workload.train_rows).backward()
            optimiser.step()
            if epoch % workload.check_every == 0:
                with torch.no_grad():
                    error = (predict(halt_x)[..., 0] - halt_y).square().mean(1)
                    has_improved = (error < best_error)[:, None, None]
                    best = [
                        torch.where(has_improved, *pair) for pair in zip(weights, best, strict=True)
                    ]
                    best_error = torch.minimum(error, best_error)
        return best

    return train_nets
