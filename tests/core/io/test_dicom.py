import subprocess
import sys
from functools import partial
from importlib.resources import files

import imagecodecs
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
    reasons = [*others, "repeats a position", "no CT image file"]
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


@pytest.mark.parametrize("removed", [None, "NO"])
@pytest.mark.parametrize("name", [None, "Jane", "J Doe", "007"])
def test_an_id_is_a_label_only_if_the_identity_was_removed(tmp_path, write_dicom, removed, name):
    for study in "12":
        tags = {"PatientID": "007", "PatientName": name, "StudyInstanceUID": f"1.{study}"}
        write_dicom(tmp_path / "open" / study, HU, **tags)
        write_dicom(tmp_path / "ward" / study, HU, **tags, PatientIdentityRemoved=removed)
    assert {series.patient for series in read_series(tmp_path / "open")} == {"007"}
    ((label, given),) = {(s.patient, s.patient_id) for s in read_series(tmp_path / "ward")}
    assert label.startswith("patient-") and given == "007"


@pytest.mark.parametrize("study", [None, "1.2.3"])
def test_pseudonyms_need_no_study_of_their_own_and_survive_a_move(tmp_path, write_dicom, study):
    for number in (1, 2):
        tags = {"PatientID": f"MRN{number}", "StudyInstanceUID": study}
        write_dicom(tmp_path / "a" / str(number), HU + number, **tags, PatientIdentityRemoved=None)
    before = {series.patient: series.patient_id for series in read_series(tmp_path / "a")}
    moved = read_series((tmp_path / "a").rename(tmp_path / "b"))
    assert len(before) == 2 and before == {series.patient: series.patient_id for series in moved}


@pytest.mark.parametrize(
    ("tags", "kept"),
    [
        *(({"RescaleType": unit}, False) for unit in ("mg/ml", "100ug/cm3", "HU_MOD", "EDW")),
        *(({"RescaleType": unit}, True) for unit in ("HU", "US", "Houndsfield Unit", "")),
        *(
            ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", *terms]}, kept)
            for terms, kept in [
                (["CT_SOM5 MIP"], False),
                (["MIN IP"], False),
                (["CT_SOM7 SPI DUAL", "STD", "VNC"], False),
                (["MAT_SPECIFIC"], False),
                (["BLOOD_VOLUME"], False),
                (["CT_SOM5 MPR"], False),
                (["CT_SOM5 SPI"], True),
                (["CT_SOM5 SPO"], True),
                (["LOSSY_COMPRESSED"], True),
                (["VMI"], True),
                ([], True),
            ]
        ),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL", "NEW_VENDOR_TERM"]}, True),
    ],
)
def test_only_plain_slices_in_hu_are_kept(tmp_path, write_dicom, tags, kept):
    write_dicom(tmp_path / "a", HU)
    write_dicom(tmp_path / "b", HU + 1, SeriesInstanceUID="1.2", **tags)
    assert len(read_series(tmp_path)) == 1 + kept


def slabs(*spans):
    """Frames as (z, tags): each span is one acquisition."""
    return [(z, {"AcquisitionNumber": k}) for k, span in enumerate(spans, 1) for z in span]


def phases(order, tag="NominalPercentageOfCardiacPhase"):
    return [(z, {tag: phase} if tag else {}) for phase, z in order]


