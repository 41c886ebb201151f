"""Detects target leakage: inputs that determine the target in all or nearly all rows."""

from featlab.datasets.leakage.detection import detect_leakage
from featlab.datasets.leakage.leak import Leak, LeakageError, LeakageReport

__all__ = ["Leak", "LeakageError", "LeakageReport", "detect_leakage"]
