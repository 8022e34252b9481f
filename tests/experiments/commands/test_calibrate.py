import re
import shutil
from pathlib import Path

import pytest
import torch

from frequencyct import Scan, score
from frequencyct.experiments import load
from frequencyct.simulate import Simulation, simulate_scan

SCANNER = {"views": 180, "bins": 180, "projector": "native"}
OPTIONS = [f"simulation.{name}={value}" for name, value in SCANNER.items()]


def fitted(output):
    return float(re.search(r"photons=(\d+)", output)[1])


@pytest.mark.parametrize("protocol", ["paper", "clean-fbp-unclipped"])
def test_a_known_count_is_found_from_its_score(protocol, cli, write_dicom, anatomy):
    psnr = []
    for name in "abc":
        write_dicom(Path(f"ct/{name}.dcm"), anatomy(name), PatientID=name, PixelSpacing=[6, 6])
        scan = simulate_scan(anatomy(name), 6.0, 0.1, photons=3e4, **SCANNER)
        noiseless = simulate_scan(anatomy(name), 6.0, 1, photons=1e15, **SCANNER).image
        psnr.append(
            score(scan.image, anatomy(name) if protocol == "paper" else noiseless, protocol).psnr
        )
    target = "--to", sum(psnr) / 3, "dose=0.1", f"protocol={protocol}"
    output = cli("calibrate", "--data", "ct", *target, *OPTIONS)
    assert fitted(output) == pytest.approx(3e4, rel=0.1)


def test_a_known_count_is_found_from_pairs(cli, write_dicom, anatomy):
    simulation = Simulation(**SCANNER)
    for name in "abc":
        scan = simulate_scan(anatomy(name), 6.0, 0.25, photons=8e4, **SCANNER)
        clean = torch.from_numpy(simulation.clean_sinogram(anatomy(name).astype("f"), 6.0))
        noise = (scan.image - Scan(clean, scan.geometry, "simulated").image).numpy()
        for folder, hu in (("full", anatomy(name)), ("low", anatomy(name) + noise)):
            write_dicom(Path(f"{folder}/{name}.dcm"), hu, PatientID=name, PixelSpacing=[6, 6])
    arguments = "calibrate", "--data", "full", "--low-dose", "low", *OPTIONS
    assert fitted(cli(*arguments, "dose=0.25")) == pytest.approx(8e4, rel=0.08)
    assert "dose=0.25" in cli(*arguments, code=2)


def test_a_published_score_is_met_and_the_other_dose_reported(cli, archives):
    shutil.copytree(archives / "tcia" / "LIDC-IDRI", "lidc")
    next(Path("lidc").rglob("LIDC-IDRI-0002/*/*/1-002.dcm")).write_bytes(b"a test patient")
    output = cli("calibrate", "--data", "lidc", "dataset=lidc", "protocol=clean-fbp", *OPTIONS)
    assert "6 slices of 2 patients outside the test set" in output
    assert float(re.search(r"10% \(fitted\) +(\S+)", output)[1]) == pytest.approx(33.10, abs=0.05)
    ours, gap = map(
        float, re.search(r"25% \(not fitted\) +(\S+).*\s+Difference +(\S+)", output).groups()
    )
    assert gap == pytest.approx(ours - 36.99, abs=0.011) and ours > 36


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ("dataset=lidc --to 90 dose=0.1", "no photon count gives FBP 90.00 dB"),
        ("dataset=lidc --to high", "a PSNR such as 33.1"),
        ("dataset=lidc dose=0.5", "published doses are 0.1, 0.25"),
        ("dataset=lidc --to pairs", "no real low-dose images"),
        ("dataset=lidc simulation.photons=1e5,1e6", "one value"),
    ],
)
def test_a_target_that_cannot_be_met(cli, archives, arguments, mend):
    assert mend in cli("calibrate", "--data", archives, *OPTIONS, *arguments.split(), code=2)


def test_a_sweep_fits_once_and_a_given_count_wins(run, archives):
    arguments = "experiment=paper", "--data", archives, "table=1", "method=fbp", "figures=false"
    arguments += "dose=0.1", *OPTIONS
    assert "will be fitted first" in run(*arguments, "--dry-run")
    assert run(*arguments).count("fitting the photon count") == 2
    assert "fitted to the noise of real pairs" in Path("out/tables/table1.md").read_text()
    again = run(*arguments, "protocol=soft-tissue")
    assert "fitting" not in again and "0 to run" in again
    run(*arguments, "simulation.photons=2e5", "datasets.lidc.photons=3e5")
    photons = load("out").rows.groupby("dataset").photons.first().to_dict()
    assert photons == {"lidc": 3e5} | dict.fromkeys(("mayo2016", "mayo2020", "ctspine1k"), 2e5)
    assert "was fitted" not in Path("out/tables/table1.md").read_text()


def test_a_count_that_cannot_be_fitted_is_said_to_be_so(run, archives):
    run("--data", archives / "hub/raw_data/volumes/MSD-T10", "dataset=ctspine1k", "method=fbp")
    assert "not fitted, since it has no patient outside" in Path("out/tables/table1.md").read_text()
