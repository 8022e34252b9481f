import subprocess
import sys
from importlib.resources import files

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from frequencyct import InputError, read_series
from frequencyct.io import find_series

HU = np.arange(-1000.0, 920, 5).reshape(16, 24)
SAMPLES = files("data_store") / "data"


def test_slices_are_ordered_by_position_and_rescaled_one_by_one(tmp_path, write_dicom):
    write_dicom(
        tmp_path / "a.dcm",
        HU + 20,
        z=10,
        InstanceNumber=1,
        RescaleSlope=2.5,
        RescaleIntercept=-1000,
    )
    write_dicom(tmp_path / "deep" / "B", HU, z=-100, InstanceNumber=2, RescaleIntercept=0)
    write_dicom(tmp_path / "c.IMA", HU + 10, z=9, InstanceNumber=3)
    (series,) = read_series(str(tmp_path))
    assert series.hu.dtype == np.float32 and series.positions_mm == (-100, 9, 10)
    np.testing.assert_array_equal(series.hu, [HU, HU + 10, HU + 20])


@pytest.mark.parametrize(
    ("orientation", "stored", "spacing"),
    [
        ([1, 0, 0, 0, 1, 0], HU, [1, 2]),
        ([-1, 0, 0, 0, -1, 0], HU[::-1, ::-1], [1, 2]),
        ([1, 0, 0, 0, -1, 0], HU[::-1], [1, 2]),
        ([0, 1, 0, 1, 0, 0], HU.T, [2, 1]),
        ([0, -1, 0, 1, 0, 0], HU[::-1].T, [2, 1]),
        ([1, 0, 0, 0, 0.9397, -0.342], HU, [1, 2]),
    ],
)
def test_any_patient_position_is_viewed_the_same(
    tmp_path, write_dicom, orientation, stored, spacing
):
    for z in (5, 0):
        tags = {"ImageOrientationPatient": orientation, "PixelSpacing": spacing}
        write_dicom(tmp_path / f"{z}.dcm", stored + z, z=z, **tags)
    (series,) = read_series(tmp_path)
    assert (series.shape, series.pixel_mm) == ((16, 24), (1, 2))
    np.testing.assert_array_equal(series.hu, [HU, HU + 5])


@pytest.mark.parametrize(
    ("value", "tag"), [(-3024, None), (-2048, 0), (-1500, 77), (3000, 4024), (0, 1024)]
)
def test_padding_becomes_air_whatever_the_tag_says(tmp_path, write_dicom, value, tag):
    hu = np.full((16, 16), 40.0)
    hu[8, 8], hu[9, 9] = max(value, 0), -1050  # Real values, one of them equal to the padding.
    padded = np.pad(hu, 4, constant_values=value)
    data = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", padded))
    if tag is not None:
        data.add_new("PixelPaddingValue", "SS", tag)
    data.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(
        read_series(tmp_path)[0].hu[0], np.pad(hu, 4, constant_values=-1000)
    )


def test_what_is_no_axial_slice_is_left_out_and_counted(tmp_path, write_dicom):
    others = {
        "localizer": {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        "not axial": {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]},
        "reformat": {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"]},
        "intensity projection": {"ImageType": ["DERIVED", "SECONDARY", "MIP"]},
        "not in HU": {"RescaleType": "MGML"},
        "screen capture": {"SOPClassUID": uid.SecondaryCaptureImageStorage},
        "DICOM, but no CT image": {"SOPClassUID": uid.MRImageStorage, "Modality": "MR"},
    }
    for z, tags in enumerate([{}, *others.values()]):
        write_dicom(tmp_path / f"{z}.dcm", HU, z=z, **tags)
    (tmp_path / "copy.dcm").write_bytes((tmp_path / "0.dcm").read_bytes())
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "._0.dcm").write_bytes(b"\0\5\x16\7")
    (tmp_path / "loop").symlink_to(tmp_path)
    catalog = find_series(tmp_path)
    assert [series.positions_mm for series in catalog.series] == [(0,)]
    reasons = [*others, "repeats a position", "not DICOM or NIfTI"]
    assert catalog.left_out == dict.fromkeys(reasons, 1)


def test_series_and_passes_in_one_folder_are_told_apart(tmp_path, write_dicom):
    for z in range(2):
        write_dicom(tmp_path / f"a{z}", HU, z=z, AcquisitionNumber=1)
        write_dicom(tmp_path / f"b{z}", HU + 1, z=z, AcquisitionNumber=2)
        write_dicom(tmp_path / f"c{z}", HU + 2, z=z, SeriesInstanceUID="1.2", AcquisitionNumber=z)
        write_dicom(tmp_path / f"d{z}", HU + 3, z=z, PatientID="p2")
    found = {(one.patient, *(one.hu[:, 0, 0] + 1000).tolist()) for one in read_series(tmp_path)}
    assert found == {("p1", 0, 0), ("p1", 1, 1), ("p1", 2, 2), ("p2", 3, 3)}


