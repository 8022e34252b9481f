"""Real low-dose images, in a user's own two folders."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from frequencyct import score
from frequencyct.experiments import load

BOTH = "--data", "full", "--low-dose", "low"


@pytest.fixture(autouse=True)
def folders(in_a_scratch_folder, write_dicom, anatomy):
    """Two patients at the same positions. Their low doses have each other's IDs, and lack z = 0."""
    for patient, other in ("ab", "ba"):
        for z in range(4):
            write_dicom(Path(f"full/{patient}{z}.dcm"), anatomy(patient, z), z=z, PatientID=patient)
        for z in range(1, 6):
            hu = anatomy(patient, z, 40)
            write_dicom(Path(f"low/{other}{9 - z}.dcm"), hu, z=z + 0.01, PatientID=other)


def test_pairs_match_by_position_and_anatomy_and_bring_the_control(run, anatomy):
    run(*BOTH, "method=fbp,lowpass")
    results = load("out")
    rows = results.rows
    assert list(rows.method[:3]) == ["fbp", "lowpass", "reproject"]
    assert set(rows.slice) == {1, 2, 3} and set(rows.origin) == {"image"}
    assert set(pd.read_csv("out/metrics.csv").dose) == {"real"} and rows.photons.isna().all()
    for row in rows.query("method == 'fbp'").itertuples():
        low, full = anatomy(row.patient, row.slice, 40), anatomy(row.patient, row.slice)
        assert np.array_equal(results.scan(row).image, low) and row.psnr == score(low, full).psnr
    scan = results.scan(2)
    assert np.array_equal(results.image(2), scan.reconstruct(scan.sinogram))
    assert load("out", "clean-fbp").rows.psnr.equals(rows.psnr)
    assert "0 to run" in run(*BOTH, "method=lowpass,reproject", "simulation.photons=1e4")


def test_real_and_simulated_doses_side_by_side(run):
    run(*BOTH, "method=fbp", "dose=0.25,real", "dataset.slices_per_patient=1")
    rows = load("out").rows
    assert rows.groupby("method").dose.apply(set).to_dict() == {
        "fbp": {0.25, "real"},
        "reproject": {"real"},
    }
    assert "| reproject | nothing | - | - | - |" in Path("out/tables/table1.md").read_text()


def test_a_method_sees_only_low_dose_images(run, plugin):
    mine = plugin(
        "assert all(float((s.image[:6, :6]).std()) > 15 for s in (scan, *scan.stack.scans))",
        "return scan.image",
        "\n    needs = ('stack',)",
    )
    output = run(*BOTH, *mine, "method=mine", "noise=estimated,oracle")
    assert "6 skipped, 0 failed" in output and "no true noise model" in output


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ("--data low --low-dose full", "Give the full dose to --data"),
        ("--data . --low-dose low", "full-dose folder alone"),
        ("--data full --low-dose other", "same anatomy, position and grid"),
        ("--data full --data other --low-dose low", "one --low-dose folder for each"),
        ("--data full dose=real", "--low-dose DIR"),
    ],
)
def test_folders_that_are_no_pair(run, write_dicom, anatomy, arguments, mend):
    write_dicom(Path("other/a.dcm"), anatomy("c", 1, 40), z=1, PatientID="a")
    assert mend in run(*arguments.split(), "method=fbp", code=2)


def test_real_scans_go_out_and_come_back(run, cli):
    run(*BOTH, "method=fbp")
    cli("export", "out")
    Path("results").mkdir()
    for file in Path("out/export").glob("*.npz"):
        np.save(f"results/{file.stem}.npy", np.load(file)["image"])
    run(*BOTH, "method=fbp,external", "methods.external.folder=results")
    psnr = load("out").rows.groupby("method").psnr.mean()
    assert psnr["external"] == psnr["fbp"]
