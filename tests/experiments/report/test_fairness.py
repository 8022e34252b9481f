"""Means, marks and tests agree, and say what they rest on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from frequencyct.experiments import load
from frequencyct.experiments.planning.plugins import planned_metric
from frequencyct.experiments.report.tables import captions, scores
from frequencyct.experiments.report.tables.summary import ColumnSummary, Entry
from frequencyct.experiments.store.plan import About, Column, Condition, Row, Variant
from frequencyct.metrics import reference

PSNR, RMSE = planned_metric(reference.PSNR()), planned_metric(reference.RMSE())


def column(patients, kind="simulated", **rmse_by_method):
    entries = []
    for index, (name, rmse) in enumerate(rmse_by_method.items()):
        cells = pd.DataFrame({"patient": patients, "rmse": rmse, "status": "ok", "seed": 0})
        cells = cells.assign(psnr=20 * np.log10(2000 / cells.rmse), slice_index=cells.index)
        control = name in ("fbp", "nlm", "reproject")
        variant = Variant(name, "", "fast", "estimated", {}, {}, "", "nothing", control)
        entries.append(Entry(Row(index, ""), variant, cells, ["psnr", "rmse"]))
    return ColumnSummary(
        Column("ct", 0), About("ct", "ct"), Condition(0.1, {}, "", kind), entries, [], {}, 0
    )


def test_one_patient_with_many_slices_does_not_decide_the_bold_row():
    patients = [0] * 40 + [1, 2, 3, 4, 5, 6, 7]
    found = column(patients, a=[20.0] * 40 + [50, 51, 52, 53, 54, 55, 56], b=[25.0] * 40 + [30] * 7)
    a, b = found.entries
    assert a.cells.psnr.mean() > b.cells.psnr.mean() and found.best(PSNR) is found.best(RMSE) is b
    assert b.mean.rmse == pytest.approx((25 + 7 * 30) / 8)


def test_rmse_is_tested_by_its_ratio():
    best = np.array([15, 17, 19, 22, 92.0])
    fbp = best * [1.7, 1.8, 1.75, 1.9, 2.7]
    found = column(range(5), fbp=fbp, best=best)
    (test,) = found.against(found.best(RMSE), RMSE).values()
    assert stats.ttest_rel(fbp, best).pvalue > 0.05
    assert test.p == pytest.approx(stats.ttest_rel(np.log(fbp), np.log(best)).pvalue)
    assert test.ratio == pytest.approx(stats.gmean(fbp / best)) and test.ratio_low > 1
    assert "†" not in scores.marked(found, [RMSE])[found.entries[0]][0].text


@given(st.integers(0, 10**6))
def test_no_row_is_ever_better_than_the_bold_one_on_the_scale_of_the_test(seed):
    random = np.random.default_rng(seed)
    patients = np.concatenate([range(6), random.integers(0, 2, 20)])
    level = random.lognormal(3, 1, 6)[patients]
    found = column(patients, **{name: level * random.lognormal(0, 0.3, 26) for name in "abc"})
    assert all(test.difference <= 0 for test in found.against(found.best(PSNR), PSNR).values())
    assert all(test.ratio >= 1 for test in found.against(found.best(RMSE), RMSE).values())


def test_a_score_that_is_not_finite_is_neither_shown_nor_ranked():
    with np.errstate(divide="ignore"):
        found = column(range(5), a=[0, 9, 9, 9, 9], b=[8.0] * 5, c=[7.0] * 5)
    texts = [marks[0] for marks in scores.marked(found, [PSNR]).values()]
    assert [(cell.text[:5], cell.bold) for cell in texts] == [("-", 0), ("47.96", 0), ("49.12", 1)]


def test_a_loss_to_the_control_that_does_no_denoising_is_named():
    found = column([0], "pairs", frequencyct=[30.0], nlm=[20.0], reproject=[25.0], bm3d=[22.0])
    assert [note.partition("the control ")[2] for note in captions._winning_control(found)] == [
        "nlm has a higher PSNR than frequencyct, bm3d.",
        "reproject has a higher PSNR than frequencyct.",
    ]


def test_a_slice_with_nothing_in_the_window_is_left_out_and_counted(
    sweep, cli, data, write_dicom, body
):
    lung = np.where(body > -500, -400, -1000)
    lung[40:43, 40:43] = 0  # Under a thousandth of the slice is soft tissue.
    write_dicom(data / "lung.dcm", lung, PatientID="lung")
    sweep("--debug", "simulation.photons=1e9")
    assert "3 slices of 3 patients" in Path("out/tables/table1.md").read_text()
    cli("report", "out", "protocol=soft-tissue")
    text, rows = Path("out/tables/table1.md").read_text(), load("out", "soft-tissue").rows
    assert (
        "2 slices of 2 patients" in text and "left out 1 slice with nothing in the window" in text
    )
    mean = rows.query("patient != 'lung' and method == 'fbp'").psnr.mean()
    assert pd.read_csv("out/tables/table1.csv").psnr[0] == pytest.approx(mean)
    assert not any(
        word in file.read_text()
        for file in Path("out/tables").glob("*.md")
        for word in ("inf", "nan")
    )


FEW = """
from frequencyct import Denoiser

class Few(Denoiser):
    name, fit_scope, trained_on = "few", "training-set", "noisy-scans"

    def fit(self, scans, rng):
        scans[0], scans[-1], scans[:1][0]
        return self

    def denoise(self, scan, rng):
        return scan.image
"""


def test_tables_say_how_many_training_slices_a_fit_saw(sweep, splits):
    Path("few.py").write_text(FEW)
    sweep("--plugin", "few.py", "method=few", "--debug")
    assert (
        "6 slices of 2 train patients, of which few saw 2."
        in Path("out/tables/table1.md").read_text()
    )
    assert list(load("out").rows.fit_slices) == [2, 2]
