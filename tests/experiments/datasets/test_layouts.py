"""The named datasets, rebuilt from a real slice with each one's folders and headers."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from frequencyct.experiments import load
from frequencyct.experiments.datasets.named import NAMED_DATASETS

ONE = "method=fbp", "dataset.slices_per_patient=1"


def patients(split="test"):
    return sorted({one.patient for one in load("out").plan.slices if one.split == split})


@pytest.mark.parametrize(
    ("dataset", "test", "train"),
    [
        ("mayo2016", ["L333", "L506"], ["L067", "L096"]),
        ("mayo2020", ["C012", "C050", "C121"], ["C002"]),
        ("lidc", ["LIDC-IDRI-0002", "LIDC-IDRI-0004"], ["LIDC-IDRI-0001", "LIDC-IDRI-0003"]),
    ],
)
def test_each_is_found_among_the_others_and_split(run, archives, dataset, test, train):
    arguments = "method=noise2inverse", "budget=smoke", "dose=0.1", "simulation.photons=1e6"
    run("--data", archives, f"dataset={dataset}", *arguments)
    assert (patients(), patients("train")) == (test, train)
    assert len(load("out").rows) == 3 * len(test)


@pytest.mark.parametrize("copy", [False, True])
def test_ctspine1k_has_dots_in_its_ids_and_masks_beside_it(run, archives, anatomy, copy):
    root = archives / "hub"
    if copy:
        for kind, name in (("volumes", "data"), ("labels", "label")):
            for file in (root / "raw_data" / kind).rglob("*.gz"):
                Path("mine", name).mkdir(parents=True, exist_ok=True)
                shutil.copy(file, Path("mine", name))
    arguments = "method=noise2inverse", "budget=smoke", "dose=0.1", "dataset.photons=1e6"
    run("--data", "mine" if copy else root, "dataset=ctspine1k", *arguments)
    assert len(patients()) == 1 and len({*patients(), *patients("train")}) == 5
    assert "1.3.6.1.4.1.9328.50.4.0002" in {*patients(), *patients("train")}
    (file,) = root.glob(f"*/volumes/*/{patients()[0]}.nii.gz")
    expected = anatomy(f"{file.parent.name}/{patients()[0]}")
    assert np.array_equal(load("out").reference(0), expected)


def test_the_fixed_splits_have_the_papers_sizes_and_never_meet():
    found = [f"case_{k}" for k in range(1005)]
    splits = {name: layout.splits(found) for name, layout in NAMED_DATASETS.items()}
    sizes = {name: (len(own["test"]), len(own["train"])) for name, own in splits.items()}
    assert sizes == {
        "mayo2016": (2, 8),
        "mayo2020": (10, 10),
        "lidc": (10, 49),
        "ctspine1k": (10, 38),
        "open": (11, 5),
    }
    for name, own in splits.items():
        assert not set(own["test"]) & {*own["train"], *own["tune"]}
        assert name == "open" or set(own["tune"]) < set(own["train"])


@pytest.mark.parametrize(
    ("choice", "offset", "caption"),
    [
        ((), 0, "(3 mm B30)"),
        (("dataset.kernel=d45",), 50, "(3 mm D45)"),
        (("datasets.mayo2016.thickness_mm=1",), 20, "(1 mm B30)"),
    ],
)
def test_mayo2016s_thickness_and_kernel(run, archives, anatomy, choice, offset, caption):
    run("--data", archives, "dataset=mayo2016", "dose=real", *ONE, *choice)
    results = load("out")
    assert list(results.rows.patient) == ["L333", "L333", "L506", "L506"]
    assert np.array_equal(results.reference(2), anatomy("L506 of 2016", 1) + offset)
    assert np.array_equal(results.image(2), anatomy("L506 of 2016", 1, 20) + offset)
    assert caption in Path("out/tables/table1.md").read_text()
    assert not any(b"Richard" in file.read_bytes() for file in Path("out").rglob("*.*"))


def test_mayo2016_takes_the_thickness_that_is_there(run, archives):
    run("--data", archives / "challenge" / "1mm B30", "dataset=mayo2016", *ONE)
    assert {one.thickness_mm for one in load("out").plan.slices} == {1}


def test_mayo2020s_pairs_and_its_own_l506(run, archives, anatomy):
    output = run("--data", archives, "dataset=mayo2020", "dose=real", "method=fbp")
    assert "no low-dose images match C050" in output and patients() == ["C012", "C121"]
    results = load("out")
    for row in results.rows.query("method == 'fbp'").itertuples():
        assert np.array_equal(results.reference(row), anatomy(row.patient, row.slice))
        assert np.array_equal(results.image(row), anatomy(row.patient, row.slice, 80))
    run("--data", archives, "dataset=mayo2020", "dose=real", "dataset.patients=L506", *ONE)
    assert np.array_equal(load("out").reference(0), anatomy("L506", 1))


def test_only_the_chosen_patients_headers_are_read(run, archives):
    shutil.copytree(archives / "tcia", "tcia")
    next(Path("tcia").rglob("LIDC-IDRI-0700/*/*/1-002.dcm")).write_bytes(b"cut short")
    raw = next(Path("tcia").rglob("C121/*/*projections*"))
    for k in range(30):
        shutil.copy(raw / "1-1.dcm", raw / f"2-{k:02}.dcm")
    (raw / "2-03.dcm").write_bytes(b"cut short")
    run("--data", "tcia", "dataset=lidc,mayo2020", "simulation.photons=1e6", *ONE)
    assert "damaged" in run(
        "--data", "tcia", "dataset=lidc", "dataset.patients=LIDC-IDRI-0700", code=2
    )


def test_a_chosen_test_patient_leaves_the_other_splits(run, archives):
    arguments = "--data", archives, "dataset=mayo2016", "method=noise2inverse", "budget=smoke"
    run(*arguments, "dose=0.1", "dataset.patients=[L067]")
    assert (patients(), patients("train")) == (["L067"], ["L096"])
    run(*arguments, "dose=0.1", "split=tune", "dataset.tuning_patients=L096")
    assert (patients("tune"), patients("train")) == (["L096"], ["L067"])
    assert "L506 would be tested on" in run(*arguments, "dataset.training_patients=L506", code=2)


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ("dataset=lidc dataset.patients=LIDC-IDRI-004", "Did you mean LIDC-IDRI-0004?"),
        ("dataset=lidc dataset.thickness_mm=1", "It has 2.5 mm"),
        ("dataset=lidk", "Did you mean lidc?"),
        ("dataset=lidc datasets.lidk.photons=1e5", "Did you mean lidc?"),
        ("dataset=lidc datasets.lidc.photon=1e5", "Did you mean datasets.lidc.photons?"),
        ("dataset=lidc datasets.lidc.photons=0", "above 0"),
        ("dataset=lidc dose=real", "--low-dose DIR"),
        ("dataset=open", "frequencyct download open"),
    ],
)
def test_a_choice_that_finds_nothing(run, archives, arguments, mend):
    assert mend in run("--data", archives, *ONE, *arguments.split(), code=2)
    assert not Path("out").exists()


def test_other_patients_are_never_taken_for_the_test_set_unasked(run, archives):
    root = archives / "tcia/LIDC-IDRI/LIDC-IDRI-0700"
    assert "datasets.lidc.patients=[A,B]" in run("--data", root, "dataset=lidc", code=2)


def test_a_plain_folder_takes_patients_and_training_patients(sweep):
    sweep("dataset.patients=1e5")
    assert set(load("out").rows.patient) == {"1e5"}
    sweep("dataset.training_patients=[007]", "method=noise2inverse", "budget=smoke")
    assert (patients(), patients("train")) == (["1e5"], ["007"])
    assert "Did you mean 007?" in sweep("dataset.patients=07", code=2)


def test_the_open_set_is_its_listed_slices_however_many_are_there(
    run, real_data, write_dicom, body
):
    listed = pd.read_csv(real_data / "tcia" / "MANIFEST.csv")
    layout = NAMED_DATASETS["open"]
    assert {p: layout.instances(p) for p in layout.rows} == {
        patient: set(own.sop_instance_uid) for patient, own in listed.groupby("patient")
    }
    series = layout.rows["R_006"]["series"]
    write_dicom(Path("more/R_006/a.dcm"), body, PatientID="R_006", SeriesInstanceUID=series)
    output = run("experiment=open", "--data", real_data, "--data", "more", "--dry-run")
    assert "24 slices of 11 patients in the test" in output and "495 cells" in output


def test_a_named_patient_whose_folder_has_only_other_series(run, write_dicom, body):
    write_dicom(Path("data/R_006/1.dcm"), body, PatientID="R_006")
    output = run("dataset=open", "--data", "data", "dataset.patients=[R_006]", code=2)
    assert "patients: R_006 has no series to use" in output
