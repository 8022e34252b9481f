"""Values that are not true HU."""

from importlib.resources import files

import nibabel
import numpy as np
import pytest

from frequencyct import InputError, read_series
from frequencyct.io import find_series, hounsfield


@pytest.fixture(scope="module")
def abdomen():
    return read_series(files("data_store") / "data" / "explicit_VR-UN.dcm")[0].hu[0, ::4, ::4]


def save(path, values):
    array = np.asarray(values, np.float32).T[..., None]
    nibabel.Nifti1Image(array, np.diag([-3, -3, 3, 1])).to_filename(path)
    return path


@pytest.mark.parametrize("padding", [None, -3024, -2048, -1024])
@pytest.mark.parametrize(
    ("scale", "offset"),
    [(1, -1024), (1, -1000), (1, -32768), (1, 1024), (4096, -1024), (1000, 0), (0.1, 0)],
)
def test_other_units_are_refused_until_the_scale_is_given(
    tmp_path, abdomen, scale, offset, padding
):
    outside = np.hypot(*np.indices(abdomen.shape) - 63.5) > 64
    hu = np.where(outside, padding, abdomen) if padding else abdomen
    save(tmp_path / "ct.nii", (hu - offset) / scale)
    for path in (tmp_path, tmp_path / "ct.nii"):
        with pytest.raises(InputError, match="hu_offset"):
            read_series(path)
        (series,) = read_series(path, hu_scale=scale, hu_offset=offset)
        np.testing.assert_allclose(series.hu[0], np.where(hu < -1200, -1000, hu), atol=1e-2)


def test_stored_values_are_not_passed_over_beside_true_hu(tmp_path, abdomen):
    save(tmp_path / "a.nii", abdomen)
    save(tmp_path / "b.nii", abdomen + 1024)
    with pytest.raises(InputError, match=r"b\.nii is not in HU"):
        read_series(tmp_path)


def test_a_scale_makes_no_ct_of_a_mask(tmp_path, abdomen):
    save(tmp_path / "a.nii", (abdomen + 1024) / 4096)
    save(tmp_path / "liver.nii", abdomen > 50)
    assert find_series(tmp_path, hu_scale=4096, hu_offset=-1024).left_out == {"mask": 1}


def test_the_user_can_vouch_for_an_image_of_bone_alone(tmp_path, abdomen):
    path = save(tmp_path / "a.nii", abdomen / 10 + 900)
    assert read_series(path, hu_offset=0)[0].hu.min() > 700


@pytest.mark.parametrize("window", [(-160, 240), (-1000, 400), (-500, 3000)])
def test_a_display_window_is_noticed(tmp_path, abdomen, window):
    (series,) = read_series(save(tmp_path / "a.nii", abdomen.clip(*window)))
    assert series.window_hu[0] == window[0]


def test_no_real_slice_or_part_of_one_and_no_phantom_is_doubted(real_data, body):
    images = [body, body[::3, ::3], body[20:-20, 20:-20]]
    for series in read_series(real_data / "tcia"):
        hu = series.read([0])[0]
        images += [hu, hu[::8, ::8], hu[128:-128, 128:-128], hu[192:-192, 192:-192]]
    assert not any(hounsfield.misplaced_air(hu) or hounsfield.clipped_to(hu) for hu in images)


def test_a_dense_sample_that_fills_the_image_is_in_hu(tmp_path):
    inside = np.hypot(*np.ogrid[-32:32, -32:32]) < 29
    teflon = np.random.default_rng(0).normal(np.where(inside, 950, -1000), 20)
    assert read_series(save(tmp_path / "a.nii", teflon))[0].hu.max() > 950


def test_the_range_that_is_scored_is_no_display_window(tmp_path, abdomen):
    clipped = np.where(abdomen > 200, abdomen * 4, abdomen).clip(-1000, 1000)
    assert np.mean(clipped == 1000) > 0.002
    assert read_series(save(tmp_path / "a.nii", clipped))[0].window_hu is None