def test_patients_who_share_a_placeholder_id_stay_apart(tmp_path, write_dicom):
    for study in "12":
        write_dicom(tmp_path / study, HU, PatientID="Anonymous", StudyInstanceUID=f"1.{study}")
    assert len({series.patient for series in read_series(tmp_path)}) == 2


@pytest.mark.parametrize(
    ("tags", "shown"),
    [
        ({}, True),
        ({"PatientName": "007"}, True),
        ({"PatientName": "Anonymous"}, True),
        ({"PatientName": "Doe^Jane"}, False),
        ({"PatientBirthDate": "19700101"}, False),
    ],
)
def test_an_identified_patient_gets_a_pseudonym(tmp_path, write_dicom, tags, shown):
    for study in "12":
        write_dicom(tmp_path / study, HU, PatientID="007", StudyInstanceUID=f"1.{study}", **tags)
    (label,) = {series.patient for series in read_series(tmp_path)}
    assert label == "007" if shown else label.startswith("patient-")


def test_an_enhanced_file_gives_its_frames(tmp_path, write_dicom):
    def group(name, **tags):
        item, holder = Dataset(), Dataset()
        item.update(tags)
        setattr(holder, name, [item])
        return holder

    shared = group("PixelMeasuresSequence", PixelSpacing=[0.5, 0.5])
    shared.update(group("PixelValueTransformationSequence", RescaleSlope=5, RescaleIntercept=-1000))
    write_dicom(
        tmp_path / "all.dcm",
        np.stack([HU + 1005, HU + 1000]) / 5,
        SOPClassUID=uid.EnhancedCTImageStorage,
        RescaleIntercept=None,
        PixelSpacing=None,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            group("PlanePositionSequence", ImagePositionPatient=[0, 0, z]) for z in (2, 1)
        ],
    )
    (series,) = read_series(tmp_path)
    assert series.pixel_mm == (0.5, 0.5)
    np.testing.assert_array_equal(series.hu, [HU, HU + 5])


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.DeflatedExplicitVRLittleEndian])
def test_compression_changes_nothing(tmp_path, write_dicom, syntax):
    hu = np.random.default_rng(0).integers(-1000, 500, (64, 64))
    data = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", hu, RescaleIntercept=0))
    if syntax.is_compressed:
        data.compress(syntax)
    data.file_meta.TransferSyntaxUID = syntax
    data.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(read_series(tmp_path)[0].hu[0], hu)


def test_signed_jpeg_2000_equals_its_uncompressed_twin():
    plain, packed = (read_series(SAMPLES / n)[0].hu for n in ("693_UNCR.dcm", "693_J2KR.dcm"))
    assert np.array_equal(plain, packed) and plain.min() >= -1024 and plain.max() == 1468


@pytest.mark.parametrize("name", ["693_UNCR.dcm", "693_J2KR.dcm"])
@pytest.mark.parametrize("kept", [0, 100, 140, 200, 400, 1001, 50_000, -20])
def test_a_file_cut_anywhere_is_an_error_that_names_it(tmp_path, name, kept):
    (tmp_path / "good.dcm").write_bytes((SAMPLES / name).read_bytes())
    (tmp_path / "cut.dcm").write_bytes((SAMPLES / name).read_bytes()[:kept])
    with pytest.raises(InputError, match=r"cut\.dcm is damaged"):
        read_series(tmp_path)


@pytest.mark.parametrize("tag", ["PixelSpacing", "RescaleIntercept"])
def test_a_missing_scale_is_never_guessed(tmp_path, write_dicom, tag):
    with pytest.raises(InputError, match=f"no {tag}"):
        read_series(write_dicom(tmp_path / "a.dcm", HU, **{tag: None}))


def test_a_huge_image_is_refused_from_its_header(tmp_path, write_dicom):
    with pytest.raises(InputError, match="past the limit"):
        read_series(write_dicom(tmp_path / "a.dcm", HU, Rows=60_000))


def test_values_that_cannot_be_hu_give_a_warning(tmp_path, write_dicom):
    (series,) = read_series(write_dicom(tmp_path / "a.dcm", HU + 1024, RescaleIntercept=0))
    with pytest.warns(UserWarning, match="do not look like HU"):
        series.read([0])


def test_a_users_folder_named_dl_does_no_harm(tmp_path):
    (tmp_path / "dl").mkdir()
    code = "import sys; sys.path.insert(0, '.'); import frequencyct.io.dicom_file, dl"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
