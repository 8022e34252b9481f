"""Sweeps with no reference, and task-based ones."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from frequencyct.experiments import load
from frequencyct.experiments.config import scan_files
from frequencyct.experiments.config.experiment import compose
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.selection import Selection
from frequencyct.experiments.datasets.measured import ProjectionFolder
from frequencyct.io.scanner import Scanner
from frequencyct.metrics.regions import Regions
from frequencyct.registry import Registry
from frequencyct.simulate import phantoms
from frequencyct.tomography.counts import CountModel

REAL = "experiment=real", "method=fbp,lowpass", "figures=false", "--debug"


@pytest.fixture
def scans():
    """Two files of counts at two energies, with one flat field and one geometry."""
    geometry = Scanner(bin_mm=1).geometry(np.radians(np.arange(120) * 1.5), 96)
    clean = phantoms.line_integrals(phantoms.body(40), geometry) * np.array([1, 0.7])[:, None, None]
    Path("scans").mkdir()
    for seed, name in enumerate(("007", "_b")):
        np.save(f"scans/{name}.npy", CountModel(1e5).counts(clean, seed))
    np.save("scans/flat.npy", np.full((2, 96), 1e5))
    text = "arc_degrees: 180\nflat: flat.npy\naxes: [energies, views, bins]\nrings: false"
    Path("scans/geometry.yaml").write_text(text)
    return Path("scans")


def test_projections_are_scored_without_a_reference_from_the_store_alone(cli, scans):
    told = cli("sweep", "--data", scans, "--out", "out", *REAL, "figures=true")
    assert "PSNR" not in told and "as measured" in told
    assert "8 cells, 0 to run" in cli("sweep", "--data", scans, "--out", "out", *REAL, "--dry-run")
    shutil.rmtree(scans)
    results = load("out")
    rows = results.rows.set_index(["method", "patient"])
    assert [name[-8:] for name in rows.loc["fbp"].index] == ["energy 0", "energy 1"] * 2
    assert rows.psnr.isna().all() and set(rows.origin) == {"measured"}
    for name, sign in (("snr", 1), ("cnr", 1), ("noise_sd", -1), ("edge_mm", 1)):
        assert (sign * (rows.loc["lowpass"][name] - rows.loc["fbp"][name]) > 0).all()
    assert results.scan(0).mu_water is None and not results.scan(0).geometry.full_turn
    table = pd.read_csv("out/tables/quality.csv").set_index("method")
    assert table.snr.to_dict() == pytest.approx(rows.groupby("method").snr.mean().to_dict())
    assert {"regions.png", "noise.pdf", "comparison.png"} < {
        p.name for p in Path("out/figures").iterdir()
    }
    assert Path("out/report.html").read_text().count("data:image/png") == 2


def test_images_get_the_reprojection_control_and_the_users_regions(cli, write_dicom, body):
    noisy = body + np.random.default_rng(0).normal(0, 10, body.shape)
    for patient in ("007", "b"):
        write_dicom(Path("ct", f"{patient}.dcm"), noisy + len(patient), PatientID=patient)
    text = "Signal: [48, 48, 8]\nflat: 60, 48, 8\npatients:\n  007:\n    signal: [40, 68, 8]\n"
    Path("r.yaml").write_text(text, "utf-8-sig")
    small = "simulation.views=90", "simulation.bins=140"
    cli("sweep", "--data", "ct", "--out", "out", "--regions", "r.yaml", *REAL, *small)
    results = load("out")
    assert list(results.rows.method) == ["fbp", "lowpass", "reproject"] * 2
    assert [results.measure(k).regions.signal for k in (0, 3)] == [(40, 68, 8), (48, 48, 8)]
    square = results.image(0)[36:44, 64:72]
    assert results.rows.snr[0] == pytest.approx((square.mean() + 1000) / square.std(ddof=1), 1e-4)
    assert results.measure(0).regions.flat == Regions(flat=[(60, 48, 8)]).flat
    for text, message in (
        ("signal: [2, 48, 8]", "leaves the image"),
        ("patients: {c: }", "unknown patient"),
        ("edge: [1, 2]", "edges"),
    ):
        Path("r.yaml").write_text(text)
        assert message in cli("report", "out", "--regions", "r.yaml", code=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--data scans", "Give experiment=real"),
        ("--data ct dose=0.1,measured", "their own table"),
        ("--data ct experiment=real dataset.lesion_hu=9", "simulated dose"),
        ("--data ct experiment=task dose=measured", "simulated dose"),
        ("--data ct experiment=task dataset.lesion_hu=null", "needs dataset.lesion_hu"),
        ("--data ct --regions scans/geometry.yaml", "unknown option"),
    ],
)
def test_mistakes(arguments, message, cli, scans, data):
    assert message in cli("sweep", "--out", "out", *arguments.split(), code=2)
    assert not Path("out").exists()


ORACLE = """
from frequencyct.simulate import lesions
        hu, pixel_mm, rods = lesions.phantom()
        added = lesions.drawn(lesions.sites(hu, pixel_mm, 6, 25, rods), hu.shape, pixel_mm)
        noise = 60 * torch.randn(hu.shape, generator=rng).numpy()
        return hu + 0.8 * added + noise + 3
