"""Scans out, and a rival's images back in."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import loadmat, savemat

from frequencyct import Geometry, Scan
from frequencyct.experiments import load

EXTERNAL = "method=fbp,external", "methods.external.folder=back"


@pytest.fixture
def scans(sweep, cli):
    sweep()
    cli("export", "out")
    Path("back").mkdir()
    return {name[:-4]: dict(np.load(f"out/export/{name}")) for name in index().file}


def index():
    return pd.read_csv("out/export/index.csv", dtype={"patient": str})


def test_an_export_can_be_reconstructed_and_holds_no_reference(scans):
    results, scan = load("out"), next(iter(scans.values()))
    assert list(index().patient) == ["007", "1e5"]
    names = "pixel_mm", "angles_rad", "bin_mm", "source_mm", "detector_mm"
    pixel_mm, angles, *lengths = (scan[name].tolist() for name in names)
    geometry = Geometry(scan["image"].shape, pixel_mm, angles, scan["sinogram"].shape[1], *lengths)
    rebuilt = Scan.from_sinogram(
        scan["sinogram"], geometry, mu_water=float(scan["mu_water_per_mm"])
    )
    assert torch.equal(rebuilt.sinogram, results.scan(0).sinogram)
    np.testing.assert_allclose(rebuilt.image, scan["image"], atol=1e-3)
    assert [name for name, array in scan.items() if array.shape == (32, 32)] == ["image"]


def test_matlab_files_go_out_and_come_back(sweep, cli):
    sweep()
    cli("export", "out", "--format", "mat", "--to", "back")
    for file in Path("back").glob("*.mat"):
        image = loadmat(file)["image"]
        savemat(file.with_stem(f"{file.stem}_mine"), {"result": image.astype(float)})
    sweep(*EXTERNAL, "methods.external.trained_on=clean-pairs")
    rows = load("out").rows
    assert rows.psnr[1] == rows.psnr[0] and rows.psnr[3] == rows.psnr[2]
    assert rows.trained_on[1] == "clean-pairs" and np.isnan(rows.seconds[1])


def test_sinograms_come_back_and_a_missing_file_is_skipped(scans, sweep):
    name, scan = next(iter(scans.items()))
    np.savez(f"back/{name}", denoised=scan["sinogram"][None], **scan)
    assert "1 skipped" in sweep(*EXTERNAL, "methods.external.domain=sinogram")
    rows = load("out").rows
    assert rows.psnr[1] == rows.psnr[0] and rows.trained_on[1] == "unstated"
    assert "incomplete" in Path("out/tables/table1.md").read_text()


def test_a_changed_file_is_scored_again_and_an_export_overwrites_nothing(scans, sweep, cli):
    for shift in (0, 20):
        for name, scan in scans.items():
            np.savez(f"out/export/{name}", denoised=scan["image"] + shift, **scan)
        cli("export", "out")
        sweep("method=fbp,external", "methods.external.folder=out/export")
        np.testing.assert_allclose(load("out").image(1) - load("out").image(0), shift, atol=1e-3)


def test_results_for_other_noise_are_not_scored(scans, sweep):
    for name, scan in scans.items():
        np.save(f"back/{name}", scan["image"])
    assert "2 skipped" in sweep(*EXTERNAL, "seed=1")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s["image"] + 1024, "undo any scaling, offset"),
        (lambda s: (s["image"] + 1024) / 4095, "undo any scaling"),
        (lambda s: s["image"].clip(-160, 240), "display window"),
        (lambda s: s["image"].T, "ranspose"),
        (lambda s: s["image"][::-1], "upside down"),
        (lambda s: s["image"][:, ::-1], "mirrored"),
        (lambda s: s["image"][1:], "has shape"),
        (lambda s: s["image"] * 0, "0 everywhere"),
        (lambda s: s["image"] * np.nan, "NaN"),
        (lambda s: s["image"] + 0j, "not real numbers"),
        (lambda s: s["sinogram"], "methods.external.domain=sinogram"),
    ],
)
def test_a_wrong_shape_or_scale_fails_with_its_cause(scans, sweep, change, message):
    for name, scan in scans.items():
        np.save(f"back/{name}", change(scan))
    assert "2 failed" in sweep(*EXTERNAL, code=1)
    assert load("out").rows.reason[[1, 3]].str.contains(message).all()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path, scan: np.savez(path, **scan), "none is named denoised"),
        (lambda path, scan: [np.save(f"{path}{k}", scan["image"]) for k in "ab"], "Keep one"),
        (lambda path, scan: Path(f"{path}.npy").write_bytes(b"\x93NUM"), "cannot be read"),
        (
            lambda path, scan: Path(f"{path}.mat").write_bytes(
                b"MATLAB 7.3".ljust(124) + b"\0\2IM"
            ),
            "-v7",
        ),
    ],
)
def test_an_unusable_file_is_named(scans, sweep, write, message):
    name, scan = next(iter(scans.items()))
    write(f"back/{name}", scan)
    output = sweep(*EXTERNAL, code=1)
    assert message in output and name in output


def test_mistakes(sweep, cli):
    assert "folder has no default" in sweep("method=external", code=2)
    assert "is no folder" in sweep(*EXTERNAL, code=2)
    assert "holds no sweep" in cli("export", "out", code=2)
    sweep()
    assert "Choose from: mat, npz" in cli("export", "out", "--format", "tif", code=2)
    Path("index.csv").write_text("mine")
    assert "would be overwritten" in cli("export", "out", "--to", ".", code=2)
