"""One formula: arithmetic checked against an allow-list, or a Python function."""

import ast
import inspect
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
lazy import cloudpickle
lazy from simpleeval import SimpleEval

from featlab._base.errors import InputError, suggest_name
from featlab._base.text import truncate_text
from featlab.datasets.formula.functions import DISTRIBUTIONS, FUNCTIONS, OPERATORS, RandomDraws

MAX_LENGTH = 1000
MAX_NODES = 300
PYTHON_PREFIX = "python function "
"""Starts the text that stands for a Python function in a stored run."""

_CALLABLES = FUNCTIONS | DISTRIBUTIONS
_ALLOWED_NODES = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Name, ast.Load, ast.Constant)
_HINTS: dict[type[ast.AST], str] = {
    ast.BitXor: "Write a power as **.",
    ast.BoolOp: "Join conditions as (A > 0) & (B > 0), or with |.",
    ast.IfExp: "Write where(condition, x, y).",
    ast.keyword: "Give arguments by position.",
}


class TextExpression:
    """Raises InputError unless `text` is arithmetic on names, numbers and allowed functions."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tree = _parse_arithmetic(text)
        nodes = list(ast.walk(self._tree))
        callees = {node.func for node in nodes if isinstance(node, ast.Call)}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        self.names = frozenset(node.id for node in names if node not in callees)
        self.is_random = any(node.id in DISTRIBUTIONS for node in names if node in callees)

    @property
    def is_boolean(self) -> bool:
        match self._tree:
            case ast.Compare() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(ast.Not()):
                return True
            case ast.Call(func=ast.Name(name)):
                return name == "bernoulli"
        return False

    def evaluate(self, values: Mapping[str, Any], draws: RandomDraws) -> Any:
        functions = {name: function.evaluate for name, function in FUNCTIONS.items()}
        functions |= {name: partial(each.evaluate, draws) for name, each in DISTRIBUTIONS.items()}
        return SimpleEval(OPERATORS, functions, values).eval(self.text, self._tree)


class PythonExpression:
    """A function whose parameters name the values that it needs. `rng` is a NumPy generator."""

    is_boolean = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.text = PYTHON_PREFIX + getattr(function, "__name__", type(function).__name__)
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:
            raise InputError("has no parameter names. Wrap it in a lambda.") from None
        required = {each.name for each in parameters if each.default is each.empty}
        self.names, self.is_random = frozenset(required - {"rng"}), "rng" in required

    def evaluate(self, values: Mapping[str, Any], draws: RandomDraws) -> Any:
        # Copies, because the function may change its arguments in place.
        arguments: dict[str, Any] = {name: np.copy(values[name])[()] for name in self.names}
        if self.is_random:
            arguments["rng"] = draws.rng or np.random.default_rng(0)
        return self.function(**arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        """A lambda or a notebook's function reaches a worker by value."""
        return _load_python_expression, (cloudpickle.dumps(self.function),)


type Expression = TextExpression | PythonExpression


def _load_python_expression(content: bytes) -> PythonExpression:
    return PythonExpression(cloudpickle.loads(content))


def parse_expression(source: Any) -> Expression:
    """The message of an InputError continues a sentence whose subject is the formula's name."""
    if isinstance(source, TextExpression | PythonExpression):
        return source
    if callable(source):
        return PythonExpression(source)
    if isinstance(source, bool) or not isinstance(source, str | int | float):
        raise InputError('must be text, such as "A * B".')
    return _parse_text(str(source))


_parse_text = lru_cache(256)(TextExpression)


def _parse_arithmetic(text: str) -> ast.expr:
    if text.startswith(PYTHON_PREFIX):
        raise InputError("was a Python function. Make the same call from Python again.")
    if len(text) > MAX_LENGTH:
        raise InputError(f"has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"is not arithmetic: {getattr(error, 'msg', error)}.") from None
    nodes = list(ast.walk(tree))
    if len(nodes) > MAX_NODES:
        raise InputError(f"has {len(nodes)} terms and operators, and the limit is {MAX_NODES}.")
    for node in nodes:
        _check_node(node)
        if isinstance(node, ast.Constant):  # Integer powers would take unbounded time.
            node.value = float(repr(node.value))
    return tree


def _check_node(node: ast.AST) -> None:
    if isinstance(node, ast.operator | ast.unaryop | ast.cmpop):
        return  # Checked with its parent, which shows the text.
    quoted = repr(truncate_text(ast.unparse(node), 40))
    operators = [*getattr(node, "ops", ()), *([node.op] if hasattr(node, "op") else ())]
    rejected = [each for each in operators if type(each) not in OPERATORS]
    if not isinstance(node, _ALLOWED_NODES) or rejected:
        hint = _HINTS.get(type(node)) or _HINTS.get(type((*rejected, node)[0]), "")
        raise InputError(f"may hold only arithmetic, and {quoted} is not allowed. {hint}".strip())
    match node:
        case ast.Constant(value) if type(value) not in (int, float):
            raise InputError(f"may hold only arithmetic, and {quoted} is not a number.")
        case ast.Compare(ops=[_, _, *_]):
            raise InputError(f"chains comparisons in {quoted}. {_HINTS[ast.BoolOp]}")
        case ast.Call(func=callee, args=arguments, keywords=keywords):
            name = truncate_text(ast.unparse(callee), 40)
            if name not in _CALLABLES:
                raise InputError(
                    f"calls {name!r}, which is not allowed. {suggest_name(name, _CALLABLES)}"
                )
            parameters = _CALLABLES[name].parameters
            if len(arguments) != len(parameters) and not keywords:
                raise InputError(f"has {quoted}, but it takes {name}({', '.join(parameters)}).")
