import shutil
from pathlib import Path

import pytest

import featlab
from featlab._base.source_hash import compute_source_hash

SCORING_LAYERS = ["tables", "roles.py", "datasets", "training", "engine", "experiments/arms"]
compute_uncached_hash = compute_source_hash.__wrapped__


@pytest.fixture
def package_copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(featlab.__file__).parent, tmp_path / "featlab", ignore=ignore)


def list_source_files(layer):
    return [layer] if layer.is_file() else sorted(layer.rglob("*.py"))


def test_hash_changes_with_each_scoring_file_and_no_front_end(package_copy):
    paths = [path for layer in SCORING_LAYERS for path in list_source_files(package_copy / layer)]
    hashes = [compute_source_hash()]
    for path in [*paths, package_copy / "cli" / "__init__.py"]:
        path.write_bytes(path.read_bytes() + b"\n")
        hashes.append(compute_uncached_hash(package_copy))
    assert len(set(hashes)) == 1 + len(paths)
    assert hashes[-1] == hashes[-2]


@pytest.mark.parametrize("layer", SCORING_LAYERS)
def test_empty_layer_is_an_error(package_copy, layer):
    for path in list_source_files(package_copy / layer):
        path.unlink()
    with pytest.raises(FileNotFoundError, match=layer):
        compute_uncached_hash(package_copy)
