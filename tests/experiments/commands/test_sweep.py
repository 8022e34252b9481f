import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from frequencyct import read_series, score
from frequencyct.experiments import load
from frequencyct.experiments.run.progress import Forecast
from frequencyct.experiments.store.plan import Cell
from frequencyct.simulate import simulate_scan

RANDOM = (
    "return scan.image + torch.rand(()) + np.random.rand() + random.random()"
    " + torch.rand((), generator=rng)"
)


def stamps(out="out"):
    files = [*Path(out).glob("store/cells/*/*"), *Path(out).glob("store/sinograms/*/*")]
    return {file.name: file.stat().st_mtime_ns for file in files}


def images(out):
    results = load(out)
    return {row.cell: results.image(row).tobytes() for row in results.rows.itertuples()}


def test_the_main_job_and_a_rerun_that_computes_nothing(sweep):
    arguments = "method=fbp,lowpass,zsn2n,frequencyct", "dose=0.25,0.1", "budget=smoke"
    assert "0:00:00 left" in sweep(*arguments)
    rows = pd.read_csv("out/metrics.csv", dtype={"patient": str})
    assert " ".join(rows.columns[:17]) == (
        "dataset patient slice dose method variant seed status psnr ssim rmse seconds budget "
        "photons geometry protocol device"
    )
    assert len(rows) == 16 and set(rows.status) == {"ok"}
    assert set(zip(rows.patient, rows.slice, strict=True)) == {("007", 2), ("1e5", 0)}
    assert len(list(Path("out/store/sinograms").glob("*/*"))) == 2
    assert "MEANINGLESS" in Path("out/tables/table1.tex").read_text()
    before, text = stamps(), Path("out/metrics.csv").read_text()
    assert "16 cells, 0 to run" in sweep(*arguments)
    assert (stamps(), Path("out/metrics.csv").read_text()) == (before, text)


def test_a_sweep_and_a_notebook_meet_the_same_scan(sweep, data):
    sweep("seed=3")
    results, series = load("out"), read_series(data)[0]
    scan = simulate_scan(series.hu[2], 3.0, 0.1, 3, views=48, bins=60, projector="native")
    for row in (0, results.rows.iloc[1]):
        assert torch.equal(results.scan(row).sinogram, scan.sinogram)
        assert np.array_equal(results.reference(row), series.hu[2])
    assert np.array_equal(results.image(0), scan.image)
    assert tuple(results.rows.loc[0, ["psnr", "ssim", "rmse"]]) == score(scan.image, series.hu[2])


def test_results_depend_on_no_order_shard_or_path(sweep, plugin, data, cli):
    mine = plugin(RANDOM)
    sweep(*mine, "method=fbp,mine,frequencyct", "dose=0.25,0.1", "budget=smoke", "seed=0,1")
    for file in data.iterdir():
        file.rename(data / f"x{file.name[::-1]}")
    arguments = "method=frequencyct,mine,fbp", "dose=0.1,0.25", "budget=smoke", "seed=1,0"
    sweep(*mine, *arguments, "shards=2", out="F sp,a=é ${x}")
    assert images("out") == images("F sp,a=é ${x}")
    assert len(set(images("out").values())) == 24
    assert "0 to run" in sweep(*mine, *arguments, "simulation.photons=1000000", "device=cpu")


def test_only_what_changed_is_computed(sweep, plugin):
    sweep(*plugin("return scan.image"), "method=fbp,mine")
    edited = plugin("return scan.image + self.shift")
    assert "4 cells, 2 to run" in sweep(*edited, "method=fbp,mine")
    assert "6 cells, 2 to run" in sweep(*edited, "method=fbp,mine", "methods.mine.shift=0,5,5.0")
    assert list(load("out").rows.variant[:3]) == ["", "shift=0", "shift=5"]
    assert "4 cells, 2 to run" in sweep(*edited, "method=fbp,mine", "--redo", "fbp")
    assert "2 cells, 0 to run" in sweep("method=fbp", "protocol=soft-tissue")
    assert len(pd.read_csv("out/metrics.csv")) == 2


def test_a_method_can_neither_reach_the_reference_nor_harm_the_next(sweep, plugin):
    snoop = plugin(
        "held = [v for v in vars(scan).values() if isinstance(v, (torch.Tensor, np.ndarray))]",
        "assert [v.shape for v in held] == [(48, 60)] and scan.noise.estimated",
        "image = scan.image.clone()",
        "scan.sinogram.zero_(), scan.image.zero_()",
        "return image.numpy()",
    )
    sweep(*snoop, "method=mine,fbp")
    sweep("method=fbp", out="alone")
    assert images("alone").items() <= images("out").items()


def test_the_true_noise_model_is_labelled(sweep, plugin):
    mine = plugin("scan.log(photons=scan.noise.model.photons)", "return scan.image")
    sweep(*mine, "method=mine", "noise=oracle,estimated")
    results = load("out")
    assert results.curves(0)["photons"] == 1e5 != results.curves(1)["photons"]
    assert Path("out/tables/table1.md").read_text().count("| mine (true noise model) |") == 1


