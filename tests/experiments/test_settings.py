from pathlib import Path

import pytest

from featlab.cli import main
from featlab.experiments.assignments import parse_settings
from featlab.experiments.catalogue import list_presets
from featlab.experiments.config import ExperimentConfig
from featlab.experiments.presets import build_config, get_table_spec, load_preset
from featlab.experiments.settings import SETTINGS

_FORTY = str([*range(1, 41)]).replace(" ", "")


@pytest.fixture
def get_error_message(capsys, monkeypatch):
    """The message of a `featlab run` that must be refused before any worker starts."""
    monkeypatch.delattr("featlab.execution.executors.ProcessExecutor")

    def run(*arguments):
        code, (out, err) = main(["run", *map(str, arguments)]), capsys.readouterr()
        assert (code, out, err.count("\n")) == (2, "", 1), err
        assert len(err) < 400
        return err

    return run


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("trails=3", "Did you mean 'trials'?"),
        ("trials", "KEY=VALUE"),
        ("trials=0", "trials must be a whole number, at least 1 and at most 100,000, not 0"),
        ("trials=2.5", "trials must be a whole number"),
        ("trials=true", "not true"),
        ("trials=" + "9" * 5000, "trials must be"),
        ("seed=-1", "seed must be a whole number, at least 0"),
        ("rho=2", "rho must be a number, at least -1 and at most 1"),
        ("rho=nan", "rho must be a number"),
        ("rho=[0,2]", "rho must be a number"),
        ("rho=[]", "rho: a sweep takes 1 to 200 values"),
        ("rho=" + "[" * 5000, "rho must be a number"),
        ("rho=[0,1] hidden=[2,4] seed=[1,2]", "At most two settings can be swept"),
        (f"hidden={_FORTY} seed={_FORTY}", "at most 1,000 points, and hidden x seed has 40 x 40"),
        ("optimiser=[adam,sgd]", "optimiser must be one of momentum, adam, cg, not 'sgd'"),
        ("task=[gray,f1-f2]", "task must be one of"),
        ("train_rows=0", "train_rows must be at least 2"),
        ("arm_settings=3", "arm_settings must be a table of training settings for each arm"),
        ("arm_settings.STF.hidden=3", "arms has no 'STF'. Did you mean 'STD'?"),
        ("arm_settings.STD=3", "STD must be a table"),
        ("arm_settings.STD.trials=3", "'trials' is not a training setting"),
        ("arm_settings.STD.hidden=[2,4]", "in STD, hidden must be a whole number"),
        ("arm_settings.STD.hidden=4096 train_rows=100000", "GB of memory"),
        ("noise=1", "noise has no effect on the task gray"),
        ("optimiser=sgd", "optimiser must be one of momentum, adam, cg"),
        ("optimiser=cg momentum=[0,0.5]", "momentum has no effect here"),
        ("arms=[STD,OUT]", "no arm 'OUT'. It takes a list from STD, STD+IN"),
        ("arms=[]", "arms must name 1 to 26"),
        ("arms=3", "arms must be a list"),
        ("arms.mine.absent=input", "mine names no feature 'absent'"),
        ("arms.mine.absent=target", "roles (input, output, both, drop, shuffled)"),
        ("task=table", "[table] section"),
        ("table=3", "table must be a section"),
        ("table.path=t.csv", "name the target"),
        ("table.target=y table.tagret=y", "Did you mean 'target'?"),
        ("epochs=1000000 check_every=1", "epochs / check_every must be at most"),
        ("hidden=4096 train_rows=100000", "GB of memory, and the limit is 4 GB. Lower hidden"),
        ("trials=9000 epochs=40000 check_every=1", "limit is 8 GB. Lower trials"),
        ("trials=100000 epochs=5", "trials x arms x points must be at most"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_setting_is_refused(settings, message, get_error_message):
    assert message in get_error_message("fig4", *(f"--set={each}" for each in settings.split()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no settings"),
        (b"trials = ", "is not TOML"),
        (b"\xff\x00\xfe", "is not TOML in UTF-8"),
        (b"format = 4", "format must be 1 or 2 or 3, not 4"),
        (b"title = 3", "title must be text"),
        (b"view = 'pie'", "view must be one of curves"),
        (b"paper = 3", "paper must be a section"),
        (b"trials = 1\n[ours]\ntrials = 2", "sets trials twice"),
        (b"[ours]\nhiden = 3", "Did you mean 'hidden'?"),
        (b"hidden = 1000000000", "hidden must be a whole number, at least 1 and at most 4,096"),
        (b"[table]\npath = 3\ntarget = 'y'", "table.path must be a valid string"),
    ],
)
def test_invalid_file_is_refused(content, message, get_error_message, tmp_path):
    (tmp_path / "bad.toml").write_bytes(content)
    assert message in get_error_message(tmp_path / "bad.toml")


def test_huge_range_is_refused_unexpanded():
    with pytest.raises(ValueError, match="a sweep takes 1 to 200"):
        ExperimentConfig().with_settings({"seed": range(10**15)})


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        (["trials = 3", "trials=4"], {"trials": 4}),
        (["rho=.5", "optimiser=adam"], {"rho": 0.5, "optimiser": "adam"}),
        (["rho=[0, .5]", "arms=[STD, STD+IN]"], {"rho": [0, 0.5], "arms": ["STD", "STD+IN"]}),
        (["arms.A.x=input", 'arms.A.y="drop"'], {"arms": {"A": {"x": "input", "y": "drop"}}}),
    ],
)
def test_set_takes_toml_and_bare_words(pairs, expected):
    assert parse_settings(pairs) == expected


