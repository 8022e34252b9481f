"""No patient is in two splits."""

from pathlib import Path

import nibabel
import numpy as np
import pytest

from frequencyct import read_series
from frequencyct.experiments import load
from frequencyct.experiments.datasets.series_sources import Folder

TRAINED = "method=noise2inverse", "budget=smoke"
END = "113686129632252779806152571225"


@pytest.mark.parametrize(
    ("split", "arguments"),
    [("train", TRAINED), ("tune", ("split=tune",)), ("train", ("split=train",))],
)
def test_a_test_patient_in_another_split_is_refused(
    sweep, splits, write_dicom, body, split, arguments
):
    write_dicom(splits / split / "x.dcm", body, PatientID="007", StudyInstanceUID="1.2.3")
    assert f"{split}/ and test/ both hold 007" in sweep(*arguments, code=2)
    assert not Path("out").exists()
    sweep("method=fbp")  # It learns nothing from the other splits.


def test_a_named_patient_is_matched_across_studies_and_not_named(sweep, splits, write_dicom, body):
    for split, study in (("train", "1.2.3"), ("test", "1.2.4")):
        tags = {"PatientID": "MRN4471", "PatientIdentityRemoved": None, "StudyInstanceUID": study}
        write_dicom(splits / split / "x.dcm", body + len(split), **tags)
    output = sweep(*TRAINED, code=2)
    assert "both hold patient-" in output and "MRN" not in output


def test_one_study_under_two_ids_is_left_out_of_training(sweep, splits, write_dicom, body):
    for split, root in (("train", "1.3.6.7007"), ("test", "1.3.6.5030")):
        tags = {"PatientID": f"as-{split}", "StudyInstanceUID": f"{root}.{END}"}
        write_dicom(splits / split / "x.dcm", body + len(split), **tags)
    assert "as-train is left out of train/: its study is as-test's in test/" in sweep(*TRAINED)
    assert "as-train" not in {one.patient for one in load("out").plan.slices}


def test_short_uid_endings_and_placeholder_ids_are_no_match(sweep, splits, write_dicom, body):
    for split, root in (("train", "1.3.6.7007"), ("test", "1.3.6.5030")):
        tags = {"PatientID": "Anonymous", "StudyInstanceUID": f"{root}.1"}
        write_dicom(splits / split / "x.dcm", body + len(split), **tags)
    assert "7 slices of 3 patients in train/" in sweep(*TRAINED)


def test_a_converted_copy_is_found_by_its_pixels(sweep, splits):
    hu = read_series(splits / "test")[0].hu
    volume = nibabel.Nifti1Image(hu.T[::-1, ::-1], np.diag([3.0, 3, 1, 1]))
    nibabel.save(volume, splits / "train" / "copy.nii.gz")
    assert "and 007 of the test split hold the same slice" in sweep(*TRAINED, code=2)


def test_the_shared_scan_in_the_real_folder_is_found(real_data):
    with pytest.warns(UserWarning, match="is left out of tune/: its study is R_006's"):
        tuning, training = map(Folder(real_data / "tcia", None).all, ("tune", "train"))
    assert {s.patient_id or s.patient for s in tuning.series} == {"A072894", "LIDC-IDRI-0003"}
    assert len({one.patient for one in training.series}) == 5
