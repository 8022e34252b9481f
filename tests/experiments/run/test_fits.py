"""Methods that are fitted once and serve many cells."""

import json
from pathlib import Path

import numpy as np
import pytest

from frequencyct.experiments import load
from frequencyct.training import checkpoints

LEARNER = """
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from frequencyct import Declined, Denoiser

@dataclass(frozen=True)
class Learner(Denoiser):
    name = "learner"
    fit_scope = "training-set"
    trained_on = "noisy-scans"
    # more

    def denoise(self, scan, rng):
        raise AssertionError

    def fit(self, scans, rng):
        with Path("fits.txt").open("a") as file:
            print(sorted(scan.geometry.shape[1] for scan in scans), file=file)
        for scan in scans:
            scan.log(stack=len(scan.stack.scans) if scan.stack else 0)
        # fault
        count = len(scans)
        return SimpleNamespace(denoise=lambda scan, rng: scan.image + count)
"""


@pytest.fixture
def learner():
    def write(more="", fault=""):
        path = Path(f"learner{len(list(Path().glob('learner*.py')))}.py")
        path.write_text(LEARNER.replace("# more", more).replace("# fault", fault))
        return "--plugin", path, "method=fbp,learner"

    return write


def fits():
    return Path("fits.txt").read_text().splitlines()


def test_one_fit_for_each_dose_and_seed_on_the_training_patients_alone(sweep, splits, learner):
    arguments = *learner(), "dose=0.1,0.25", "seed=0,1", "shards=2"
    assert "16 cells, 16 to run, after 4 fits" in sweep(*arguments)
    assert fits() == ["[28, 28, 28, 28, 28, 29]"] * 4
    results = load("out")
    np.testing.assert_allclose(results.image(1) - results.image(0), 6, atol=1e-3)
    row = results.rows.iloc[1]
    assert (row.variant, row.trained_on, row.fit_scope) == ("", "noisy-scans", "training-set")
    assert row.fit_seconds > 0 and list(results.curves(1)["fit.stack"]) == [0] * 6
    assert "6 slices of 2 train patients" in Path("out/tables/table1.md").read_text()


def test_a_stored_fit_serves_later_cells_wherever_the_files_move(sweep, splits, learner):
    _, path, methods = learner()
    sweep("--plugin", path, methods)
    Path("elsewhere").mkdir()
    path = path.rename("elsewhere/moved.py")
    (splits / "train" / "t1").rename(splits / "train" / "z")
    output = sweep("--plugin", path, methods, "dataset.slices_per_patient=null")
    assert "12 cells, 8 to run." in output and len(fits()) == 1
    assert "2 to run, after 1 fit" in sweep("--plugin", path, methods, "--redo", "learner")
    fewer = sweep("--plugin", path, methods, "dataset.training_slices_per_patient=1")
    assert "2 to run, after 1 fit" in fewer and fits()[-1] == "[28, 29]"


@pytest.mark.parametrize("narrowed", [False, True])
def test_a_fit_on_the_scan_is_labelled_a_zero_shot_adaptation(sweep, learner, narrowed, request):
    if narrowed:
        request.getfixturevalue("splits")
    sweep(*learner(), *["fit_scope=scan"] * narrowed)
    assert fits() == ["[32]", "[30]"]
    row = load("out").rows.iloc[1]
    assert (row.variant, row.trained_on, row.fit_scope) == (
        "(zero-shot adaptation)",
        "nothing",
        "scan",
    )
    for table in Path("out/tables").glob("table1.*"):
        assert "(zero-shot adaptation)" in table.read_text()


def test_each_dataset_has_its_own_label(sweep, splits, learner, write_dicom, body):
    write_dicom(Path("plain/a.dcm"), body[::4, ::4])
    sweep(*learner(), "--data", "plain")
    text = Path("out/tables/table1.tex").read_text()
    assert (
        "learner & noisy-scans &" in text and "learner (zero-shot adaptation) & nothing &" in text
    )


