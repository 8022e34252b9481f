"""A folder of measured projections as a dataset."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from frequencyct.experiments import load
from frequencyct.experiments.config.selection import Selection
from frequencyct.experiments.datasets.measured import ProjectionFolder, holds_projections
from frequencyct.io.scanner import Scanner
from frequencyct.simulate import phantoms
from frequencyct.tomography.counts import CountModel

SWEEP = "experiment=real", "method=fbp", "figures=false", "--debug"


def sinograms(strengths=(1,), seed=0):
    """(views, rows, bins), with the object scaled by each row's strength."""
    geometry = Scanner().geometry(np.radians(np.arange(90) * 2), 96)
    clean = phantoms.line_integrals(phantoms.body(40), geometry)
    return CountModel(1e5).measure(clean[:, None] * np.array(strengths)[:, None], seed)


def series_in(root):
    folder = ProjectionFolder(root, None)
    return folder.read("test", folder.patients("test"), Selection()).series


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scans/Meier").mkdir(parents=True)
    Path("scans/geometry.yaml").write_text("arc_degrees: 180")
    return Path("scans")


def test_labels_follow_the_values_and_copies_count_once(scans):
    np.save(scans / "Meier/knee.npy", sinograms())
    np.save(scans / "b.npy", sinograms(seed=1))
    before = {series.patient_id: (series.patient, series.uid) for series in series_in(scans)}
    assert set(before) == {"Meier/knee", "b"} and len(set(before.values())) == 2
    shutil.move(scans / "Meier/knee.npy", scans / "moved.npy")
    np.savez(scans / "z.npz", sinograms())
    np.save(scans / "air.npy", sinograms([0]))
    after = {series.patient_id: (series.patient, series.uid) for series in series_in(scans)}
    assert after == {"moved": before["Meier/knee"], "b": before["b"]}


def test_no_file_name_is_printed_or_stored(scans, cli):
    np.save(scans / "Meier/Meier.npy", sinograms()[:70])
    (scans / "geometry.yaml").write_text("step_degrees: 2")
    printed = cli("sweep", "--data", scans, "--out", "out", *SWEEP)
    assert "smeared" in printed and "Meier" not in printed
    files = [file for file in Path("out").rglob("*") if file.is_file()]
    assert files and not any(b"Meier" in file.read_bytes() for file in files)


def test_linked_frames_and_ground_truth_are_no_scans(scans):
    (scans / "geometry.yaml").unlink()
    counts = 1e4 * np.exp(-sinograms())
    with h5py.File(scans / "frames.h5", "w") as file:
        file["data"] = np.concatenate([np.full_like(counts[:2], 1e4), counts])
    with h5py.File(scans / "scan.nxs", "w") as file:
        file["entry/instrument/detector/data"] = h5py.ExternalLink("frames.h5", "data")
        file["entry/instrument/detector/image_key"] = [1, 1, *[0] * 90]
        file["entry/sample/rotation_angle"] = [0, 0, *range(0, 180, 2)]
    with h5py.File(scans / "ground_truth_test_000.hdf5", "w") as file:
        file["data"] = np.ones((20, 32, 32))
    assert holds_projections(scans)
    (series,) = series_in(scans)
    assert series.patient_id == "scan" and series.projections.geometry.views == 90


def test_rows_of_air_are_not_scored(scans, cli):
    np.save(scans / "a.npy", sinograms([0, 1, 0.5, 0, 0, 0, 0]))
    cli("sweep", "--data", scans, "--out", "out", *SWEEP, "dataset.slices_per_patient=7")
    assert sorted(load("out").rows.slice) == [1, 2]
