"""A store that any release wrote must open. Add a folder to stores/ for each new format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from frequencyct.experiments import load
from frequencyct.experiments.store import store

STORES = Path(__file__).parent


def test_a_store_with_phase_contrast_opens_whole(cli):
    assert store.FORMAT == 6, "a new format needs a store and a test of its own"
    shutil.copytree(STORES / "format5", "old")
    metrics, table = pd.read_csv("old/metrics.csv"), pd.read_csv("old/lung.csv")
    cli("report", "old")
    for name, expected in (("metrics", metrics), ("tables/lung", table)):
        found = pd.read_csv(f"old/{name}.csv")[expected.columns]
        pd.testing.assert_frame_equal(found, expected, rtol=0.02)
    results = load("old")
    assert results.scan(0).image.numpy() == pytest.approx(results.image(0), abs=0.5)
    assert results.scan(0).stack.intensities.shape == (32, 52, 32) and table.last_doubling[1]


def test_a_sweep_adds_to_an_older_store(sweep):
    shutil.copytree(STORES / "format5", "out")
    old = {file: file.read_bytes() for file in Path("out/store/cells").glob("*/*")}
    sweep()
    assert old and all(file.read_bytes() == content for file, content in old.items())
    assert Path("out/store/format.json").read_text() == f'{{"format": {store.FORMAT}}}'


def test_a_later_format_is_refused_untouched(sweep, cli):
    sweep()
    Path("out/store/format.json").write_text('{"format": 99}')
    assert "Upgrade frequencyct" in cli("status", "out", code=2)
    assert "Upgrade frequencyct" in sweep(code=2)
    assert "99" in Path("out/store/format.json").read_text()
