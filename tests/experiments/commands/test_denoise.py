"""``frequencyct denoise``."""

import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
import tifffile
from scipy import ndimage

from frequencyct import Geometry, Scan, read_series
from frequencyct.io.scanner import Scanner
from frequencyct.simulate import phantoms, simulate_scan
from frequencyct.tomography.counts import CountModel

QUICK = "methods.adaptct.steps=20"
PACKAGED = Path(str(files("data_store"))) / "data"


@pytest.fixture
def shifted(plugin):
    """A method that adds 7 HU, and notes each call."""
    return plugin("open('calls', 'a').write('x')", "return scan.image + 7")


def errors(path):
    found = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace")
    return {line for line in found.stderr.splitlines() if line.startswith("Error")}


def check_derived(cli, source, shifted):
    cli("denoise", source, "same.dcm", "--method", "fbp", "--overwrite")
    cli("denoise", source, "new.dcm", *shifted, "--overwrite")
    old, same, new = map(pydicom.dcmread, (source, "same.dcm", "new.dcm"))
    assert np.array_equal(same.pixel_array, old.pixel_array)
    seen = [SimpleITK.ReadImage(str(path)) for path in (source, "new.dcm")]
    for name in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(seen[0], name)() == getattr(seen[1], name)()
    hu = read_series("new.dcm")[0].hu
    tissue = abs(hu) < 900
    assert np.array_equal(hu[tissue], read_series(source)[0].hu[tissue] + 7)
    before, after = map(SimpleITK.GetArrayFromImage, seen)
    assert ((after - before)[abs(after) < 900] == 7).all()
    for name in ("PatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert new.get(name) == old.get(name)
    for name in ("SOPInstanceUID", "SeriesInstanceUID"):
        assert len({one.get(name) for one in (old, same, new)}) == 3
    assert new.file_meta.MediaStorageSOPInstanceUID == new.SOPInstanceUID
    assert new.ImageType[0] == "DERIVED" and "research" in new.SeriesDescription
    if shutil.which("dciodvfy"):
        assert errors("new.dcm") <= errors(source)
    return old, new


@pytest.mark.parametrize("name", ["explicit_VR-UN.dcm", "693_UNCR.dcm", "693_J2KR.dcm"])
def test_dicom_comes_out_as_a_valid_derived_image(name, cli, shifted):
    old, new = check_derived(cli, PACKAGED / name, shifted)
    assert new.pixel_array[0, 0] == old.pixel_array[0, 0]
    assert new.SourceImageSequence[0].ReferencedSOPInstanceUID == old.SOPInstanceUID


def test_an_enhanced_file_keeps_each_frame_in_its_place(cli, plugin):
    data = pydicom.dcmread(PACKAGED / "eCT_Supplemental.dcm")
    shared = data.SharedFunctionalGroupsSequence[0]
    del shared.RealWorldValueMappingSequence
    shared.PixelValueTransformationSequence[0].RescaleType = "HU"
    shared.CTImageFrameTypeSequence[0].FrameType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    data.save_as("a.dcm")
    cli("denoise", "a.dcm", "b.dcm", *plugin("return scan.image + 7"), "hu_offset=0")
    change = pydicom.dcmread("b.dcm").pixel_array - data.pixel_array
    assert set(np.unique(change)) == {0, 7} and (change[data.pixel_array > 1000] == 7).all()
    for number, frame in enumerate(pydicom.dcmread("b.dcm").PerFrameFunctionalGroupsSequence, 1):
        (source,) = frame.DerivationImageSequence[0].SourceImageSequence
        assert source.ReferencedSOPInstanceUID == data.SOPInstanceUID
        assert source.ReferencedFrameNumber == number
    assert not shutil.which("dciodvfy") or errors("b.dcm") <= errors("a.dcm")


def test_noise_far_below_air_is_denoised_and_not_kept_as_padding(cli, plugin, write_dicom, body):
    hu = body.round()
    hu[5, 40], hu[:4, :4] = -1300, -3024
    write_dicom(Path("a.dcm"), hu)
    cli("denoise", "a.dcm", "same.dcm", "--method", "fbp")
    cli("denoise", "a.dcm", "new.dcm", *plugin("return scan.image + 7"))
    same, new = (pydicom.dcmread(name).pixel_array - 1024 for name in ("same.dcm", "new.dcm"))
    assert np.array_equal(same, hu) and (new[5, 40], new[2, 2]) == (-993, -3024)


def test_awkward_real_files(cli, real_data, shifted):
    awkward = real_data / "awkward"
    for source in (*awkward.glob("transfer_syntaxes/*"), *awkward.glob("padding*/*")):
        old, new = check_derived(cli, source, shifted)
    assert np.array_equal(new.pixel_array < -2000, old.pixel_array < -2000)


def test_a_turned_image_is_denoised_upright_and_stored_as_it_came(cli, plugin, write_dicom, body):
    hu = body[:, 5:]
    write_dicom(Path("a.dcm"), hu, ImageOrientationPatient=[0, -1, 0, 1, 0, 0], RescaleSlope=0.5)
    cli("denoise", "a.dcm", "b.dcm", *plugin("return scan.image + torch.arange(96) * 0.5"))
    change = read_series("b.dcm")[0].hu[0] - read_series("a.dcm")[0].hu[0]
    assert np.array_equal(change[45, 20:70], np.arange(20, 70) * 0.5)


def test_values_are_held_within_the_files_bits(cli, plugin, write_dicom, body):
    write_dicom(Path("a.dcm"), body, BitsStored=12, HighBit=11)
    cli(
        "denoise",
        "a.dcm",
        "b.dcm",
        *plugin("scan.image[40, 40:42] += torch.tensor([9e3, -9e3])", "return scan.image"),
    )
    assert np.ptp(pydicom.dcmread("b.dcm").pixel_array) == 4095


def test_a_folder_keeps_its_layout_and_its_series(cli, data):
    (data / "notes.txt").write_text("x")
    assert "Left out 1" in cli("denoise", data, "new", "--method", "fbp")
    old, new = read_series(data), read_series("new")
    assert [(s.patient, s.positions_mm) for s in new] == [(s.patient, s.positions_mm) for s in old]
    assert all(np.array_equal(a.hu, b.hu) and a.uid != b.uid for a, b in zip(old, new, strict=True))
    assert sorted(p.name for p in Path().iterdir()) == ["ct", "new"]


def test_nothing_is_overwritten_unasked(cli, data, shifted):
    Path("new").mkdir()
    for name in ("5.dcm", "mine.txt"):
        Path("new", name).write_text("mine")
    assert "exists" in cli("denoise", data, "new", *shifted, code=2)
    assert Path("new/5.dcm").read_text() == "mine" and not Path("calls").exists()
    cli("denoise", data, "new", *shifted, "--overwrite")
    assert Path("new/mine.txt").read_text() == "mine"
    assert "input itself" in cli("denoise", data / "5.dcm", data, "--overwrite", code=2)
    assert "lies in" in cli("denoise", data, data / "new", code=2)


def test_an_interrupted_series_resumes_to_the_same_result(cli, data, plugin):
    noisy = plugin(
        "open('calls', 'a').write('x')",
        "if len(open('calls').read()) == 4: raise KeyboardInterrupt",
        "return scan.image + 9 * torch.randn(scan.image.shape, generator=rng)",
    )
    cli("denoise", data, "new", *noisy, code=130)
    assert not Path("new").exists()
    assert "6 slices, 3 to run" in cli("denoise", data, "new", *noisy)
    cli("denoise", data, "again", *noisy)
    for a, b in zip(read_series("new"), read_series("again"), strict=True):
        assert np.array_equal(a.hu, b.hu)


def test_a_changed_input_is_not_resumed(cli, data, plugin, write_dicom, body):
    once = plugin(
        "open('calls', 'a').write('x')",
        "assert len(open('calls').read()) != 4",
        "return scan.image",
    )
    assert "AssertionError" in cli("denoise", data, "new", *once, code=1)
    write_dicom(data / "9.dcm", body[::3, ::3] + 99, PatientID="007")
    assert "6 to run" in cli("denoise", data, "new", *once)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_nifti_keeps_its_affine_axes_and_padding(order, cli, shifted, body):
    hu = np.stack([body[:, 4:] + z for z in (0, 3, 6)], 2).round().astype(np.int16)
    hu[:3, :3] = -3024
    affine = np.array([[-3, 0, 0, 9], [0, 2.5, 0, -4], [0, 0, -2, 1], [0, 0, 0, 1]])[:, (*order, 3)]
    nibabel.save(nibabel.Nifti1Image(hu.transpose(order), affine), "a.nii.gz")
    cli("denoise", "a.nii.gz", "b.nii.gz", *shifted)
    new = nibabel.load("b.nii.gz")
    change = new.get_fdata().transpose(np.argsort(order)) - hu
    assert np.array_equal(new.affine, affine) and (change[hu > -900] == 7).all()
    assert not change[:3, :3].any()


@pytest.mark.parametrize(
    ("source", "target"),
    [("a.mhd", "1.3.mhd"), ("a.mha", "b.nhdr"), ("a.nrrd", "b.nrrd"), ("a.nii", "b.nii")],
)
def test_a_volume_comes_back_in_its_own_geometry_and_units(source, target, cli, shifted, body):
    values = (np.stack([body[:, 4:] + z for z in range(3)]).round() + 1024) / 2
    old = SimpleITK.GetImageFromArray(values)
    old.SetSpacing((3, 2.5, 2)), old.SetOrigin((4, 5, 6))
    old.SetDirection((0, 1, 0, -1, 0, 0, 0, 0, 1))
    SimpleITK.WriteImage(old, source)
    cli("denoise", source, target, *shifted, "hu_scale=2", "hu_offset=-1024")
    new = SimpleITK.ReadImage(target)
    for name in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(new, name)() == getattr(old, name)()
    assert ((SimpleITK.GetArrayFromImage(new) - values)[values > 100] == 3.5).all()


def test_dicom_of_stored_values_comes_back_as_stored_values(cli, shifted, write_dicom, body):
    old = pydicom.dcmread(write_dicom(Path("a.dcm"), body + 1024, RescaleIntercept=0)).pixel_array
    cli("denoise", "a.dcm", "b.dcm", *shifted, "hu_offset=-1024")
    assert ((pydicom.dcmread("b.dcm").pixel_array - old)[old > 100] == 7).all()


def test_every_phase_of_a_series_is_written(cli, write_dicom, body):
    for k in range(6):
        write_dicom(Path(f"ct/{k}.dcm"), body + k, z=k % 2, InstanceNumber=k + 1)
    cli("denoise", "ct", "new", "--method", "fbp")
    assert [len(series) for series in read_series("new")] == [2, 2, 2]


def test_slices_along_another_axis_are_named_as_the_cause(cli, plugin, body):
    hu = np.stack([body + z for z in range(20)], 2)
    np.save("a.npy", hu)
    assert "slice_axis=2" in cli("denoise", "a.npy", "b.npy", "pixel_mm=3", code=2)
    ramp = plugin("return scan.image + torch.arange(96)")
    cli("denoise", "a.npy", "b.npy", "pixel_mm=3", "slice_axis=2", *ramp)
    assert (np.load("b.npy") - hu)[48, 30:60, 7] == pytest.approx(np.arange(30, 60), abs=1e-3)
    nibabel.save(nibabel.Nifti1Image(hu[..., :3].transpose(0, 2, 1), np.eye(4)), "coronal.nii")
    assert "coronal or sagittal" in cli("denoise", "coronal.nii", "b.nii", code=2)


@pytest.mark.parametrize(
    ("source", "target"), [("a.npy", "b.tif"), ("a.TIF", "b.npy"), ("a", "b.npy")]
)
def test_arrays_keep_their_shape_and_values(source, target, cli, body):
    hu = np.stack([body[:, 4:] + z for z in range(3)])
    np.save("a.npy", hu)
    tifffile.imwrite("a.TIF", hu, photometric="minisblack")
    Path("a").mkdir()
    for name, page in zip((1, 2, 10), hu, strict=True):
        tifffile.imwrite(f"a/{name}.tif", page)
    cli("denoise", source, target, "--method", "fbp", "pixel_mm=[3,2]")
    assert np.array_equal((np.load if target == "b.npy" else tifffile.imread)(target), hu)


@pytest.mark.parametrize("window", ["hann", "ramp"])
def test_by_default_an_image_gains_3_db_and_keeps_its_mean(window, cli, write_dicom):
    hu = ndimage.zoom(
        ndimage.gaussian_filter(read_series(PACKAGED / "explicit_VR-UN.dcm")[0].hu[0], 2), 0.375
    )
    noisy, clean = (
        simulate_scan(hu, 2.2, 1, photons=n, views=400, bins=280, projector="native")
        for n in (8e3, 1e15)
    )
    image, truth = (
        scan.reconstruct(scan.sinogram, window=window).numpy() for scan in (noisy, clean)
    )
    write_dicom(Path("a.dcm"), image, PixelSpacing=[2.2, 2.2])
    cli("denoise", "a.dcm", "b.dcm", QUICK)
    result = read_series("b.dcm")[0].hu[0]
    assert (result - truth).std() < 0.7 * (image - truth).std()
    assert abs((result - read_series("a.dcm")[0].hu[0]).mean()) < 0.2


def test_a_nearly_noiseless_image_is_left_alone_and_other_units_come_back(cli):
    hu = phantoms.render(phantoms.body(120), Geometry.covering((128, 128), 2.2))
    hu += np.random.default_rng(0).normal(0, 0.5, hu.shape)
    np.save("a.npy", hu)
    np.save("counts.npy", (hu + 1000) * 30)
    cli("denoise", "a.npy", "b.npy", "pixel_mm=2.2", QUICK)
    assert np.sqrt(np.mean((np.load("b.npy") - hu) ** 2)) < 1
    assert "units=other" in cli("denoise", "counts.npy", "c.npy", "pixel_mm=2.2", code=2)
    cli("denoise", "counts.npy", "c.npy", "pixel_mm=2.2", "units=other", QUICK)
    assert np.sqrt(np.mean((np.load("c.npy") / 30 - 1000 - hu) ** 2)) < 1


def test_a_trained_method_is_fitted_once_on_adjacent_slices(cli, data):
    (data / "other.dcm").unlink()
    cli("denoise", data, "b.npy", "--method", "noise2sim", "budget=smoke")
    assert abs(np.load("b.npy") - read_series(data)[0].hu).mean() < 20


@pytest.fixture
def cone():
    """Counts (energies, views, rows, bins), and their geometry file."""
    fan = {"beam": "cone", "source_mm": 200, "detector_mm": 400, "bin_mm": 3}
    geometry = Scanner(**fan).geometry(np.radians(np.arange(90) * 4), 64)
    clean = phantoms.line_integrals(phantoms.body(30), geometry)[None, :, None]
    clean = clean * np.array([[1, 1, 0.9], [0.7, 0.7, 0.6]])[:, None, :, None]
    np.save("counts.npy", CountModel(3e3).counts(clean, 0))
    lines = [f"{key}: {value}".title() for key, value in fan.items()]
    Path("g.yaml").write_text("\n".join([*lines, "arc_degrees: 360", "flat: 3e3", "rings: no"]))
    return clean, geometry


def test_a_cones_rows_and_energies_are_denoised_and_its_central_row_reconstructed(cli, cone):
    clean, geometry = cone
    told = cli(
        *("denoise", "counts.npy", "image.tif", "--geometry", "g.yaml", "--projections", "p.npy"),
        *("--method", "lowpass", "geometry.center=31.5"),
    )
    assert "only the central one, 1, is reconstructed" in told
    saved, images, noisy = (
        np.load("p.npy"),
        tifffile.imread("image.tif"),
        -np.log(np.load("counts.npy") / 3e3),
    )
    assert saved.shape == clean.shape and images.shape == (2, *geometry.shape)
    assert np.median(abs(saved - clean)) < 0.8 * np.median(abs(noisy - clean))
    again = Scan.from_sinogram(saved[1, :, 1], geometry, mu_water=None).image.numpy()
    assert images[1] == pytest.approx(again * geometry.field_of_view(), abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("counts.npy b.npy", "pixel_mm=0.7. For projections"),
        ("counts.npy b.npy pixel_mm=1", "one slice"),
        ("counts.npy b.png --geometry g.yaml", "must end in"),
        ("counts.npy b.npy --geometry g.yaml geometry.centr=3", "Did you mean centre"),
        ("counts.npy b.npy --geometry g.yaml --projections b.npy", "one name"),
        (
            "counts.npy b.npy --geometry g.yaml --projections p.npy --method tv",
            "no projections to save",
        ),
        ("counts.npy b.npy --geometry none.yaml", "no file"),
        ("ct b --method bm4d", "Did you mean bm3d"),
        ("ct b methods.tv.strength=2", "not an option of adaptct"),
        ("ct b pixel_mm=1", "only for slices"),
        ("ct b.npy", "2 series"),
        ("ct/5.dcm b.nii", "source's format"),
        ("ct/5.dcm b.dcm --projections p.npy", "needs measured"),
        ("absent b", "does not exist"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(arguments, message, cli, cone, data):
    before = set(Path().rglob("*"))
    assert message in cli("denoise", *arguments.split(), code=2)
    assert set(Path().rglob("*")) == before
