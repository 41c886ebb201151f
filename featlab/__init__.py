"""Should this feature be an input, an extra output, both, or dropped?"""

lazy from importlib.metadata import version as _get_version

lazy from featlab._base.errors import InputError, RunError
lazy from featlab._base.report import Report
lazy from featlab._base.warnings import DataWarning
lazy from featlab.api.advice import advise
lazy from featlab.api.experiments import compare, run
lazy from featlab.api.models import fit
lazy from featlab.api.reproduction import reproduce
lazy from featlab.api.tables import inspect
lazy from featlab.ensemble.evaluation import Evaluation
lazy from featlab.ensemble.explanation import Explanation
lazy from featlab.ensemble.model import Model
lazy from featlab.ensemble.serialization import load_model
lazy from featlab.estimators import FeatlabClassifier, FeatlabRegressor
lazy from featlab.experiments.result import ExperimentResult
lazy from featlab.paper.scorecard import Scorecard
lazy from featlab.role_search.advice import Advice

__all__ = [
    "Advice",
    "DataWarning",
    "Evaluation",
    "ExperimentResult",
    "Explanation",
    "FeatlabClassifier",
    "FeatlabRegressor",
    "InputError",
    "Model",
    "Report",
    "RunError",
    "Scorecard",
    "advise",
    "compare",
    "fit",
    "inspect",
    "load_model",
    "reproduce",
    "run",
]


def __getattr__(name: str) -> str:
    if name == "__version__":
        return _get_version("featlab")
    raise AttributeError(f"module 'featlab' has no attribute {name!r}")
