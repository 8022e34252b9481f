"""Formats that fix the axes and say which frames are views, their links, and their compressions."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import tifffile

from frequencyct import InputError
from frequencyct.io import arrays
from frequencyct.io.projections import Projections
from frequencyct.io.scanner import Scanner
from frequencyct.simulate import phantoms
from frequencyct.units import hu_to_mu

DEGREES = np.arange(60) * 3.0
FLAT, DARK = np.full((4, 2, 48), 9100.0), np.full((4, 2, 48), 100.0)
DETECTOR = "entry/instrument/detector"


def rays(degrees=DEGREES, discs=None, **scanner):
    geometry = Scanner(**scanner).geometry(np.radians(degrees), 48)
    return phantoms.line_integrals(discs or phantoms.body(20), geometry)


def counts(degrees=DEGREES, **scanner):
    return np.stack([9000 * np.exp(-rays(degrees, **scanner)) + 100] * 2, 1)


def assert_is_the_scan(path, **scanner):
    scan = Projections(Path(path), Scanner(rings=False, **scanner))
    assert scan.sinogram(0, 1) == pytest.approx(rays(), abs=1e-4)
    assert np.degrees(scan.geometry.angles) == pytest.approx(DEGREES)
    assert scan.centre == pytest.approx(23.5, abs=0.2)
    return scan


def write(path, named, **options):
    """A value may be a pair of the array and its attributes."""
    with h5py.File(path, "a") as file:
        for name, value in named.items():
            value, attributes = value if isinstance(value, tuple) else (value, {})
            if options:
                file.create_dataset(name, data=value, **options)
            else:
                file[name] = value
            for key, text in attributes.items():
                file[name].attrs[key] = text


def nxtomo(**scanner):
    """Darks, flats, 30 views, an invalid frame, flats, 30 views and two alignment shots."""
    views = counts(**scanner)
    frames = [DARK, FLAT, views[:30], FLAT[:1] * np.nan, FLAT, views[30:], views[[30, 0]]]
    control = np.repeat([2, 1, 0, 3, 1, 0, -1], [len(part) for part in frames])
    degrees = np.zeros(len(control))
    degrees[control == 0], degrees[-2] = DEGREES, 90
    return {
        f"{DETECTOR}/data": np.concatenate(frames),
        f"{DETECTOR}/image_key": np.maximum(control, 0),
        f"{DETECTOR}/image_key_control": control,
        "entry/sample/rotation_angle": (degrees, {"units": "degree"}),
        "entry/data/data": h5py.SoftLink(f"/{DETECTOR}/data"),
    }


def dxchange():
    named = {"data": counts(), "data_white": FLAT, "data_dark": DARK, "theta": DEGREES}
    return {f"exchange/{name}": values for name, values in named.items()}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("variable", [None, "entry", "entry/data/data"])
def test_nxtomo_gives_only_its_views(variable):
    write("scan.nx", nxtomo())
    scan = assert_is_the_scan("scan.nx", variable=variable)
    assert "left out: 3" in scan.summary and scan.length_unit == "bins"
    assert_is_the_scan("scan.nx", variable=variable, arc_degrees=180)


def test_nxtomo_gives_its_units_pixel_size_and_distances():
    named = nxtomo()
    degrees, _ = named["entry/sample/rotation_angle"]
    named["entry/sample/rotation_angle"] = np.radians(degrees), {"units": np.bytes_("rad")}
    named[f"{DETECTOR}/x_pixel_size"] = 6.5, {"units": "micrometres"}
    named[f"{DETECTOR}/distance"] = 0.05, {"units": "m"}
    named["entry/instrument/source/distance"] = -145, {"units": "m"}
    write("scan.nxs", named)
    scan = assert_is_the_scan("scan.nxs")
    assert scan.geometry.bin_mm == pytest.approx(0.0065) and scan.length_unit == "mm"
    assert scan.geometry.beam == "parallel"
    assert assert_is_the_scan("scan.nxs", bin_mm=2).geometry.bin_mm == 2
    phase = Projections(Path("scan.nxs"), Scanner(energy_kev=20, delta_beta=100))
    assert phase.scanner.optics.distance_mm == pytest.approx(50)


def test_nxtomo_with_a_near_source_is_a_cone_beam():
    lengths = {f"{DETECTOR}/x_pixel_size": 2, f"{DETECTOR}/distance": 100}
    lengths["entry/instrument/source/distance"] = -100
    write("scan.nx", nxtomo() | {name: (mm, {"units": "mm"}) for name, mm in lengths.items()})
    scanner = Projections(Path("scan.nx"), Scanner()).scanner
    assert (scanner.beam, scanner.source_mm, scanner.detector_mm) == ("cone", 100, 200)


def test_one_of_several_nxtomo_entries_must_be_chosen():
    write("scan.nx", nxtomo())
    with h5py.File("scan.nx", "a") as file:
        file.copy("entry", "entry2")
        file[f"{DETECTOR}/data"][...] = 1
    with pytest.raises(InputError, match=r"2 scans.*entry2/instrument/detector/data"):
        Projections(Path("scan.nx"), Scanner())
    assert_is_the_scan("scan.nx", variable="entry2")


@pytest.mark.parametrize("kind", ["array", "group", "virtual"])
def test_links_are_followed_and_a_missing_file_is_named(kind):
    Path("raw").mkdir()
    named = nxtomo()
    frames = named.pop(f"{DETECTOR}/data")
    write("raw/frames.h5", {"detector/data": frames})
    if kind == "array":
        named[f"{DETECTOR}/data"] = h5py.ExternalLink("frames.h5", "detector/data")
    if kind == "group":
        for key in ("image_key", "image_key_control"):
            write("raw/frames.h5", {f"detector/{key}": named.pop(f"{DETECTOR}/{key}")})
        named[DETECTOR] = h5py.ExternalLink("frames.h5", "detector")
    named |= {"entry/loop": h5py.SoftLink("/entry"), "entry/log": h5py.ExternalLink("log.h5", "/")}
    write("raw/scan.nxs", named)
    if kind == "virtual":
        layout = h5py.VirtualLayout(frames.shape, frames.dtype)
        layout[:] = h5py.VirtualSource("frames.h5", "detector/data", frames.shape)
        with h5py.File("raw/scan.nxs", "a") as file:
            file.create_virtual_dataset(f"{DETECTOR}/data", layout)
    assert Path("raw/frames.h5").resolve() in [
        file.resolve() for file in assert_is_the_scan("raw/scan.nxs").files
    ]
    Path("raw/frames.h5").unlink()
    with pytest.raises(InputError, match=r"frames\.h5.*is missing"):
        Projections(Path("raw/scan.nxs"), Scanner())


def test_an_array_with_two_names_is_still_the_only_one():
    write("x.h5", {"a/b": rays(), "c": h5py.SoftLink("/a/b")})
    for variable in (None, "c", "a.b"):
        assert np.array_equal(arrays.open_array(Path("x.h5"), variable).read(), rays())


def test_hdf5_filters_are_decoded_in_a_process_that_has_not_loaded_them():
    codecs = "Blosc", "Blosc2", "Bitshuffle", "LZ4", "Zstd", "BZip2"
    for codec in codecs:
        write("x.h5", {codec: np.full((40, 50), 3)}, **getattr(hdf5plugin, codec)())
    code = (
        "import pathlib; from frequencyct.io.arrays import open_array as read;"
        f"print(sum(read(pathlib.Path('x.h5'), name).read().sum() for name in {codecs}))"
    )
    assert float(subprocess.check_output([sys.executable, "-c", code])) == 6 * 6000


def test_a_flat_field_in_quotes_is_still_a_number():
    np.save("x.npy", counts())
    assert_is_the_scan("x.npy", arc_degrees=180, flat="9.1e3", dark="100")


def test_an_absent_filter_is_named():
    with h5py.File("x.h5", "w") as file:
        options = {"compression": 32999, "allow_unknown_filter": True}
        file.create_dataset("exchange/data", (60, 2, 48), "u2", **options)
    with pytest.raises(InputError, match=r"HDF5 filter 32999.*no decoder"):
        Projections(Path("x.h5"), Scanner(arc_degrees=180))


@pytest.mark.parametrize("compression", ["lzw", "zstd", "packbits", "lzma", "jpeg2000", "zlib"])
def test_tiff_compressions(compression):
    values = counts().astype(np.uint16)
    tifffile.imwrite("x.tif", values, photometric="minisblack", compression=compression)
    assert np.array_equal(arrays.open_array(Path("x.tif")).read(), values)


def test_dxchange_follows_each_arrays_axes_attribute():
    named = dxchange()
    named["exchange/data"] = counts().transpose(1, 0, 2), {"axes": "y:theta:x"}
    named["exchange/data_white"] = FLAT.T, {"axes": np.bytes_("x:y:theta_white")}
    named["exchange/data_dark"] = DARK, {"axes": "theta_dark:y:x"}
    write("x.h5", named)
    assert assert_is_the_scan("x.h5").axes == ["rows", "views", "bins"]


def test_an_interior_scan_of_a_plate_is_not_taken_as_transposed():
    plate = [phantoms.Disc(40, x, 0, 200) for x in range(-600, 601, 20)]
    write("x.h5", dxchange() | {"exchange/data": counts(discs=plate)})
    assert Projections(Path("x.h5"), Scanner()).geometry.sinogram_shape == (60, 48)


def test_lodopab_gives_an_image_of_each_sample_on_its_ground_truths_grid():
    scanner = Scanner(bin_mm=260 * 2**0.5 / 65, size=46, pixel_mm=260 / 46)
    geometry = scanner.geometry((np.arange(125) + 0.5) * np.pi / 125, 65)
    bodies = [phantoms.body(radius) for radius in (110, 80, 95)]
    data = np.stack([phantoms.line_integrals(body, geometry) for body in bodies]) / 81.35858
    write(path := Path("observation_test_000.hdf5"), {"data": data})
    with pytest.raises(InputError, match=r"125 views in place of 1000.*arc_degrees=180"):
        Projections(path, Scanner())
    scan = Projections(path, Scanner(arc_degrees=180))
    assert len(scan.rows) == 3 and scan.row_step_mm > 100
    for sample, body in enumerate(bodies):
        truth = hu_to_mu(phantoms.render(body, geometry))[::-1].T  # ODL's order: x, then y.
        assert np.abs(scan.scan(0, sample).image.numpy() - truth).mean() < 0.0005


def test_lodopab_at_its_own_size_needs_no_geometry_under_any_name():
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("data", (2, 1000, 513), "f4")
    geometry = Projections(Path("x.h5"), Scanner()).geometry
    assert geometry.shape == (362, 362) and geometry.pixel_mm[0] == pytest.approx(260 / 362)
    assert geometry.bin_mm == pytest.approx(0.7168, abs=1e-4) and not geometry.missing_degrees


def write_views(frames, pattern="scan_{:04}.tif"):
    Path("views").mkdir(exist_ok=True)
    for number, frame in enumerate(frames):
        tifffile.imwrite(Path("views", pattern.format(number)), frame)


def test_files_that_are_not_named_like_the_views_are_left_out():
    write_views(counts())
    write_views(counts([0, 90, 180]), "scan_{:04}_check.tif")
    write_views([np.zeros((5, 5))], "preview.tif")
    write_views(FLAT, "flat{}.tif")
    scanner = {"arc_degrees": 180, "flat": "views/flat*.tif", "dark": 100}
    assert "like the views: 4" in assert_is_the_scan("views", **scanner).summary
    write_views(counts()[:40], "again{}.tif")
    with pytest.raises(InputError, match=r"40 like again0\.tif.*variable"):
        Projections(Path("views"), Scanner(**scanner))
    assert_is_the_scan("views", variable="scan_????.tif", **scanner)


@pytest.mark.parametrize(
    ("before", "among", "after"),
    [
        (None, None, counts([90, 0])),
        (None, counts([0]), None),
        (counts([120]), None, None),
        (None, FLAT[:1], None),
        (np.concatenate([DARK] * 3 + [FLAT] * 3), None, np.concatenate([FLAT] * 3)),
    ],
)
def test_strays_among_the_numbered_files_are_named_and_can_be_skipped(before, among, after):
    parts = [before, counts()[:25], among, counts()[25:], after]
    parts = [FLAT[:0] if part is None else part for part in parts]
    strays = np.flatnonzero(np.repeat([1, 0, 1, 0, 1], [len(part) for part in parts])).tolist()
    write_views(np.concatenate(parts))
    scanner = Scanner(arc_degrees=180, flat=9100, dark=100, rings=False)
    with pytest.raises(InputError, match=f"scan_{strays[0]:04}.tif") as refusal:
        Projections(Path("views"), scanner).scan()
    assert f"skip: {strays}".replace(", ", ",") in str(refusal.value)
    assert_is_the_scan("views", arc_degrees=180, flat=9100, dark=100, skip=strays)
    assert Projections(Path("views"), replace(scanner, skip=[])).geometry.views > 60


def test_a_flicker_of_the_beam_and_a_slip_of_the_object_are_no_strays():
    frames = counts()
    frames[[7, 20]] *= 0.8
    frames[35:] = np.roll(frames[35:], 3, -1)
    np.save("x.npy", frames)
    assert Projections(Path("x.npy"), Scanner(arc_degrees=180, flat=9100)).geometry.views == 60


def test_the_centre_is_found_on_a_row_that_shows_the_object():
    rng = np.random.default_rng(0)
    rows = np.roll(rays(), 3, -1)[:, None] * np.array([1, 0.05, 0, 0, 0])[:, None]
    np.save("x.npy", rows + rng.normal(0, 0.003, rows.shape) + rng.normal(0, 0.01, (60, 1, 1)))
    scan = Projections(Path("x.npy"), Scanner(arc_degrees=180))
    assert scan.rows_with_object == [0, 1] and scan.centre == pytest.approx(26.5, abs=1)


def test_the_shared_cases(real_data):
    cases = real_data / "cases"
    plain = Projections(cases / "hdf5_filters/plain.h5", Scanner()).scan().image
    for name in ("nxtomo/whole.h5", "nxtomo/linked.h5", "nxtomo/scan.nxs", "hdf5_filters/blosc.h5"):
        assert np.allclose(Projections(cases / name, Scanner()).scan().image, plain, atol=1e-4)
    interior = Projections(cases / "dxchange_interior/scan.h5", Scanner())
    assert interior.geometry.sinogram_shape == (3001, 26) and interior.rows_with_object == [0]
    shutil.copy(cases / "nxtomo/frames.h5", "frames.h5")
    with pytest.raises(InputError, match="30 of the frames"):
        Projections(Path("frames.h5"), Scanner(arc_degrees=180, flat=10000)).scan()