def test_a_fit_on_the_scan_is_used(sweep, plugin):
    lines = ["return scan.image + self.shift"]
    fit = "\n    def fit(self, scans, rng): return Mine(shift=len(scans) * 100)"
    sweep(*plugin(lines[0] + fit), "method=fbp,mine")
    np.testing.assert_allclose(load("out").image(1) - load("out").image(0), 100, atol=1e-3)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raise RuntimeError('out of ideas')", "RuntimeError: out of ideas"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return scan.image * np.nan", "NaN"),
        ("return scan.sinogram", "returned shape (48, 60)"),
        ("return None", "not NoneType"),
    ],
)
def test_a_failure_costs_no_other_cell_and_is_tried_again(sweep, plugin, cli, fault, reason):
    arguments = (
        *plugin(f"if scan.geometry.shape == (32, 32): {fault}", "return scan.image"),
        "method=mine,fbp",
    )
    sweep(*arguments, code=1)
    assert list(pd.read_csv("out/metrics.csv").status) == ["failed", "ok", "ok", "ok"]
    assert "| mine | nothing | incomplete |" in Path("out/tables/table1.md").read_text()
    status = cli("status", "out", code=1)
    assert "3 done, 0 missing, 0 skipped, 1 failed" in status and reason in status
    assert "4 cells, 1 to run" in sweep(*arguments, code=1)


def test_debug_raises(sweep, plugin):
    with pytest.raises(ZeroDivisionError):
        sweep(*plugin("1 / 0"), "method=mine", "--debug")


def test_declining_is_a_skipped_row_with_its_reason(sweep, plugin):
    sweep(*plugin("raise Declined('too small')"), "method=fbp,mine")
    row = load("out").rows.iloc[1]
    assert (row.status, row.reason) == ("skipped", "too small") and np.isnan(row.psnr)
    assert "2 of 2 cells skipped (too small)" in Path("out/tables/table1.md").read_text()


def test_an_interrupted_sweep_keeps_its_cells(sweep, plugin, cli):
    arguments = (
        *plugin(
            "if __import__('os').path.exists('stop'): raise KeyboardInterrupt", "return scan.image"
        ),
        "method=fbp,mine",
    )
    Path("stop").touch()
    assert "Finished work is kept" in sweep(*arguments, code=130)
    assert "2 done, 2 missing" in cli("report", "out")
    Path("stop").unlink()
    assert "4 cells, 2 to run" in sweep(*arguments)


@pytest.mark.parametrize("pattern", ["cells/*/*.npz", "cells/*/*.json", "ref*/*/*", "sino*/*/*"])
def test_a_file_that_is_cut_short_is_made_again(sweep, pattern):
    sweep()
    before = images("out")
    for file in Path("out/store").glob(pattern):
        file.write_bytes(file.read_bytes()[:200])
    sweep()
    assert images("out") == before and load("out", "clean-fbp").rows.psnr.notna().all()


@pytest.mark.parametrize("protocol", ["soft-tissue", "clean-fbp"])
def test_report_rescores_from_the_store_alone(sweep, cli, data, protocol):
    sweep()
    sweep(f"protocol={protocol}", out="direct")
    paper = pd.read_csv("out/metrics.csv").psnr
    shutil.rmtree(data)
    Path("out").rename("moved")
    cli("report", "moved", f"protocol={protocol}")
    rescored = pd.read_csv("moved/metrics.csv").psnr
    assert rescored.equals(pd.read_csv("direct/metrics.csv").psnr) and (rescored != paper).all()
    assert f"Protocol {protocol}" in Path("moved/tables/table1.md").read_text()


def test_splits_and_evenly_spaced_slices(sweep, data):
    for split in ("train", "tune", "test"):
        (data / split).mkdir()
    for file in data.glob("*.dcm"):
        file.rename(data / ("test" if file.name == "other.dcm" else "tune") / file.name)
    sweep("method=fbp")
    assert list(load("out").rows.patient) == ["1e5"]
    for count, expected in (("2", [1, 3]), ("9", [0, 1, 2, 3, 4]), ("null", [0, 1, 2, 3, 4])):
        sweep("method=fbp", "split=tune", f"dataset.slices_per_patient={count}")
        assert list(load("out").rows.slice) == expected


def test_no_patient_detail_reaches_the_results_or_the_log(cli, write_dicom, body, tmp_path):
    details = {
        "PatientName": "Doe^Jane",
        "PatientID": "MRN4471",
        "PatientBirthDate": "19610307",
        "PatientIdentityRemoved": None,
        "ReferringPhysicianName": "Roe^Richard",
    }
    write_dicom(tmp_path / "Doe Jane" / "MRN4471" / "a.dcm", body, **details)
    options = "method=fbp", "simulation.projector=native", "simulation.views=8"
    written = [cli("sweep", "--data", "Doe Jane", *options).encode()]
    written += [file.read_bytes() for file in Path("runs/folder").rglob("*") if file.is_file()]
    assert len(written) >= 10
    for detail in (b"Doe", b"MRN4471", b"19610307", b"Richard"):
        assert not any(detail in content for content in written)


def test_the_demo_runs_on_its_own_slice(cli):
    cli("sweep", "method=fbp", "simulation.projector=native", "simulation.views=90")
    assert list(load("runs/demo").rows.patient) == ["abdomen"]


def test_a_record_holds_what_a_paper_must_state(sweep):
    sweep("method=lowpass")
    record = json.loads(next(Path("out/store/cells").glob("*/*.json")).read_text())
    assert record["fields"] == {"radius": 0.5} and record["versions"]["numpy"] == np.__version__
    assert record["seconds"] > 0 and record["memory_mb"] > 0 and record["device"]


def test_the_time_left_counts_each_methods_own_cost():
    forecast = Forecast([Cell(0, variant, "") for variant in (0, 1) * 3])
    forecast.add(Cell(0, 0, ""), 0.9)
    assert forecast.seconds_left(1) is None
    forecast.add(Cell(0, 1, ""), 99.9)
    forecast.add(Cell(0, 0, ""), 0.9)
    assert forecast.seconds_left(102) == pytest.approx(201)
