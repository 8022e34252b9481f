"""Slices with no object, and copies."""

from pathlib import Path

import numpy as np
import pytest

from frequencyct import InputError, read_series
from frequencyct.experiments.datasets import survey
from frequencyct.io import Series

AIR = np.full((64, 64), -1024.0)


def couch():
    hu = np.random.default_rng(0).normal(-1000, 15, (512, 512))
    hu[400:404, 50:-50], hu[404:440, 50:-50], hu[440:446, 50:-50] = 100, -930, 250
    return hu


def test_the_couch_and_foam_are_no_object_and_a_finger_is():
    hu = couch()
    assert not survey.has_object(hu, (0.8, 0.8))
    hu[100:300, 100:300] = -400
    assert not survey.has_object(hu, (0.8, 0.8))
    hu[350:370, 100:120] = 30
    assert survey.has_object(hu, (0.8, 0.8))


def test_lung_alone_a_dry_skull_and_a_very_noisy_body_are_objects():
    rng, radius = np.random.default_rng(0), np.hypot(*np.ogrid[-256:256, -256:256])
    vessels = np.kron(rng.random((128, 128)) < 0.02, np.ones((4, 4)))
    lung = np.where(radius < 80, rng.normal(-850, 30, radius.shape) + 850 * vessels, -1000)
    skull = np.where(abs(radius - 180) < 6, 1200, -1000)
    noise = rng.normal(0, 450, radius.shape)
    for hu in (lung, skull, np.where(radius < 150, 0, -1000) + noise):
        assert survey.has_object(hu, (0.5, 0.5))
    assert not survey.has_object(noise - 1000, (0.5, 0.5))


def test_every_open_slice_has_an_object(real_data):
    every = read_series(real_data / "tcia")
    assert all(survey.has_object(hu, series.pixel_mm) for series in every for hu in series.hu)


def test_air_is_left_out_before_slices_are_chosen_and_counted(save, scan_of, dataset):
    save("ct/test/a.nii", [*scan_of("a", 3), AIR, AIR, AIR, AIR + 24])
    save("ct/test/empty.nii", [AIR + np.eye(64)])
    save("ct/train/b.nii", [AIR, *scan_of("b", 2)])
    found = dataset("dataset.slices_per_patient=1")
    assert [pick.indices for pick in found.scored(False)] == [[1]]
    assert [pick.indices for pick in found.training(False)] == [[1, 2]]
    assert found.about().notes == [
        "data: 5 slices with no object were left out.",
        "data: 1 training slice with no object was left out.",
    ]


def test_a_dataset_of_air_says_so(save, dataset):
    save("ct/a.nii", [AIR])
    assert "no object" in (why := dataset().absent(False)) and "keep_empty=true" in why
    assert [pick.indices for pick in dataset("dataset.keep_empty=true").scored(False)] == [[0]]


def test_copies_count_once_in_any_format_name_folder_or_part(save, scan_of, dataset, write_dicom):
    first, second = scan_of("a", 6), scan_of("b", 4)
    for z, hu in enumerate(first):
        write_dicom(Path(f"ct/dicom/{z}.dcm"), hu, z=z, PatientID="a")
    save("ct/converted/a copy.nii.gz", first.clip(-1000)[::-1])
    save("ct/part.nii", first[:2], pixel_mm=1)
    save("ct/b.nii", [*second[:3], AIR])
    save("ct/b again.nii", [*second[2:], AIR])
    save("ct/c.nii", [*scan_of("c", 1), AIR])
    found = dataset("dataset.labels=original")
    picks = [(pick.series.patient, pick.indices) for pick in found.scored(False)]
    assert picks == [("a", [0, 1, 2, 3, 4, 5]), ("b", [0, 1, 2]), ("b", [1]), ("c", [0])]
    assert "ct: 9 slices copied from another series were left out." in found.about().notes
    assert (found.label_of("part"), found.label_of("b again")) == ("a", "b")