GRID = {"rho": [1, 0, 1], "optimiser": ["cg", "adam"]}
RHO, OPTIMISER = ("rho", (0, 1)), ("optimiser", ("cg", "adam"))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"hidden": 8}, [RHO, OPTIMISER]),
        ({"rho": [0.5, 0.25]}, [("rho", (0.25, 0.5)), OPTIMISER]),
        ({"rho": 0.25}, [OPTIMISER]),
        ({"hidden": [8, 4]}, [("hidden", (4, 8))]),
        ({"anneal": [True, False], "rho": [0, 1]}, [RHO, ("anneal", (True, False))]),
        ({"task": "f1-f2"}, [OPTIMISER]),
    ],
)
def test_lists_and_values_change_sweeps(changes, expected):
    assert list(ExperimentConfig().with_settings(GRID).with_settings(changes).sweeps) == expected


def test_arm_settings_merge_and_clear():
    config = ExperimentConfig().with_settings({"arm_settings": {"STD": {"hidden": 3}}})
    merged = config.with_settings({"arm_settings": {"STD": {"layers": 2}}})
    assert merged.arm_settings == {"STD": {"hidden": 3, "layers": 2}}
    assert [merged.get_arm_settings(arm).hidden for arm in ("STD", "STD+IN")] == [3, 16]
    assert merged.with_settings({"arm_settings": {"STD": {}}}).arm_settings == {}
    assert merged.with_settings({"arms": ["STD+IN"]}).arm_settings == {}


def test_formula_parameter_is_set_and_swept_by_name():
    formula = {"target": "sin(k * A)", "parameters": {"k": [2, 1]}}
    config, _ = build_config(load_preset("formula"), {"formula": formula, "train_rows": [20, 50]})
    assert [sweep.key for sweep in config.sweeps] == ["k", "train_rows"]
    assert config.at_point(frozendict(k=1.0)).formula.parameters == {"k": 1}
    assert config.with_settings({"k": 3}).get_value("k") == 3
    with pytest.raises(ValueError, match="parameter k must be a finite number"):
        config.with_settings({"k": [1, "x"]})


@pytest.mark.parametrize("name", list_presets())
def test_preset_settings_round_trip(name):
    config, _ = build_config(load_preset(name))
    assert ExperimentConfig().with_settings(config.to_settings()) == config


def test_table_path_is_relative_to_file(tmp_path):
    (tmp_path / "mine.toml").write_text("[table]\npath = 't.csv'\ntarget = 'y'")
    assert get_table_spec(load_preset(tmp_path / "mine.toml")).path == str(tmp_path / "t.csv")


def test_docs_list_every_setting():
    page = (Path(__file__).parents[2] / "docs" / "experiments.md").read_text(encoding="utf-8")
    assert [key for key in SETTINGS if f"`{key}`" not in page] == []
