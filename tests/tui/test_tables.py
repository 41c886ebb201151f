import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from featlab.datasets.table_spec import TableSpec
from featlab.datasets.tabular import load_table, load_tabular_dataset
from featlab.ensemble.roles_file import read_roles_file
from featlab.ensemble.serialization import load_model
from featlab.tui.state.column_draft import ColumnDraft

SMALL = ("trials=3", "epochs=20", "hidden=8", "check_convergence=false")
WIDE = (140, 40)
TRAIN_ONLY = "later [b"
OPTIONS = {"target": "outcome", "missing": ["-999"]}


async def test_file_to_verdict(open_explorer, table_path):
    async with open_explorer(*SMALL, source=table_path, size=WIDE, wait=False) as explorer:
        await explorer.wait_for_text("Which column do you want to predict?")
        await explorer.pilot.press("end", "enter")
        await explorer.wait_for_text("known when predicting?")
        assert "-999" in explorer.read_screen()
        await explorer.pilot.press("down", "down", "m")
        await explorer.submit_text("-999")
        await explorer.wait_until(lambda: explorer.app.screen.draft.initial_spec.missing)
        await explorer.pilot.press("end", "up", "l", "home")
        columns = explorer.app.screen.query_one("ColumnList")
        await explorer.pilot.click(columns, offset=explorer.locate_text(columns, "v rows"))
        await explorer.wait_for_text("target: outcome · 2 input · 1 excluded · 1 train-only")
        assert "1007" in explorer.read_screen()
        await explorer.press("enter")

        spec = explorer.state.config.table
        assert (spec.train_only, spec.missing) == ((TRAIN_ONLY,), ("rate [/s]=-999",))
        for word in (
            "STD+OUT",
            "STD+SHUFFLED",
            "linear model",
            "best use",
            "not deployable",
            "AUC",
        ):
            assert word in explorer.read_panel("results")
        assert "Validation: random folds" in explorer.read_panel("about")
        assert "M model" in explorer.read_bar("Footer")
        assert "rate [/s]" in explorer.read_panel("roles")
        await explorer.press("8", "v", "end")
        assert re.search(r"120 +1119 ", explorer.read_panel("data"))
        for key in "27KI":
            await explorer.press(key)
            assert "\x1b" not in explorer.read_screen()
        correlation = explorer.state.inspector.get_history(
            "STD+OUT"
        ).best_frame.extra_output_correlations[TRAIN_ONLY]
        assert re.search(rf"later \[b .*{correlation:.2f}", explorer.read_panel("inside"))

        await explorer.press("2", "i")
        assert "known only in training" in explorer.notifications
        await explorer.pilot.press("w")
        await explorer.wait_for_text("Warnings")
        for warning in explorer.state.experiment.dataset.warnings:
            assert str(warning)[:40] in explorer.read_screen()


async def test_editing_only_arm_adds_one(open_explorer, table_path):
    async with open_explorer(*SMALL, source=table_path, **OPTIONS) as explorer:
        assert "Validation: random folds" in explorer.read_bar("GuideBar")
        await explorer.press("2", "down", "o", "3")
        assert explorer.result.arms == ["STD", "custom"]
        for row in explorer.result.references:
            assert row.arm in explorer.read_panel("results")
        assert explorer.state.experiment.roles["STD"]["rate [/s]"] == "input"
        assert explorer.state.experiment.roles["custom"]["rate [/s]"] == "output"


async def test_workbook_and_path_completion(open_explorer, tmp_path, no_training):
    no_training()
    book = openpyxl.Workbook()
    book.active.append(["a cover sheet"])
    sheet = book.create_sheet("data")
    sheet.append(["id", "site", "x", "y"])
    for row, (x, y) in enumerate(np.random.default_rng(0).normal(size=(60, 2))):
        sheet.append([row + 1, row % 6, x, y])
    book.save(tmp_path / "book.xlsx")
    async with open_explorer() as explorer:
        await explorer.pilot.press("O")
        await explorer.submit_text("nothing.csv")
        await explorer.wait_for_text("There is no file")
        await explorer.pilot.press("end", "ctrl+u", "b", "tab", "enter")
        await explorer.wait_for_text("Which sheet?")
        await explorer.pilot.press("down", "enter")
        await explorer.wait_for_text("want to predict?")
        await explorer.pilot.press("end", "enter")
        await explorer.wait_for_text("known when predicting?")
        await explorer.pilot.press("i", "K", "down", "enter")
        await explorer.wait_for_text("category")
        await explorer.pilot.press("enter")
        await explorer.wait_for_text("y in book.xlsx")
        assert "id" in explorer.state.experiment.dataset.input_names
        assert explorer.state.config.table.kinds == {"site": "category"}

        await explorer.pilot.press("T")
        await explorer.wait_for_text("known when predicting?")
        await explorer.pilot.press(*"ddd", "enter")
        await explorer.wait_for_text("No column is left")
        await explorer.pilot.press("home", "down", "g", "t", "enter")
        await explorer.wait_for_text("x in book.xlsx")
        assert explorer.state.experiment.dataset.input_names == ("y",)
        assert "grouped by 'site'" in explorer.read_bar("GuideBar")


