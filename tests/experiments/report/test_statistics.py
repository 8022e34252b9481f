from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from frequencyct.experiments import load
from frequencyct.experiments.report.tables import inference

# Student's sleep data (Biometrika 6, 1908): t = 4.0621 and p = 0.002833 for the first two.
SLEEP = pd.DataFrame(
    {
        0: [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0],
        1: [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
        2: [1.0, -1.0, 0.1, -1.4, 0.3, 3.3, 4.1, 1.5, -0.2, 2.6],
        3: [0.5, -1.2, -0.4, -1.0, 0.1, 3.1, 3.9, 0.6, 0.3, 1.9],
    }
)


def holm(p):
    return multipletests(p, method="holm")[1]


def test_a_worked_example_agrees_with_the_textbook_and_scipy():
    tests = inference.paired(SLEEP, 0)
    assert tests[1][:4] == pytest.approx((1.58, 0.7001, 2.4599, 0.002833), rel=2e-4)
    p = [stats.ttest_rel(SLEEP[k], SLEEP[0]).pvalue for k in (1, 2, 3)]
    assert [one.p for one in tests.values()] == pytest.approx(p)
    assert [one.p_holm for one in tests.values()] == pytest.approx([3 * p[0], 2 * p[1], p[2]])
    assert inference.interval(SLEEP[0]) == pytest.approx(
        stats.t.interval(0.95, 9, 0.75, stats.sem(SLEEP[0]))
    )


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(5, 30), st.integers(2, 8))
def test_an_interval_leaves_out_zero_just_when_the_test_rejects(seed, patients, methods):
    scores = pd.DataFrame(
        np.random.default_rng(seed).normal(np.arange(methods) / 3, 1, (patients, methods))
    )
    tests = list(inference.paired(scores, 0).values())
    assert all((one.low > 0 or one.high < 0) == (one.p < 0.05) for one in tests)
    assert [one.p_holm for one in tests] == pytest.approx(holm([one.p for one in tests]))


def test_equal_scores_are_not_distinguishable_and_a_constant_gap_is():
    tests = inference.paired(pd.DataFrame({0: range(5), 1: range(5), 2: range(1, 6)}), 0)
    assert (tests[1].p_holm, tests[2].p_holm) == (1, 0)


@pytest.fixture
def cohort(run, write_dicom, anatomy, plugin):
    """Six patients with 1 to 3 slices. `mine` differs from fbp only by noise of no consequence."""
    for k in range(6):
        for z in range(k % 3 + 1):
            write_dicom(Path(f"ct/{k}-{z}.dcm"), anatomy(str(k), z), z=z, PatientID=f"00{k}")
    mine = plugin("return scan.image + self.shift + 0.01 * torch.randn((), generator=rng)")
    arguments = "method=fbp,mine", "methods.mine.shift=0,60", "dose=0.1", "simulation.photons=1e4"
    return lambda *more, code=0: run("--data", "ct", *mine, *arguments, *more, code=code)


def test_a_sweeps_statistics_are_by_patient(cohort):
    cohort("seed=0,1,2", "against=fbp")
    rows = load("out").rows
    table = pd.read_csv("out/tables/statistics.csv").set_index(["metric", "title"])
    for metric, factor in (("psnr", 1), ("ssim", 100), ("rmse", 1)):
        by_patient = rows.pivot_table(metric, "patient", "variant") * factor
        test, own = stats.ttest_rel(by_patient["shift=60"], by_patient[""]), by_patient["shift=60"]
        seeds = rows.query("variant == 'shift=60'").pivot_table(metric, "patient", "seed") * factor
        tested = np.log(by_patient) if metric == "rmse" else by_patient
        p, other = (stats.ttest_rel(tested[v], tested[""]).pvalue for v in ("shift=60", "shift=0"))
        expected = {
            "mean": own.mean(),
            "low": own.mean() - stats.t.ppf(0.975, 5) * stats.sem(own),
            "patient_sd": np.std(own, ddof=1),
            "seed_sd": np.std(seeds.mean(), ddof=1),
            "difference_high": test.confidence_interval().high,
            "p": p,
            "p_holm": holm([p, other])[0],
        }
        found = table.loc[metric, "mine shift=60"]
        assert found[list(expected)].to_dict() == pytest.approx(expected) and found.against == "fbp"
    marks = pd.read_csv("out/tables/table1.csv", keep_default_na=False).psnr_mark
    assert sorted(marks[:2]) == ["best", "tied"] and marks[2] == ""
    assert "† |" in Path("out/tables/table1.md").read_text()


def test_many_slices_of_four_patients_are_too_few(cohort):
    cohort("dataset.patients=[001,002,004,005]", "seed=0,1")
    table = pd.read_csv("out/tables/statistics.csv")
    assert table.p.isna().all() and table.low.isna().all() and table.seed_sd.notna().all()
    text = Path("out/tables/table1.md").read_text()
    assert "ct has 4 patients: too few to test" in text and "†" not in text


def test_the_row_to_test_against_must_be_one(cohort, cli):
    assert "mine shift=0; mine shift=60" in cohort("against=mine", code=2)
    assert "Did you mean fbp?" in cohort("against=fpb", code=2)
    assert not Path("out").exists()
    cohort()
    cli("report", "out", "against=mine shift=60")
    assert set(pd.read_csv("out/tables/statistics.csv").against) == {"mine shift=60"}
