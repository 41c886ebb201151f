"""A hash of all code that can change a score. It is part of every stored trial's key."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_SCORING_LAYERS = ("tables", "roles.py", "datasets", "training", "engine", "experiments/arms")
_SCORING_LIBRARIES = ("jaxlib", "optax", "numpy")


@cache
def compute_source_hash(package_directory: Path = _PACKAGE_DIRECTORY) -> str:
    """Raises FileNotFoundError if a layer has no source file, as after a move."""
    digest = hashlib.sha256(" ".join(map(version, _SCORING_LIBRARIES)).encode())
    for layer in _SCORING_LAYERS:
        root = package_directory / layer
        paths = [root] if root.is_file() else sorted(root.rglob("*.py"))
        if not paths:
            raise FileNotFoundError(f"The layer {layer} has no source file in {package_directory}.")
        for path in paths:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
