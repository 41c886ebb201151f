"""The functions, distributions and operators that a formula may use. Nothing else is allowed."""

import ast
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from featlab.datasets.trial import sigmoid


class Function(NamedTuple):
    parameters: tuple[str, ...]
    evaluate: Callable[..., Any]


class RandomDraws(NamedTuple):
    """Standard variates, one for each row. With no generator, their medians.

    Every distribution is a transform of these, so a sweep of its parameters keeps trials paired.
    """

    rng: np.random.Generator | None
    row_count: int

    def draw_uniform(self) -> np.ndarray | float:
        return 0.5 if self.rng is None else self.rng.random(self.row_count)

    def draw_normal(self) -> np.ndarray | float:
        return 0.0 if self.rng is None else self.rng.standard_normal(self.row_count)


def _return_float(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's booleans do not subtract or negate, and its integers overflow."""
    return lambda *arguments: np.asarray(function(*arguments), float)


_UNARY = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "tanh", "exp", "log", "sqrt")},
    **{name: getattr(np, name) for name in ("abs", "sign", "floor", "round", "log10", "arctan")},
    "sigmoid": lambda x: sigmoid(np.atleast_1d(np.asarray(x, float))),
    "relu": lambda x: np.maximum(x, 0.0),
}
FUNCTIONS = {
    **{name: Function(("x",), _return_float(function)) for name, function in _UNARY.items()},
    "min": Function(("x", "y"), np.minimum),
    "max": Function(("x", "y"), np.maximum),
    "clip": Function(("x", "low", "high"), np.clip),
    "where": Function(("condition", "x", "y"), np.where),
}

DISTRIBUTIONS = {
    "uniform": Function(
        ("low", "high"), lambda draws, low, high: low + (high - low) * draws.draw_uniform()
    ),
    "normal": Function(("mean", "sd"), lambda draws, mean, sd: mean + sd * draws.draw_normal()),
    "lognormal": Function(
        ("mean", "sd"), lambda draws, mean, sd: np.exp(mean + sd * draws.draw_normal())
    ),
    "exponential": Function(("mean",), lambda draws, mean: -mean * np.log1p(-draws.draw_uniform())),
    "bernoulli": Function(("p",), _return_float(lambda draws, p: draws.draw_uniform() < p)),
    "integers": Function(
        ("low", "high"),
        lambda draws, low, high: np.floor(low + (high - low + 1) * draws.draw_uniform()),
    ),
}
"""Each takes a `RandomDraws` before its parameters."""

CONSTANTS = {"pi": np.pi, "e": np.e}

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Not: np.logical_not,
}
OPERATORS = {node: _return_float(function) for node, function in _OPERATORS.items()}