BY_PHASE = [(phase, z) for phase in (10, 40) for z in range(4)]
BY_POSITION = sorted(BY_PHASE, key=lambda frame: frame[1])
TILT = [0.005 - 1e-6, 0.005 + 1e-6]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (slabs((0, 1, 2, 3), (4, 5, 6, 7), (7, 8, 9, 10)), [[0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11]]),
        (slabs((3, 2, 1), (6, 5, 4)), [[2, 1, 0, 5, 4, 3]]),
        (slabs(*[[z] for z in range(5)]), [[0, 1, 2, 3, 4]]),
        (slabs((0, 1, 2, 3), (2,)), [[0, 1, 2, 3]]),
        (slabs((0,), (0,), (0,)), [[0], [1], [2]]),
        (slabs((0, 2, 4, 6), (1, 3, 5, 7)), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (slabs((0, 2, 4, 6, 1, 3, 5, 7)), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (slabs((0, 2, 4, 6), (3, 5, 7, 9)), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (slabs((0, 1, 2, 3, 3, 2, 1, 0)), [[0, 1, 2, 3], [7, 6, 5, 4]]),
        (phases(BY_PHASE), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (phases(BY_PHASE, None), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (phases(BY_POSITION), [[0, 2, 4, 6], [1, 3, 5, 7]]),
        (phases(BY_POSITION, None), [[0, 2, 4, 6], [1, 3, 5, 7]]),
        (
            [(z, {"ImageOrientationPatient": [1, TILT[z % 2], 0, 0, 1, 0]}) for z in range(4)],
            [[0, 1, 2, 3]],
        ),
        ([(z, {"PixelSpacing": [0.68355 + (-1) ** z * 1e-6] * 2}) for z in range(2)], [[0, 1]]),
    ],
)
def test_a_series_is_split_into_its_stacks_and_no_further(tmp_path, write_dicom, frames, expected):
    for number, (z, tags) in enumerate(frames):
        write_dicom(tmp_path / str(number), HU + number, z=z, InstanceNumber=number + 1, **tags)
    assert sorted((s.hu[:, 0, 0] + 1000).tolist() for s in read_series(tmp_path)) == expected


@pytest.mark.parametrize("ends", [(4000, 4095), (4095, 4000)])
def test_a_range_of_padding_becomes_air_and_metal_stays(tmp_path, write_dicom, ends):
    hu = np.random.default_rng(0).integers(4000, 4096, (24, 24)) - 1024
    hu[4:-4, 4:-4], hu[12, 12] = HU[:, :16], 3000
    data = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", hu))
    data.add_new("PixelPaddingValue", "US", ends[0])
    data.add_new("PixelPaddingRangeLimit", "US", ends[1])
    data.save_as(tmp_path / "a.dcm")
    expected = np.pad(hu[4:-4, 4:-4], 4, constant_values=-1000)
    np.testing.assert_array_equal(read_series(tmp_path)[0].hu[0], expected)


def compressed(path, syntax, packed):
    data = pydicom.dcmread(path)
    data.file_meta.TransferSyntaxUID = syntax
    data.PixelData = pydicom.encaps.encapsulate([packed])
    data["PixelData"].is_undefined_length, data["PixelData"].VR = True, "OB"
    pydicom.dcmwrite(path, data, implicit_vr=False, little_endian=True, force_encoding=True)
    return path


@pytest.mark.parametrize("intercept", [-1024, 0])
@pytest.mark.parametrize(
    ("syntax", "encode", "tolerance"),
    [
        ("51", partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12), 2),
        ("110", partial(imagecodecs.jpegxl_encode, lossless=True), 0),
        ("201", partial(imagecodecs.htj2k_encode, reversible=True), 0),
    ],
)
def test_12_bit_jpeg_jpeg_xl_and_htj2k(tmp_path, write_dicom, syntax, encode, tolerance, intercept):
    path = write_dicom(tmp_path / "a", HU, RescaleIntercept=intercept, BitsStored=12, HighBit=11)
    packed = encode((HU - intercept).astype(np.int16).view(np.uint16) & 0xFFF)
    (series,) = read_series(compressed(path, f"1.2.840.10008.1.2.4.{syntax}", packed))
    assert np.quantile(abs(series.hu[0] - HU), 0.99) <= tolerance


@pytest.mark.parametrize(("syntax", "named"), [("51", "pip install imagecodecs"), ("102", "MPEG")])
def test_an_absent_decoder_is_named(tmp_path, write_dicom, monkeypatch, syntax, named):
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    path = compressed(write_dicom(tmp_path / "a", HU), f"1.2.840.10008.1.2.4.{syntax}", b"xx")
    with pytest.raises(InputError, match=named) as error:
        read_series(path)[0].read([0])
    assert "damaged" not in str(error.value)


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


def test_stored_values_under_an_intercept_of_0_need_the_offset(tmp_path, write_dicom, body):
    path = write_dicom(tmp_path / "a.dcm", body + 1024, RescaleIntercept=0)
    with pytest.raises(InputError, match="hu_offset=-1024"):
        read_series(path)
    np.testing.assert_array_equal(read_series(path, hu_offset=-1024)[0].hu[0], body.round())


def test_a_users_folder_named_dl_does_no_harm(tmp_path):
    (tmp_path / "dl").mkdir()
    code = "import sys; sys.path.insert(0, '.'); import frequencyct.io.dicom_file, dl"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_user_can_vouch_for_a_unit_but_not_for_a_material_map(tmp_path, write_dicom):
    write_dicom(tmp_path / "a", HU, RescaleType="normalized")
    iodine = {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "IODINE"], "RescaleType": "mg/ml"}
    write_dicom(tmp_path / "b", HU + 1, SeriesInstanceUID="1.2", **iodine)
    with pytest.raises(InputError, match="hu_offset=0"):
        read_series(tmp_path)
    assert [series.files[0].name for series in read_series(tmp_path, hu_offset=0)] == ["a"]


@pytest.mark.parametrize(
    ("step_mm", "tags"),
    [
        (2, lambda k: {"InstanceNumber": sorted(range(24), key=str).index(k)}),
        (2, lambda k: {"NominalPercentageOfCardiacPhase": [75, 74, 75, 76][k // 6]}),
        (0.009, lambda k: {"PixelSpacing": [0.009, 0.009]}),
    ],
    ids=["numbered in the order of file names", "a phase that wavers", "micro-CT"],
)
def test_one_even_stack_stays_whole(tmp_path, write_dicom, step_mm, tags):
    for k in range(24):
        write_dicom(tmp_path / str(k), HU, z=round(k * step_mm, 3), **tags(k))
    (series,) = read_series(tmp_path)
    assert [int(file.name) for file in series.files] == list(range(24))
