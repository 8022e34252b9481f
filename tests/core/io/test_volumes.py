import gzip
from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import SimpleITK

from frequencyct import InputError, read_series
from frequencyct.io import find_series

HU = np.random.default_rng(0).integers(-1000, 900, (3, 16, 20)).astype(np.int16)


def volume(hu=HU):
    """Columns run to the left, rows to the back, and slices to the head."""
    return nibabel.Nifti1Image(hu.T, np.diag([-0.7, -0.8, 2.5, 1]))


def test_all_48_orientations_are_viewed_the_same(tmp_path):
    for axes, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        volume().as_reoriented(np.array([axes, signs]).T).to_filename(tmp_path / "a.nii")
        (series,) = read_series(tmp_path)
        assert series.pixel_mm == (0.8, 0.7) and series.positions_mm == (0, 2.5, 5)
        np.testing.assert_array_equal(series.hu, HU)
        np.testing.assert_array_equal(series.read([2, 0]), HU[[2, 0]])


def test_scaling_units_and_spare_axes(tmp_path):
    image = nibabel.Nifti1Image((HU.T[..., None] + 1024) * 2, np.diag([-7e-4, -8e-4, 1e-3, 1]))
    image.header.set_slope_inter(0.5, -1024)
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "1.3.6.nii.gz")
    volume(HU[0]).to_filename(tmp_path / "flat.nii")
    scaled, flat = sorted(read_series(tmp_path), key=len, reverse=True)
    assert (scaled.patient_id, scaled.pixel_mm) == ("1.3.6", (0.8, 0.7))
    np.testing.assert_array_equal(scaled.hu, HU)
    np.testing.assert_array_equal(flat.hu, HU[:1])


def test_masks_are_left_out_and_folders_name_volumes_that_share_a_name(tmp_path):
    for patient in ("s1", "s2"):
        (tmp_path / patient).mkdir()
        volume().to_filename(tmp_path / patient / "ct.nii.gz")
        volume((HU > 0).astype(np.uint8)).to_filename(tmp_path / patient / "liver.nii.gz")
    catalog = find_series(tmp_path)
    assert {series.patient_id for series in catalog.series} == {"s1/ct", "s2/ct"}
    assert catalog.left_out == {"mask": 2}


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.95])
def test_a_cut_file_is_an_error_whichever_slice_is_wanted(tmp_path, name, kept):
    volume().to_filename(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_series(tmp_path)[0].read([0])


def test_nan_is_an_error(tmp_path):
    volume(np.where(HU > 800, np.nan, HU)).to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match="NaN"):
        read_series(tmp_path)[0].read([0])


def test_a_flipped_bit_is_caught_by_gzips_checksum(tmp_path):
    packed = bytearray(gzip.compress(volume(np.tile(HU, (200, 1, 1))).to_bytes(), compresslevel=0))
    packed[5000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(packed)
    with pytest.raises(InputError, match="is damaged"):
        read_series(tmp_path)[0].read([0])


def itk_volume(hu=HU):
    image = SimpleITK.GetImageFromArray(hu)
    image.SetSpacing((0.7, 0.8, 2.5))
    return image


@pytest.mark.parametrize("name", ["1.3.6.mhd", "a.mha", "a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("compress", [False, True])
def test_metaimage_and_nrrd_read_and_are_labelled_as_nifti_is(tmp_path, name, compress):
    volume().to_filename(tmp_path / "other.nii")
    (folder := tmp_path / "é ct").mkdir()
    for code in ("LPS", "RAI", "PSL"):
        SimpleITK.WriteImage(SimpleITK.DICOMOrient(itk_volume(), code), folder / name, compress)
        catalog = find_series(folder)
        (series,) = catalog.series
        assert series.pixel_mm == (0.8, 0.7) and series.positions_mm == (0, 2.5, 5)
        np.testing.assert_array_equal(series.hu, HU)
        assert series.patient == read_series(tmp_path / "other.nii")[0].patient
        assert series.patient.startswith("patient-") and not catalog.left_out


@pytest.mark.parametrize(("name", "data"), [("a.mhd", "a.raw"), ("a.mha",) * 2, ("a.nrrd",) * 2])
def test_a_cut_or_absent_data_file_is_an_error(tmp_path, name, data):
    SimpleITK.WriteImage(itk_volume(), tmp_path / name)
    (tmp_path / data).write_bytes((tmp_path / data).read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_series(tmp_path)[0].read([0])
    if data != name:
        (tmp_path / data).unlink()
        with pytest.raises(InputError, match="Copy both files"):
            read_series(tmp_path)


def test_colour_and_time_series_are_left_out(tmp_path):
    SimpleITK.WriteImage(itk_volume(), tmp_path / "a.nrrd")
    SimpleITK.WriteImage(SimpleITK.Compose([itk_volume()] * 3), tmp_path / "colour.mha")
    SimpleITK.WriteImage(SimpleITK.JoinSeries([itk_volume()] * 2), tmp_path / "time.nrrd")
    assert find_series(tmp_path).left_out == {"no single volume": 2}
