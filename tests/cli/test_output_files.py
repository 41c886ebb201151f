"""An output never replaces an input or a special file, and a bad path fails before training."""

import errno
import os
import stat
import tempfile
from pathlib import Path

import pytest

FIT = ["fit", "table.csv", "--target=y"]
ADVISE = ["advise", "table.csv", "--target=y"]


@pytest.mark.parametrize("command", [FIT, ADVISE], ids=["fit", "advise"])
@pytest.mark.parametrize("output", ["table.csv", "./table.csv", "symlink", "hardlink"])
def test_force_does_not_overwrite_table(command, output, cli, frame, executor_starts):
    Path("symlink").symlink_to("table.csv")
    Path("hardlink").hardlink_to("table.csv")
    content = Path("table.csv").read_bytes()
    code, _, err = cli(*command, "-o", output, "--force")
    assert (code, executor_starts, Path("table.csv").read_bytes()) == (2, [], content)
    assert "is an input of this command" in err


def test_force_does_not_overwrite_roles_file(cli, frame):
    Path("roles.toml").write_text('[roles]\na = "input"\n')
    assert cli(*FIT, "--roles=roles.toml", "-o", "roles.toml", "--force").code == 2
    assert "[roles]" in Path("roles.toml").read_text()


def test_export_does_not_overwrite_inputs(cli, frame, store):
    Path("mine.toml").write_text(
        'trials = 2\nepochs = 5\n[table]\npath = "table.csv"\ntarget = "y"'
    )
    assert cli("run", "mine.toml").code == 0
    for path in (Path("table.csv"), Path("mine.toml"), store.path):
        content = path.read_bytes()
        code, _, err = cli("runs", "export", 1, "-o", path, "--format=csv", "--force")
        assert (code, path.read_bytes()) == (2, content)
        assert "is an input of this command" in err


def test_pipe_is_not_replaced(cli, frame):
    os.mkfifo("pipe")
    assert cli(*FIT, "-o", "pipe", "--force").code == 2
    assert stat.S_ISFIFO(Path("pipe").stat().st_mode)


def test_unwritable_directory_fails_before_training(cli, frame, executor_starts, monkeypatch):
    def raise_read_only(**_):  # Permission bits would not stop root.
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", raise_read_only)
    code, _, err = cli(*FIT, "-o", "model")
    assert (code, executor_starts) == (2, [])
    assert "Read-only file system" in err