def test_a_volume_is_fitted_once_for_its_slices(sweep, splits, learner):
    sweep(*learner(), "fit_scope=volume", "dataset.slices_per_patient=3")
    assert fits() == ["[32, 32, 32]", "[30]"]
    assert set(load("out").rows.variant) == {"", "(fitted on its own volume)"}


def test_a_training_stack_holds_only_adjacent_slices(sweep, splits, learner):
    sweep(*learner('needs = ("training-stack",)'))
    assert sorted(load("out").curves(1)["fit.stack"]) == [0, 0, 3, 3, 4, 4]


def test_a_stack_has_the_neighbours_own_scans(sweep, plugin, data):
    mine = plugin(
        "if scan.stack is None: raise Declined('alone')",
        "assert scan.stack.offsets_mm == (-2, -1, 0, 1, 2) and scan.stack.own == 2",
        "return scan.stack.scans[3].image",
        "\n    needs = ('stack',)",
    )
    assert "2 skipped" in sweep(*mine, "method=mine", "seed=0,1")
    sweep("method=fbp", "dataset.slices_per_patient=null", "seed=1", out="all")
    assert np.array_equal(load("out").image(1), load("all").image(3))
    (data / "5.dcm").unlink()
    (data / "9.dcm").unlink()
    assert "2 to run" in sweep(*mine, "method=mine", code=1)


@pytest.mark.parametrize(
    ("fault", "code", "line"),
    [
        ("1 / 0", 1, "its fit: ZeroDivisionError"),
        ("return None", 1, "its fit: BadResult: fit must return what denoises"),
        ("raise Declined('too few')", 0, "skipped: learner: its fit: too few"),
    ],
)
def test_a_fit_that_fails_does_so_once_and_costs_no_other_cell(
    sweep, splits, learner, fault, code, line
):
    arguments = learner(fault=fault)
    output = sweep(*arguments, code=code)
    assert line in output and "2 done" in output and len(fits()) == 1
    assert "2 to run, after 1 fit" in sweep(*arguments, code=code)


@pytest.mark.parametrize("damage", [False, True])
def test_an_interrupted_fit_is_resumed_to_the_same_images(sweep, splits, monkeypatch, damage):
    from frequencyct.baselines.noise2inverse import Noise2Inverse

    arguments = "method=noise2inverse", "budget=smoke", "methods.noise2inverse.reuse=2"
    sweep(*arguments, out="whole")
    loss, steps = Noise2Inverse.loss, []

    def interrupted(self, network, crops, done, rng):
        steps.append(round(10 * done))
        if len(steps) == 8:
            raise KeyboardInterrupt
        return loss(self, network, crops, done, rng)

    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(Noise2Inverse, "loss", interrupted)
    arguments += ("--debug",)  # In this process, which the patches reach.
    sweep(*arguments, code=130)
    (checkpoint,) = Path("out").rglob("*.checkpoint")
    if damage:
        checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    sweep(*arguments)
    assert steps[8:] == list(range(0 if damage else 6, 10)) and not checkpoint.exists()
    assert np.array_equal(load("out").image(0), load("whole").image(0))
    (record,) = Path("out/store/fits").glob("*/*.json")
    assert json.loads(record.read_text())["resumed"] != damage


def test_a_model_that_is_cut_short_is_fitted_again(sweep, splits, learner):
    sweep(*(arguments := learner()))
    (model,) = Path("out/store/fits").glob("*/*.npz")
    model.write_bytes(model.read_bytes()[:100])
    assert "after 1 fit" in sweep(*arguments, "dataset.slices_per_patient=2")


def test_every_built_in_runs_in_a_default_sweep(cli, splits):
    from frequencyct.registry import Registry

    scanner = "simulation.views=48", "simulation.bins=60", "simulation.projector=native"
    cli("sweep", "--data", splits, "split=tune", "budget=smoke", "dose=0.001", *scanner)
    rows = load("runs/folder").rows
    assert set(rows.method) == set(Registry().methods) - {"external", "reproject"}
    assert set(rows[rows.method != "bm3d"].status) == {"ok"}
