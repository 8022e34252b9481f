"""Phase contrast in sweeps and in `denoise`, clean targets, and the check of convergence."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

from frequencyct.experiments import load
from frequencyct.experiments.config.experiment import compose
from frequencyct.experiments.config.paths import Paths
from frequencyct.registry import Registry
from frequencyct.simulate import Simulation, simulate_scan
from frequencyct.simulate.lowdose import with_preset

SMALL = ["dataset.size=64", "dataset.patients=[lung-000]", "dataset.training_patients=[lung-001]"]
OPTICS = "bin_mm: 0.009\nenergy_kev: 70\npropagation_mm: 5000\ndelta_beta: 800\nrings: false\n"

TRAINED = """
from dataclasses import dataclass
from frequencyct import Denoiser

@dataclass(frozen=True)
class Peek(Denoiser):
    name = "peek"
    fit_scope = "training-set"
    trained_on = "{}"
    steps: int = 8
    cap: int = 100

    def fit(self, scans, rng):
        scans[0].log(targets=sum(one.clean is not None for one in scans))
        return self

    def denoise(self, scan, rng):
        assert scan.clean is None
        return scan.image + 200 / min(self.steps, self.cap)
"""


def test_a_sweep_scores_the_scan_that_python_makes(cli, lungs):
    methods = "method=fbp,supervised,neighbor2inverse", "budget=smoke", "dose=0.075"
    methods += ("methods.supervised.steps=4",)
    cli(
        "sweep",
        "--out",
        "out",
        "--debug",
        "experiment=neighbor2inverse",
        "table=lung",
        *SMALL,
        *methods,
        "figures=false",
    )
    results, text = load("out"), Path("out/tables/lung.md").read_text()
    assert list(results.rows.status) == ["ok"] * 5
    assert torch.equal(results.scan(0).stack.intensities, lungs[0].stack.intensities)
    assert results.reference(0) == pytest.approx(lungs[0].clean.image.numpy(), abs=0.1)
    assert "with phase contrast" in results.rows.geometry[0]
    assert "| CNR | Edge (mm) | Last doubling (dB) |" in text
    for name in ("lung", "statistics"):
        assert "not self-supervised: supervised" in Path(f"out/tables/{name}.md").read_text()
    table, squares = pd.read_csv("out/tables/lung.csv"), results.measure(0).regions
    assert table.cnr[0] == pytest.approx(results.rows.cnr[0]) and table.cnr[0] > 2
    assert (
        results.reference(0)[squares.signal[:2]]
        > results.reference(0)[squares.background[:2]] + 700
    )
    cli("export", "out")
    (file,) = Path("out/export").glob("*.npz")
    assert np.load(file)["intensities"].shape == (64, 52, 64)


def test_without_data_the_clinical_part_is_absent_and_the_full_size_is_planned(cli):
    printed = cli(
        "sweep",
        "experiment=neighbor2inverse",
        "--dry-run",
        "method=fbp",
        "table=lung,clinical",
        *SMALL,
    )
    assert "open is absent" in printed and "1 cell, 1 to run" in printed
    full = compose(["experiment=neighbor2inverse-full"], Registry(), Paths())
    assert {one.budget for one in full.variants} == {"published"}
    assert full.selections[""]["size"] == 1024
    assert not any("steps" in one.overrides for one in full.variants)
    assert "takes a dose such as" in cli("sweep", "dataset=lung", "dose=measured", code=2)
    assert "its own photon count" in cli("calibrate", "--data", ".", "dataset=lung", code=2)
    assert "size must be from" in cli("sweep", "dataset=lung", "dataset.size=5000", code=2)


@pytest.mark.parametrize(("trained_on", "targets"), [("clean-pairs", 6), ("noisy-scans", 0)])
def test_only_a_method_that_declares_it_gets_targets(trained_on, targets, sweep, splits):
    Path("peek.py").write_text(TRAINED.format(trained_on))
    sweep("--plugin", "peek.py", "--debug", "method=peek")
    assert list(load("out").curves(0)["fit.targets"]) == [targets]


@pytest.mark.parametrize("option", ["fit_scope=volume", "fit_scope=scan", "split=train"])
def test_no_target_is_ever_a_scored_slice(option, sweep, splits):
    sweep("--debug", "method=supervised", "budget=smoke")  # This stores a fit on train/.
    sweep("--debug", "method=supervised", "budget=smoke", option)
    assert set(load("out").rows.status) == {"skipped"}


def test_a_fit_that_is_still_improving_is_not_ranked(run, splits):
    Path("peek.py").write_text(TRAINED.format("noisy-scans"))
    Path("study.yaml").write_text(
        "tables:\n  1:\n    converged: true\n    variants:\n"
        "      Rising: {method: peek}\n      Settled: {method: peek, cap: 4}\n"
        "      Worse: {method: peek, cap: 2}\n"
    )
    run(
        "--data", splits, "dose=0.1", "--plugin", "peek.py", "--experiment", "study.yaml", "--debug"
    )
    table = pd.read_csv("out/tables/table1.csv").set_index("variant")
    assert table.psnr.idxmax() == "Rising" and list(table.psnr_mark.fillna("")) == ["", "best", ""]
    assert "Rising on ct, 10% dose: not ranked" in Path("out/tables/table1.md").read_text()


def test_the_preset_is_the_papers_clinical_scanner(body):
    geometry = Simulation(**with_preset({"preset": "neighbor2inverse"})).geometry((512, 512), 0.7)
    assert geometry.sinogram_shape == (2048, 1024) and geometry.full_turn
    lengths = geometry.source_mm, geometry.detector_mm, geometry.bin_mm
    assert lengths == pytest.approx((2000 * 0.7, 4000 * 0.7, 0.7))
    small = {"views": 90, "bins": 192, "projector": "native"}
    plain, preset = (
        simulate_scan(body, 3.0, **small, preset=one) for one in (None, "neighbor2inverse")
    )
    assert preset.geometry.pitch_mm == 1.5 != plain.geometry.pitch_mm
    assert abs((preset.image.numpy() - body)[body > -200].mean()) < 15
    with pytest.raises(ValueError, match="sets the beam and its distances"):
        simulate_scan(body, 3.0, preset="neighbor2inverse", beam="parallel")


@pytest.fixture
def measured(lungs):
    """The lung's scan as a beamline would save it."""
    with h5py.File("lung.h5", "w") as file:
        file["exchange/data"] = 100 + 1200 * lungs[0].given.numpy()
        file["exchange/data_white"] = np.full((2, 52, 64), 1300.0)
        file["exchange/data_dark"] = np.full((2, 52, 64), 100.0)
        file["exchange/theta"] = np.degrees(lungs[0].geometry.angles)
    Path("lung.yaml").write_text(OPTICS + "centre: 31.5\nrows: [26, 26]\n")
    return lungs[0].to_mu(lungs[0].image).numpy()


