"""Measured projections: formats, corrections, geometry, and the usual mistakes."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
import tifffile
import torch
from scipy.io import savemat

from frequencyct import Geometry, InputError
from frequencyct.io.projections import Projections
from frequencyct.io.scanner import Scanner
from frequencyct.simulate import phantoms
from frequencyct.tomography import fbp
from frequencyct.units import mu_to_hu

DISCS = phantoms.body(30)
FAN = {"beam": "fan", "source_mm": 200.0, "detector_mm": 400.0, "bin_mm": 2.0}


def rays(arc=180, views=120, centre=47.5, discs=DISCS, **scanner):
    own = Scanner(**{"bin_mm": 1.0} | scanner)
    geometry = own.geometry(np.radians(np.arange(views) * arc / views), 96)
    return phantoms.line_integrals(discs, replace(geometry, offset_mm=(47.5 - centre) * own.bin_mm))


@pytest.fixture
def opened(tmp_path):
    def make(array, **scanner):
        np.save(tmp_path / "p.npy", array)
        own = {"bin_mm": 1.0, "mu_water": 0.0192, "folder": tmp_path} | scanner
        return Projections(tmp_path / "p.npy", Scanner(**own))

    return make


def error(given, discs=DISCS, radius=28):
    scan = given.scan()
    inside = np.hypot(*scan.geometry.pixel_positions()) < radius
    return (scan.image.numpy() - phantoms.render(discs, scan.geometry))[inside]


@pytest.mark.parametrize(
    ("arc", "scanner"),
    [(180, {}), (-180, {}), (360, {}), (230, {}), (360, FAN), (-360, FAN), (215, FAN), (300, FAN)],
)
@pytest.mark.parametrize("centre", [47.5, 41.3, 52.8])
def test_the_centre_is_found_and_any_sufficient_arc_gives_the_object(arc, scanner, centre, opened):
    sinogram = rays(arc, 240, centre, **scanner)
    noise = np.random.default_rng(0).normal(0, 0.002, sinogram.shape)
    given = opened(sinogram + noise, arc_degrees=arc, **scanner)
    assert given.centre == pytest.approx(centre, abs=0.15)
    assert given.geometry.full_turn == (abs(arc) == 360) and not given.geometry.padding
    assert abs(error(given).mean()) < 3 and error(given).std() < 30


def test_explicit_angles_may_be_uneven_and_in_any_order(opened, tmp_path):
    angles = np.arange(150) * 111.246 % 180
    sinogram = phantoms.line_integrals(DISCS, Scanner(bin_mm=1).geometry(np.radians(angles), 96))
    (tmp_path / "a.txt").write_text("# degrees\r\n" + "\r\n".join(map(str, angles)), "utf-16")
    listed = opened(sinogram, angles_radians=list(np.radians(angles)))
    assert error(listed).std() < 30
    assert opened(sinogram, angles_degrees="a.txt").geometry.angles == pytest.approx(listed.angles)


def test_a_closed_arc_has_the_same_weights_whether_or_not_it_may_be_partial():
    geometry = Geometry.covering((8, 8), 1.0, views=30, bins=12)
    assert np.array_equal(geometry.ray_weights(), replace(geometry, partial=True).ray_weights())


def test_too_short_an_arc_is_reconstructed_with_a_warning(opened):
    with pytest.warns(UserWarning, match="lack 90 degrees"):
        assert opened(rays(90), arc_degrees=90).scan().image.isfinite().all()


def test_padding_flattens_a_region_of_interest(opened):
    wide = [phantoms.Disc(70), *DISCS[1:]]
    padded, bare = (opened(rays(discs=wide), arc_degrees=180, pad=pad) for pad in ("auto", False))
    assert abs(error(padded, wide, 44)).mean() < abs(error(bare, wide, 44)).mean() / 3


def test_padding_keeps_fbp_linear_with_a_true_gradient():
    geometry = replace(Geometry.covering((12, 12), 1.0, views=20, bins=16), padding=8)
    x, y = torch.rand(20, 16, requires_grad=True), torch.rand(12, 12)
    (value := (fbp(x, geometry) * y).sum()).backward()
    assert (x.grad * x).sum().item() == pytest.approx(value.item(), rel=1e-4)
    assert mu_to_hu(fbp(x * 0, geometry)).unique() == -1000


@pytest.fixture(scope="module")
def raw():
    """Counts of three rows of an uneven detector, its flat and dark fields, and the truth."""
    truth = rays()[:, None] * np.array([1, 0.9, 0.8], np.float32)[:, None]
    gain, dark = np.random.default_rng(0).uniform((8000, 90), (12000, 110), (3, 96, 2)).T.mT
    return gain * np.exp(-truth) + dark, np.stack([gain + dark] * 4), dark, truth


def test_every_format_gives_the_same_line_integrals(raw, tmp_path):
    counts, flat, dark, truth = raw
    with h5py.File(tmp_path / "x.h5", "w") as file:
        named = {"data": counts, "data_white": flat, "data_dark": dark[None]}
        for name, values in (named | {"theta": np.arange(120) * 1.5}).items():
            file[f"exchange/{name}"] = values
    savemat(tmp_path / "x.mat", {"scan": {"p": counts.T, "white": flat.T, "black": dark.T}})
    np.savez(tmp_path / "x.npz", p=counts, white=flat, black=dark)
    tifffile.imwrite(tmp_path / "x.tif", counts, photometric="minisblack")
    (tmp_path / "views").mkdir()
    for name, page in (*enumerate(counts), ("flat", flat[0]), ("dark", dark)):
        tifffile.imwrite(tmp_path / "views" / f"p{name}.tif", page)
    tiffs = {"flat": "views/pflat.tif", "dark": "views/pdark.tif", "arc_degrees": 180}
    inside = {"variable": "scan.p", "flat": ":scan.white", "dark": "x.mat:scan/black"}
    for name, own in {
        "x.h5": {},
        "x.mat": inside | {"axes": ["bins", "rows", "views"], "step_degrees": 1.5},
        "x.npz": {"variable": "p", "flat": ":white", "dark": ":black", "arc_degrees": 180},
        "x.tif": tiffs,
        "views": tiffs,
    }.items():
        given = Projections(
            tmp_path / name, Scanner(**own, rings=False, rows=(1, 2), folder=tmp_path)
        )
        assert given.sinogram(0, 2) == pytest.approx(truth[:, 2], abs=1e-5), name
        assert given.angles[-1] == pytest.approx(np.radians(178.5))


def test_a_matlab_73_file_has_its_axes_turned_back(tmp_path):
    with h5py.File(tmp_path / "x.mat", "w", userblock_size=512) as file:
        file["sinogram"] = rays().T
    with (tmp_path / "x.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    given = Projections(tmp_path / "x.mat", Scanner(arc_degrees=180))
    assert np.array_equal(given.sinogram(0, 0), rays())


def test_rings_and_a_dead_bin_are_mended_and_a_centred_cylinder_is_left_alone(opened, tmp_path):
    disc, flat = [phantoms.Disc(36)], np.full(96, 1e4)
    counts = flat * np.exp(-rays(discs=disc))
    settings = {"arc_degrees": 180, "centre": 47.5, "flat": "flat.npy"}
    np.save(tmp_path / "flat.npy", flat)
    assert abs(error(opened(counts, **settings), disc)).max() < 10
    counts[:, [35, 52, 60]] *= 1.06
    counts[:, 40] = flat[40] = 0
    np.save(tmp_path / "flat.npy", flat)
    mended, ringed = (
        error(opened(counts, **settings, rings=k), disc).std() for k in ("auto", False)
    )
    assert mended < ringed / 2


def test_a_ray_with_no_counts_reads_as_the_least_that_arrived(opened):
    counts = np.round(200 * np.exp(-4 * rays()))
    counts[3, 48] = 0
    sinogram = opened(counts, arc_degrees=180, flat=200, rings=False).sinogram(0, 0)
    assert sinogram[3, 48] == sinogram.max() == pytest.approx(np.log(200))


def test_energies_and_a_cones_central_row(opened):
    stack = rays(360, **FAN)[None, :, None] * np.arange(1, 11).reshape(2, 1, 5, 1) / 10
    given = opened(stack, arc_degrees=360, **FAN | {"beam": "cone"})
    assert (given.energies, list(given.reconstructed)) == (2, [2]) and "central" in given.summary
    assert given.scan(1).sinogram.numpy() == pytest.approx(stack[1, :, 2])
    assert np.array_equal(given.as_stored(stack.transpose(0, 2, 1, 3)), stack)


@pytest.mark.parametrize(
    ("change", "scanner", "message"),
    [
        (lambda p: np.where(p > 1.2, np.nan, p), {}, "NaN or infinite"),
        (lambda p: 1e4 * np.exp(-p), {}, "look like counts"),
        (lambda p: np.exp(-p), {}, "like transmission"),
        (lambda p: p, {"flat": 1e4}, "leave `flat` out"),
        (lambda p: p.T, {}, "transposed"),
        (lambda p: p.T, {"arc_degrees": None, "angles_degrees": list(range(120))}, "transposed"),
        (lambda p: p, {"bins": 100}, "100 bins, but .* 120 views of 96 bins"),
        (lambda p: p, {"arc_degrees": None, "angles_radians": list(range(120))}, "like degrees"),
        (lambda p: p, {"arc_degrees": 3.14}, "are these radians"),
        (lambda p: p, {"arc_degrees": 360}, "like a half turn"),
        (lambda p: p, {"arc_degrees": None}, "no angles"),
        (lambda p: p, {"centre": 2.5}, "middle half"),
        (lambda p: p, {"rows": (0, 3)}, "rows 0 to 0"),
        (lambda p: p[0], {}, "does not fit the axes"),
        (lambda p: p[None], {}, "only 1 views"),
        (lambda p: p * 1j, {}, "not real numbers"),
        (lambda p: p, {"beam": "fan"}, "needs source_mm"),
    ],
)
def test_mistakes_are_named(change, scanner, message, opened):
    with pytest.raises(InputError, match=message):
        opened(change(rays()), **{"arc_degrees": 180} | scanner).scan()


def test_a_huge_file_is_refused_from_its_header_and_some_of_its_rows_are_not(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("exchange/data", (1800, 100_000, 512), "u2", chunks=(1800, 1, 512))
    with pytest.raises(InputError, match="past the limit"):
        Projections(tmp_path / "x.h5", Scanner(arc_degrees=180))
    given = Projections(tmp_path / "x.h5", Scanner(arc_degrees=180, rows=(500, 500)))
    assert given.sinogram(0, 500).shape == (1800, 512)


def test_the_tooth(real_data):
    given = Projections(real_data / "measured/tomopy_tooth/tooth.h5", Scanner())
    scan = given.scan()
    assert given.centre == pytest.approx(296, abs=0.3) and not scan.geometry.full_turn
    # The image's integral is that of every view.
    total = scan.image.numpy()[scan.geometry.field_of_view()].sum()
    assert total == pytest.approx(float(scan.sinogram.sum(1).mean()), rel=0.02)
