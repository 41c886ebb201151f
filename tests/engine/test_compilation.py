import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import jax
import pytest

import featlab
from featlab._base import paths
from featlab.engine import cache_directory, compilation, lanes

PROGRAM = """
import numpy as np
from featlab.engine import compilation

traces = []

def apply_affine(slope, x):
    traces.append(x)
    return slope * x + 1

compilation.enable_disk_cache()
assert compilation.call_compiled("cpu", apply_affine, 2, np.float32(3)) == 7
assert compilation.call_compiled("cpu", apply_affine, 3, np.float32(3)) == 10
print("miss" if traces else "hit")
"""


def run_program(cache_path):
    environment = {**os.environ, "FEATLAB_CACHE": str(cache_path)}
    command = [sys.executable, "-c", PROGRAM]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def test_truncated_entry_is_rebuilt_then_loaded_without_lock(tmp_path):
    root = tmp_path / "cache"
    assert run_program(root) == "miss"
    (directory,) = root.iterdir()
    assert {stat.S_IMODE(path.stat().st_mode) for path in (root, directory)} == {0o700}
    for entry in directory.iterdir():
        entry.write_bytes(entry.read_bytes()[:20])
    assert run_program(root) == "miss"
    for lock in directory.glob("*.lock"):
        lock.unlink()
    assert run_program(root) == "hit"
    assert not list(directory.glob("*.lock"))


def test_step_compiles_after_its_initialiser_was_loaded(
    make_task, train_tasks, tmp_path, monkeypatch
):
    """As when one worker has compiled the initialiser, and another gets to the step first."""
    monkeypatch.setattr(compilation, "_cache_directory", tmp_path)
    scores = []
    for halt_rows in (8, 16):
        monkeypatch.setattr(compilation, "_executables", {})
        scores += [x.score for x in train_tasks(make_task(source={"halt_rows": halt_rows}))]
    assert len([path for path in tmp_path.iterdir() if not path.suffix]) == 3
    assert all(scores)


def test_world_writable_directory_is_not_used(tmp_path):
    tmp_path.chmod(0o777)
    assert run_program(tmp_path) == "miss"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["", "xla"])
def test_cache_can_be_disabled(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEATLAB_CACHE", "off")
    assert paths.get_cache_directory(name) is None
    assert list(tmp_path.iterdir()) == []


def test_pruning_covers_other_versions_and_spares_foreign_files(tmp_path, monkeypatch):
    def create_entry(directory_name, name, age_days):
        path = tmp_path / directory_name / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(100))
        for each in (path, path.parent):
            os.utime(each, (time.time() - age_days * 86400,) * 2)
        return path

    expired = create_entry("xla-0.1.0-" + "a" * 12, "0" * 64, 40)
    other_host = "xla-0.2.0-" + "b" * 12
    newest, recent, oldest = (create_entry(other_host, str(age) * 64, age) for age in (1, 2, 3))
    foreign = [create_entry(other_host, "notes.txt", 40), create_entry("xla-data", "4" * 64, 40)]
    monkeypatch.setenv("FEATLAB_CACHE", str(tmp_path))
    cache_directory.prepare_cache_directory()
    assert not expired.parent.exists()
    assert oldest.exists()

    monkeypatch.setattr(cache_directory, "MAX_CACHE_BYTES", 250)
    assert cache_directory.prepare_cache_directory().is_dir()
    assert set(tmp_path.glob("*/*")) == {newest, recent, *foreign}


def test_cache_key_covers_traced_files_and_no_other_layer(make_task, train_tasks, monkeypatch):
    package, called_files = Path(featlab.__file__).parent, set()

    def trace_and_call(device, function, static, *arguments):
        sys.setprofile(lambda frame, *_: called_files.add(frame.f_code.co_filename))
        try:
            jax.eval_shape(lambda *arrays: function(static, *arrays), *arguments)
        finally:
            sys.setprofile(None)
        return compilation.call_compiled(device, function, static, *arguments)

    monkeypatch.setattr(lanes, "call_compiled", trace_and_call)
    train_tasks(make_task(epochs=5))
    traced_files = {path for path in map(Path, called_files) if path.is_relative_to(package)}
    assert package / "training" / "forward.py" in traced_files <= set(compilation.TRACED_FILES)
    assert {path.parent.name for path in compilation.TRACED_FILES} == {"engine", "training"}
