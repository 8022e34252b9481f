"""Patients' IDs, and the names of their files and folders, stay out of the results."""

import csv
import shutil
from pathlib import Path

import pytest

from frequencyct.experiments import load

SECRETS = "Okonkwo", "MRN4471", "Lindqvist", "Haddad", "Moreau"
DATA = {"data": ["Okonkwo"]}


@pytest.fixture(autouse=True)
def ward(in_a_scratch_folder, save, scan_of, write_dicom):
    tags = {"PatientID": "MRN4471", "PatientName": "Wei", "PatientIdentityRemoved": None}
    write_dicom(Path("Okonkwo/1.dcm"), scan_of("a")[0], **tags)
    save("Okonkwo/Lindqvist/Haddad.nii", scan_of("b", 2))
    save("Okonkwo/Moreau.nii", scan_of("c", 1))


def scored(found):
    return {pick.series.patient: pick.indices for pick in found.scored(False)}


def test_no_id_reaches_the_results_or_the_terminal(run):
    chosen = "datasets.Okonkwo.patients=[MRN4471,Haddad]", "dataset.training_patients=Moreau"
    output = run("--data", "Okonkwo", "dataset=Okonkwo", *chosen, "method=fbp", "dose=0.1")
    rows = load("out").rows
    assert set(rows.dataset) == {"data"} and rows.patient.nunique() == 2
    files = [file for file in Path("out").rglob("*") if file.is_file()]
    for secret in SECRETS:
        assert secret not in output
        assert not [f for f in files if secret.encode() in f.read_bytes() or secret in str(f)]


def test_labels_are_looked_up_and_choose_patients_as_ids_do(cli, dataset):
    table = list(csv.DictReader(cli("patients", "--data", "Okonkwo").splitlines()))
    labels = {row["id"]: row["label"] for row in table}
    assert labels.keys() == {"MRN4471", "Haddad", "Moreau"}
    assert "Okonkwo/Lindqvist/Haddad.nii" in {row["path"] for row in table}
    for folder, name in (("Okonkwo", "Haddad"), ("data", labels["Haddad"])):
        found = dataset(f"dataset={folder}", f"datasets.{folder}.patients={name}", **DATA)
        assert scored(found) == {labels["Haddad"]: [0, 1]}
        assert found.label_of(name) == labels["Haddad"]
        Path("list.csv").write_text(f"dataset,patient,slice\n{folder},{name},1\n")
        assert scored(dataset(slices=Path("list.csv"), **DATA)) == {labels["Haddad"]: [1]}


def test_labels_survive_moving_and_renaming(dataset):
    before = scored(dataset(**DATA))
    shutil.move("Okonkwo/Lindqvist/Haddad.nii", "Okonkwo/x.nii")
    shutil.move("Okonkwo", "ct")
    assert scored(dataset()) == before and all(label.startswith("patient-") for label in before)


def test_the_user_can_ask_for_the_originals_and_no_cell_or_fit_changes(run):
    arguments = "--data", "Okonkwo", "dataset.training_patients=[Moreau,Haddad]", "dose=0.1"
    run(*arguments, "method=noise2inverse", "budget=smoke")
    assert "0 to run" in run(
        *arguments, "method=noise2inverse", "budget=smoke", "dataset.labels=original"
    )
    rows = load("out").rows
    assert (set(rows.dataset), set(rows.patient)) == ({"Okonkwo"}, {"MRN4471"})


def test_a_folder_keeps_its_name_only_if_every_identity_was_removed(data, dataset, save, scan_of):
    assert dataset().name == "ct"
    save("ct/one more.nii", scan_of("d"))
    assert dataset().name == "data"
