"""A store keeps every study that was run in it, and nothing that a user wrote is replaced."""

import re
import shutil
from pathlib import Path

import pandas as pd

from frequencyct.experiments import load


def texts(folder):
    return {file.name: file.read_text() for file in Path(folder).iterdir()}


def test_an_earlier_study_is_reported_again_without_its_data(
    sweep, run, cli, data, write_dicom, body
):
    sweep("--debug")
    first, scores = texts("out/tables"), Path("out/metrics.csv").read_text()
    write_dicom(Path("other/a.dcm"), body[::2, ::2], PatientID="a")
    assert "Other studies in this store: 1" in run("--data", "other", "method=tv", "--debug")
    shutil.rmtree(data), shutil.rmtree("other")
    latest = Path("out/metrics.csv").read_text()

    earlier, _ = re.findall(r"^  (\w{8})  ", cli("status", "out"), re.MULTILINE)
    cli("report", "out", "--study", earlier)
    assert texts(f"out/studies/{earlier}/tables") == first
    assert Path(f"out/studies/{earlier}/metrics.csv").read_text() == scores != latest
    assert Path("out/metrics.csv").read_text() == latest
    assert list(load("out", study=earlier).rows.method) == ["fbp", "lowpass"] * 2
    assert "unknown study" in cli("report", "out", "--study", "../x", code=2)


def test_an_interrupted_study_takes_nothing_from_the_one_before(sweep, cli, plugin):
    sweep("--debug")
    sweep(*plugin("raise KeyboardInterrupt"), "method=mine", "--debug", code=130)
    first, second = load("out").store.studies.all()
    assert "2 missing" in cli("status", "out") and "methods mine" in second.summary
    assert "4 done" in cli("report", "out", "--study", first.name)


def test_running_a_study_again_adds_none(sweep):
    sweep("--debug"), sweep("--debug")
    assert len(load("out").store.studies.all()) == 1


def test_the_tables_of_an_earlier_sweep_stay(sweep):
    Path("e.yaml").write_text("tables: {1: {}, 2: {layout: datasets}, 3: {layout: ablation}}")
    sweep("--experiment", "e.yaml", "table=1,2", "--debug")
    before = texts("out/tables")
    assert "table1, table2 in tables/: from the earlier study" in sweep(
        "--experiment", "e.yaml", "table=3", "--debug"
    )
    after = texts("out/tables")
    assert "table3.tex" in after and all(after[n] == before[n] for n in before if "table" in n)


def test_what_the_user_wrote_or_edited_stays(sweep, cli):
    sweep("--debug")
    edited = Path("out/tables/table1.tex").read_text() + "% my own note"
    mine = {"tables/table1.tex": edited, "figures/comparison.png": "mine", "tables/x.md": "mine"}
    for name, text in mine.items():
        Path("out", name).parent.mkdir(exist_ok=True)
        Path("out", name).write_text(text)
    assert "The new one is table1.new.tex" in cli("report", "out", "figures=true")
    assert Path("out/figures/comparison.new.png").read_bytes().startswith(b"\x89PNG")
    Path("out/tables/table1.new.tex").write_text("edited too")
    cli("report", "out", "protocol=soft-tissue")
    assert {name: Path("out", name).read_text() for name in mine} == mine
    assert Path("out/tables/table1.new.tex").read_text() == "edited too"
    assert "soft-tissue" in Path("out/tables/table1.new2.tex").read_text()
    assert [file.name for file in Path("out/figures").iterdir()] == ["comparison.png"]


def test_tune_keeps_a_hand_written_settings_file(cli, splits):
    Path("out").mkdir()
    Path("out/settings.yaml").write_text("methods: {tv: {}}")
    small = "simulation.views=48", "simulation.bins=60", "simulation.projector=native", "dose=0.1"
    arguments = "--data", splits, "--out", "out", "--trials", "2", "method=lowpass", "--debug"
    assert "Wrote out/settings.new.yaml" in cli("tune", *arguments, *small)
    assert Path("out/settings.yaml").read_text() == "methods: {tv: {}}"
    assert len(pd.read_csv("out/trials.csv")) == 2 and len(load("out").store.studies.all()) == 1