""".strip()


def test_a_task_measures_what_a_known_method_does(cli, plugin):
    """It keeps 80% of each lesion, adds 3 HU, and has white noise of 60 HU."""
    Path("t.yaml").write_text(
        "dataset: task-phantom\ndataset.lesion_hu: 25\nseed: [0, 1, 2]\n"
        "simulation: {views: 240, bins: 360, projector: native, photons: 1e6}\n"
        "tables:\n  task: {layout: task, dose: 0.25, method: [fbp, mine]}\n"
        "  fbp: {layout: task, dose: [0.1, 1], method: fbp}\n"
    )
    told = cli("sweep", "--experiment", "t.yaml", *plugin(ORACLE), "--debug")
    assert told.index("Time: roughly") < told.index("to run")
    table = pd.read_csv("runs/t/tables/task.csv").set_index("method")
    mine, fbp = table.loc["mine"], table.loc["fbp"]
    disc = np.pi * 9 / 0.68**2
    ideal = 0.8 * 25 / 60 * np.sqrt(0.92 * disc - disc**2 / 19**2)  # Its rim is grey.
    assert (mine.noise, mine.bias) == pytest.approx((60, 3), abs=0.6)
    assert mine.contrast_kept_low < 0.8 < mine.contrast_kept_high
    assert mine.npw_d_low < ideal < mine.npw_d_high and mine.cho_d == pytest.approx(ideal, rel=0.15)
    assert fbp.cho_dose_saved == pytest.approx(0, abs=1e-6)
    assert fbp.cho_dose_saved_low < 0 < fbp.cho_dose_saved_high
    by_dose = pd.read_csv("runs/t/tables/fbp.csv").set_index("dose")
    assert by_dose.noise[0.1] == pytest.approx(by_dose.noise[1] * 10**0.5, rel=0.05)
    rods = pd.read_csv("runs/t/tables/task-transfer.csv").set_index(["method", "contrast_hu"])
    assert list(rods.bias["mine"]) == pytest.approx([3] * 4, abs=2.5)
    assert rods.ttf50["fbp", 900] < 0.6 * rods.ttf50["mine", 900]
    assert Path("runs/t/figures/task-transfer.png").exists()


def test_a_task_on_slices_with_too_few_sites_says_so(sweep):
    told = sweep(
        "experiment=task",
        "dataset=folders",
        "method=fbp",
        "seed=0",
        "table=task",
        "dataset.lesion_mm=25",
        "--debug",
    )
    assert "An observer needs 10 lesions" in " ".join(told.split())


def test_another_dose_moves_the_task_and_leaves_fbps_curve():
    task, fbp = compose(["experiment=task", "dose=0.2"], Registry(), Paths()).tables
    assert [(one.dataset, one.dose) for one in task.columns] == [
        ("task-phantom", 0.2),
        ("demo", 0.2),
    ]
    assert len({one.dose for one in fbp.columns}) == 5


@pytest.mark.parametrize("table", ["doses", "scanners", "filter", "ablation"])
def test_each_table_of_adaptcts_experiment_can_be_planned_alone(table, run, data):
    arguments = "experiment=adaptct", "dataset=folders", "dataset.patients=1e5", "budget=smoke"
    assert "to run" in run("--data", data, *arguments, f"table={table}", "--dry-run")


def test_the_examples_of_the_docs():
    docs = Path(__file__).parents[3] / "docs"
    for name, read in (("projections", scan_files.scanner), ("quality", scan_files.regions)):
        Path("a.yaml").write_text(
            re.findall(r"```yaml\n(.*?)```", (docs / f"{name}.md").read_text(), re.S)[0]
        )
        found = read(Path("a.yaml"))
    assert found["LIDC-IDRI-0002"] == found[""] | {"signal": (260, 270, 20)}
    np.save(
        "sinogram.npy",
        phantoms.line_integrals(
            phantoms.body(20), Scanner().geometry(np.arange(60) * np.pi / 60, 48)
        ),
    )
    exec(
        re.findall(r"```python\n(.*?)```", (docs / "projections.md").read_text(), re.S)[0],
        names := {},
    )
    assert names["scan"].geometry.pixel_mm == (0.05, 0.05)


def test_many_tiffs_are_one_scans_views_and_a_few_are_scans():
    sinogram = phantoms.line_integrals(
        phantoms.body(20), Scanner().geometry(np.arange(20) * np.pi / 20, 48)
    )
    Path("scans/stack").mkdir(parents=True)
    Path("scans/geometry.yaml").write_text("arc_degrees: 180")
    for scale, name in enumerate(("a", "b"), 2):
        tifffile.imwrite(f"scans/{name}.tif", sinogram * scale)
    for k, view in enumerate(sinogram):
        tifffile.imwrite(f"scans/stack/{k}.tif", np.stack([view, view]))
    folder = ProjectionFolder(Path("scans"), None)
    found = folder.read("test", folder.patients("test"), Selection()).series
    assert [(one.patient_id, len(one)) for one in found] == [("a", 1), ("b", 1), ("stack", 2)]
    for series, scale in zip(found, (2, 3, 1), strict=True):
        assert np.array_equal(series.read([0])[0], sinogram * scale)