def test_a_dxchange_stack_takes_the_simulated_ones_path(measured, cli):
    printed = cli("denoise", "lung.h5", "a.npy", "--geometry", "lung.yaml", "--method", "fbp")
    assert "smooths over 8.34 pixels" in printed and "overhangs" in printed
    assert np.load("a.npy")[0] == pytest.approx(measured, abs=2e-5)
    more = (
        "geometry.rows=[25,27]",
        "budget=smoke",
        "methods.neighbor2inverse.subsampling=projection",
    )
    cli(
        "denoise",
        "lung.h5",
        "b.npy",
        "--geometry",
        "lung.yaml",
        "--method",
        "neighbor2inverse",
        *more,
    )
    assert np.load("b.npy")[1] == pytest.approx(measured, abs=1e-3)


@pytest.mark.parametrize("rows", ["[26, 26]", "[3, 5]", "[51, 51]"])
def test_a_sweep_keeps_a_measured_stack(rows, measured, cli, lungs):
    Path("lung.yaml").write_text(OPTICS + f"centre: 31.5\nrows: {rows}\n")
    cli(
        "sweep",
        "--data",
        "lung.h5",
        "--out",
        "out",
        "--debug",
        "method=fbp",
        "dose=measured",
        "table=cost",
    )
    row = sum(map(int, rows[1:-1].split(","))) // 2
    Path("lung.h5").unlink()
    results = load("out")
    stack = results.scan(len(results.rows) // 2).stack
    torch.testing.assert_close(stack.intensities[:, stack.own], lungs[0].given[:, row])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("geometry.energy_kev=null", "also needs energy_kev"),
        ("geometry.energy_kev=70000", "in keV"),
        ("geometry.delta_beta=0.00125", "delta over beta"),
        ("geometry.propagation_mm=-1", "must be above 0"),
    ],
)
def test_mistakes_in_the_optics_are_named(change, message, measured, cli):
    assert message in cli("denoise", "lung.h5", "a.npy", "--geometry", "lung.yaml", change, code=2)


def test_transmission_is_not_taken_for_line_integrals(measured, lungs, cli):
    np.save("t.npy", lungs[0].given.numpy())
    command = "denoise", "t.npy", "a.npy", "--geometry", "lung.yaml", "geometry.arc_degrees=180"
    assert "Give `flat: 1`" in cli(*command, code=2)


def test_the_lung_is_tuned_on_its_own_specimens_with_no_folder(cli):
    few = "dataset.size=32", "dataset.tuning_patients=[lung-200]"
    cli("tune", "--trials", "1", "--debug", "dataset=lung", "method=tv", *few)
    assert list(load("runs/tune").rows.patient) == ["lung-200"]