@pytest.mark.parametrize(
    ("first", "second", "arguments"),
    [
        ("Test/a", "TRAIN/b", ()),
        ("test/a", "Tune/b", ("split=tune",)),
        ("tune/a", "train/b", ("split=tune",)),
        ("a", "b", ("dataset.training_patients=[b]",)),
    ],
)
def test_one_shared_slice_between_splits_is_refused(
    save, scan_of, dataset, first, second, arguments
):
    scan = scan_of("a", 7)
    save(f"ct/{first}.nii", scan[:4])
    save(f"ct/{second}.nii", scan[3:])
    if first == "tune/a":
        save("ct/test/c.nii", scan_of("c"))
    with pytest.raises(InputError, match="hold the same slice"):
        found = dataset("dataset.slices_per_patient=1", *arguments)
        found.scored(False), found.training(False)


def test_long_series_are_read_whole_only_for_a_reason(anatomy, monkeypatch):
    monkeypatch.setattr(survey, "_SAMPLE_PIXELS", 8 * 64**2)
    read = []

    def long(name, numbers, uid):
        def decode(indices):
            read.extend(indices)
            return np.stack([base + numbers[index] for index in indices])

        base, count = anatomy(name), len(numbers)
        return Series(uid, uid, (64, 64), (3, 3), tuple(numbers), (Path(uid),) * count, decode)

    first, other, part = long("a", range(90), "1"), long("b", range(90), "2"), long("a", [7], "3")
    found = survey.Survey()
    assert not found.copied(first, other) and len(found.with_object(first, range(90), 2)) == 90
    assert len(read) < 30
    assert found.copied(part, first) == {0}


def test_two_kernels_of_one_study_are_only_sampled(anatomy, write_dicom, monkeypatch):
    monkeypatch.setattr(survey, "_SAMPLE_PIXELS", 1)
    for z in range(20):
        for number in (1, 2):
            hu = anatomy("a") + z + 20 * number
            write_dicom(Path(f"ct/{number}/{z}.dcm"), hu, z=z, SeriesInstanceUID=f"1.{number}")
    summarised, summary = [], survey._summary
    monkeypatch.setattr(survey, "_summary", lambda *given: summarised.append(1) or summary(*given))
    assert not survey.Survey().copied(*read_series("ct"))
    assert len(summarised) < 20


def test_a_windowed_volume_is_no_reference(save, scan_of, dataset):
    save("ct/a.nii", scan_of("a").clip(-160, 240))
    with pytest.raises(InputError, match="window of -160 to 240 HU"):
        dataset().scored(False)


def test_the_offset_reaches_a_sweep_by_the_folders_own_name(save, scan_of, dataset):
    save("ct/a.nii", scan_of("a") + 1024)
    with pytest.raises(InputError, match=r"dataset\.hu_offset"):
        dataset()
    (pick,) = dataset("datasets.ct.hu_offset=-1024").scored(False)
    assert np.array_equal(pick.series.hu, scan_of("a"))


def test_patients_that_a_kernel_drops_are_named(scan_of, dataset, write_dicom, capsys):
    for patient, kernel in (("a", "B30f"), ("b", "D45f")):
        tags = {"PatientID": patient, "ConvolutionKernel": kernel, "SliceThickness": 3}
        write_dicom(Path(f"ct/{patient}.dcm"), scan_of(patient)[0], **tags)
    dataset("dataset.patients=[a,b]", "dataset.kernel=B30").scored(False)
    assert "no series with kernel=B30: b (only 3 mm D45f)" in capsys.readouterr().err


def test_one_dicom_file_copied_from_between_the_samples_is_found(anatomy, write_dicom, monkeypatch):
    monkeypatch.setattr(survey, "_SAMPLE_PIXELS", 1)
    for z in range(20):
        write_dicom(Path(f"ct/{z}.dcm"), anatomy(f"part {z}"), z=z, PatientID="a")
    write_dicom(Path("ct/copy.dcm"), anatomy("part 5"), z=5, PatientID="b")
    monkeypatch.setattr(survey, "_ALIKE", 0)
    assert survey.Survey().copied(*read_series("ct")) == {5}
