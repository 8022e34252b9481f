"""A store that any release wrote must open. Add a folder to stores/ for each new format."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from frequencyct.experiments import load
from frequencyct.experiments.store import store

RELEASED = Path(__file__).parent / "format5"


def copied(name):
    """With the files' times in the order in which a sweep writes them."""
    shutil.copytree(RELEASED / name, "out", copy_function=shutil.copyfile)
    Path("out/store/written.json").touch()


@pytest.mark.parametrize("name", ["images", "measured", "lesions", "lung"])
def test_a_released_store_opens_whole(name, cli):
    assert store.FORMAT == 6, "once it is released, a format needs stores and a test of its own"
    copied(name)
    cli("report", "out")
    for file in (RELEASED / name / "metrics.csv", *(RELEASED / name / "tables").iterdir()):
        expected, found = pd.read_csv(file), pd.read_csv("out" / file.relative_to(RELEASED / name))
        tolerance = 0.02 if name == "lung" else 1e-3  # Its noise is retrieved again, by FFT.
        pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=tolerance)
    results = load("out")
    for row in results.rows.query("method == 'fbp'").itertuples():
        assert results.scan(row).image.numpy() == pytest.approx(results.image(row), abs=0.5)
    assert name != "images" or len(results.curves(1)["fit.loss"]) == 10


def test_a_sweep_adds_to_a_released_store_and_loses_nothing(sweep, cli):
    copied("images")
    Path("out/tables/table1.csv").write_text("edited")
    os.utime("out/tables/table1.csv", (2e9, 2e9))
    old = {file: file.read_bytes() for file in Path("out/store").glob("*/*/*")}
    sweep("--debug")
    assert old and all(file.read_bytes() == content for file, content in old.items())
    assert Path("out/store/format.json").read_text() == f'{{"format": {store.FORMAT}}}'
    assert Path("out/tables/table1.csv").read_text() == "edited"
    scores = (RELEASED / "images/metrics.csv").read_text()
    assert Path("out/studies/first/as-found/metrics.csv").read_text() == scores
    assert "7 done" in cli("report", "out", "--study", "first") and len(load("out").rows) == 4


def test_a_later_format_is_refused_untouched(sweep, cli):
    sweep()
    Path("out/store/format.json").write_text('{"format": 99}')
    assert "Upgrade frequencyct" in cli("status", "out", code=2)
    assert "Upgrade frequencyct" in sweep(code=2)
    assert "99" in Path("out/store/format.json").read_text()
