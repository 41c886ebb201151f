import asyncio
import subprocess
import sys

import numpy as np
import pytest

import featlab

SHORT_RUN = {"trials": 2, "epochs": 5, "arms": ["STD", "STD+OUT"]}


def test_run_inside_event_loop(cli, small_run):
    async def run_cell():
        return featlab.run("fig4", trials=np.int64(3), epochs=40, rho=0.5)

    frame = asyncio.run(run_cell()).to_frame()
    rows = cli(*small_run, "--format=json").data["results"]
    assert frame["mean"].tolist() == [row["mean"] for row in rows]
    with pytest.raises(featlab.InputError, match="Did you mean 'trials'"):
        featlab.run("fig4", trails=3)


def test_frame_equals_file(frame):
    first, second = (
        featlab.compare(table, target="y", train_only="b", **SHORT_RUN).to_dict()["results"]
        for table in (frame, "table.csv")
    )
    assert first == second
    assert [row["arm"] for row in first] == SHORT_RUN["arms"]
    assert featlab.inspect(frame).to_frame().equals(featlab.inspect("table.csv").to_frame())
    with pytest.raises(featlab.InputError, match="Expected a path, a data frame"):
        featlab.compare(3, target="y")


def test_data_warning_points_at_caller(frame):
    with pytest.warns(featlab.DataWarning, match="'b'") as caught:
        featlab.compare(frame.assign(b=1), target="y", **SHORT_RUN)
    assert caught[0].filename == __file__


def test_fit_takes_roles(frame):
    model = featlab.fit(frame, "y", roles={"a": "input", "b": "drop", "ward": "drop"})
    assert np.corrcoef(model.predict(frame[["a"]]), frame.y)[0, 1] > 0.8


def test_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, featlab\n"
        "print('once')\n"
        "result = featlab.run('fig4', trials=2, epochs=40, rho=0.5)\n"
        "print(result.is_complete, 'jax' in sys.modules)\n"
    )
    process = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, "once\nTrue False\n", "")
