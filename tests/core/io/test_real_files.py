import csv

import numpy as np
import pytest

from frequencyct import InputError, read_series
from frequencyct.io import find_series


def test_every_awkward_file(real_data):
    folder = real_data / "awkward"
    rows = list(csv.DictReader((folder / "EXPECTED.csv").read_text().splitlines()))
    assert len(rows) >= 15
    for row in rows:
        if not row["shape"]:
            with pytest.raises(InputError, match=row["file"]):
                read_series((folder / row["file"]).parent)
            continue
        hu = read_series(folder / row["file"])[0].hu[0]
        if "totalseg" in row["file"]:
            hu = hu[::-1, ::-1].T  # Its figures are for the array as stored.
        r, c = (side // 2 - 16 for side in hu.shape)
        assert "{}x{}".format(*hu.shape) == row["shape"]
        central = hu[r : r + 32, c : c + 32].mean()
        assert central == pytest.approx(float(row["mean_HU_central_32x32"]), abs=1e-3)
        assert hu.max() == float(row["max"])
        assert hu.min() == (float(row["min"]) if float(row["min"]) > -2000 else -1024)


def test_awkward_folders(real_data):
    folder = real_data / "awkward"
    philips = find_series(folder / "philips_export_with_localizer")
    assert [file.name for file in philips.series[0].files] == ["I90", "I100", "I110"]
    assert len(philips.series) == 1 and philips.left_out.total() == 6
    copies = find_series(folder / "transfer_syntaxes")
    assert len(copies.series[0]) == 1 and copies.left_out == {"repeats a position": 4}
    with pytest.raises(InputError, match="not axial: 1"):
        read_series(folder / "coronal_reformat")


def test_nifti_and_dicom_of_one_scan_agree(real_data):
    (nifti,) = read_series(real_data / "awkward/nifti/lidc0001_LAS_slices64-67.nii.gz")
    (dicom,) = read_series(real_data / "tcia/train/LIDC-IDRI-0001")
    assert nifti.pixel_mm == dicom.pixel_mm
    np.testing.assert_array_equal(nifti.hu, dicom.hu[3:7])


def test_every_open_slice_is_found(real_data):
    series = read_series(real_data / "tcia")
    assert (len({one.patient for one in series}), sum(map(len, series))) == (19, 55)