async def test_unreadable_file_asks_for_option(open_explorer, tmp_path, no_training):
    no_training()
    rows = "".join(f"0{day}/02/2024,{day}\n" for day in range(1, 9))
    (tmp_path / "days.csv").write_text(f"day,y\n{rows}")
    async with open_explorer() as explorer:
        await explorer.pilot.press("O")
        await explorer.submit_text("days.csv")
        await explorer.wait_for_text("How to read the file")
        await explorer.submit_text("dates")
        await explorer.wait_for_text("day-first")
        await explorer.pilot.press("enter")
        await explorer.wait_for_text("2024-02-01 to 2024-02-08")


@pytest.mark.parametrize(("index", "key"), list(enumerate(["train_only", "drop", "allow_leakage"])))
async def test_leakage_stops_run_and_offers_remedies(open_explorer, table_path, store, index, key):
    frame = pd.read_csv(table_path)
    frame.assign(copy=frame["outcome"]).to_csv(table_path, index=False)
    async with open_explorer(*SMALL, source=table_path, **OPTIONS) as explorer:
        await explorer.wait_for_text("Target leakage")
        await explorer.pilot.press("escape", "r")
        await explorer.wait_for_text("Nothing was trained")
        assert not store.list_runs()
        await explorer.pilot.press(*["down"] * index, "enter")
        await explorer.wait_for_text("done ·")
        assert getattr(explorer.state.config.table, key) == ("copy",)
        assert explorer.result.trial_count == 3


async def test_ambiguous_validation_is_asked(open_explorer, tmp_path, no_training):
    no_training()
    rng = np.random.default_rng(0)
    patients, months = np.divmod(np.arange(30 * 12), 12)
    y = rng.normal(size=30)[patients] + months / 3 + 0.3 * rng.normal(size=len(months))
    dates = np.datetime64("2024-01") + months.astype("timedelta64[M]")
    columns = {"patient_id": patients, "month": dates, "x": rng.normal(size=len(y)), "y": y}
    pd.DataFrame(columns).to_csv(tmp_path / "visits.csv", index=False)
    async with open_explorer(source="visits.csv", target="y", wait=False) as explorer:
        await explorer.wait_for_text("Which rows will you predict?")
        await explorer.press("down", "enter")
        scheme = explorer.state.experiment.dataset.validation
        assert not scheme.is_inferred
        assert scheme.flags in explorer.state.format_exit_summary()


async def test_model_choice_is_best_first_without_controls(open_explorer, table_path):
    async with open_explorer(*SMALL, source=table_path, extra=[TRAIN_ONLY], **OPTIONS) as explorer:
        result = explorer.result
        explorer.state.selection.select_arm("STD+SHUFFLED")
        await explorer.pilot.press("M")
        await explorer.wait_for_text("Fit which arm?")
        offered = re.findall(r"(STD\S*) +cross-entropy", explorer.read_screen())
        expected = sorted(set(result.arms) - {"STD+SHUFFLED"}, key=lambda x: result.get_row(x).mean)
        assert offered == expected


async def test_advice_to_roles_file_arm_and_model(open_explorer, table_path, single_candidate):
    options = {"train_only": [TRAIN_ONLY], **OPTIONS}
    async with open_explorer(*SMALL, source=table_path, **options) as explorer:
        reasons, panel = set(), explorer.get_panel("advice")
        explorer.state.bus.subscribe(lambda _: reasons.update(x.reason for x in panel.columns))
        await explorer.press("A")
        assert "not tested yet" in reasons
        assert not any("stopped" in reason for reason in reasons)
        state = explorer.state
        advice, arm = state.results.advice, state.selection.arm
        assert advice.roles["dose [mg]"] == "input"
        assert state.experiment.roles[arm].items() <= advice.roles.items()
        lines = explorer.read_body("advice")
        assert lines[1].startswith(TRAIN_ONLY)
        assert advice.columns[1].cells["effect"] in lines[2]
        assert advice.summary[:40] in explorer.read_panel("advice")
        for row in advice.value_cells[1:]:
            assert re.search(" +".join(map(re.escape, row.values())), explorer.read_panel("advice"))
        assert "advised" not in explorer.notifications  # A toast would cover the conclusion.

        await explorer.pilot.press("s")
        await explorer.submit_text("roles.toml")
        await explorer.wait_for_text("Wrote roles.toml")
        assert read_roles_file("roles.toml") == advice.roles

        await explorer.pilot.press("M")
        await explorer.wait_for_text("Fit which arm?")
        offered = re.findall(r"(\S+) +cross-entropy", explorer.read_screen())
        await explorer.pilot.press(*["down"] * offered.index(arm), "enter")
        await explorer.submit_text("ward.model")
        await explorer.wait_for_text("featlab predict")
        assert (
            load_model(Path("ward.model")).manifest.roles.items()
            >= state.experiment.roles[arm].items()
        )


@pytest.mark.parametrize(
    "options",
    [{}, {"input": ("dose [mg]",)}, {"input": ("id",), "extra": ("rate [/s]",)}, {"time": "id"}],
)
def test_draft_changes_only_edited_column(table_path, options):
    spec = TableSpec(path=table_path, target="outcome", **options)
    table = load_table(table_path, spec.read_options)
    draft = ColumnDraft.from_spec(spec, table)
    draft.set_usage(TRAIN_ONLY, "train-only")
    before, after = (
        {feature.name: feature for feature in load_tabular_dataset(each, table).features}
        for each in (spec, draft.to_spec())
    )
    assert after.pop(TRAIN_ONLY).is_extra
    assert after == {name: feature for name, feature in before.items() if name != TRAIN_ONLY}
    assert draft.to_spec().time == spec.time
