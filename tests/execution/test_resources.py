import pytest

from featlab.execution import resources

GIGABYTE = 1 << 30
V2 = "0::/slurm/job/step\n"
V1 = "4:memory:/slurm/job/step\n3:cpu,cpuacct:/slurm/job/step\n"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (V2, {"slurm/job/step/memory.max": "max", "slurm/job/cpu.max": "max 100000"}, 64),
        (V2, {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": 2 * GIGABYTE}, 4),
        (V2, {"slurm/job/step/cpu.max": "800000 100000", "slurm/cpu.max": "250000 100000"}, 3),
        ("0::/\n", {"memory.max": 100}, 1),
        (V1, {"memory/slurm/job/memory.limit_in_bytes": 2 * GIGABYTE}, 4),
        (V1, {"cpu/slurm/cpu.cfs_quota_us": 200, "cpu/slurm/cpu.cfs_period_us": 100}, 2),
        (V1, {"cpu/slurm/cpu.cfs_quota_us": -1, "cpu/slurm/cpu.cfs_period_us": 100}, 64),
    ],
)
def test_worker_count_respects_nested_cgroups(membership, files, expected, tmp_path, monkeypatch):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    memory = resources.psutil.virtual_memory()._replace(available=256 * GIGABYTE)
    monkeypatch.setattr(resources.psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(resources.loky, "cpu_count", lambda: 64)
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    assert resources.get_default_worker_count() == expected
