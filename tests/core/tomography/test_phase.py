"""Propagation and Paganin's retrieval, against closed forms and algotom."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from algotom.prep.filtering import fresnel_filter
from hypothesis import given
from hypothesis import strategies as st

from frequencyct import Geometry, InputError
from frequencyct.simulate import phantoms
from frequencyct.tomography import Optics, fbp, project
from frequencyct.tomography.filters import blended
from frequencyct.tomography.phase import propagate, retrieve

OPTICS, PIXEL, BETA, DELTA = Optics(), (0.009, 0.009), 1e-11, 8e-9
MU = OPTICS.attenuation(BETA)


def bump(shape=(120, 160), pixel=PIXEL, height=0.5, width=0.09):
    """A Gaussian thickness in mm, and its squared distance from the middle."""
    y, x = ((torch.arange(n).double() - n / 2) * mm for n, mm in zip(shape, pixel, strict=True))
    squares = y[:, None] ** 2 + x**2
    return height * torch.exp(-squares / (2 * width**2)), squares


def test_the_constants_are_the_papers():
    assert OPTICS.wavelength_mm == pytest.approx(1.7712e-8, rel=1e-4)
    assert pytest.approx(7.0948e-3, rel=1e-4) == MU
    assert OPTICS.length_mm**2 == pytest.approx(5.6379e-3, rel=1e-4)
    with pytest.raises(InputError, match="distance_mm must be above 0"):
        Optics(distance_mm=0)


@pytest.mark.parametrize("pixel", [PIXEL, (0.009, 0.018)])
def test_fringes_follow_the_transport_of_intensity(pixel):
    t, squares = bump(pixel=pixel)
    laplacian, slope = t * (squares / 0.09**4 - 2 / 0.09**2), t**2 * squares / 0.09**4
    contact = torch.exp(-MU * t)
    expected = contact * (1 + 5000 * DELTA * (laplacian - MU * slope))
    fringes = (expected - contact).abs().max()
    assert (propagate((MU * t).float(), OPTICS, pixel) - expected).abs().max() < 0.01 * fringes
    assert (
        expected[60, 80] < contact[60, 80]
    )  # A lump spreads X-rays, as a concave lens does light.


@pytest.mark.parametrize("pixel", [PIXEL, (0.009, 0.018)])
@pytest.mark.parametrize("shape", [(120, 160), (119, 157)])
def test_retrieval_gives_back_a_smooth_thickness_in_mm(pixel, shape):
    t = bump(shape, pixel)[0].float() + 3
    intensities = propagate(MU * t, OPTICS, pixel)
    assert (retrieve(intensities, OPTICS, pixel) / MU - t).abs().max() < 0.002
    assert (-intensities.log() / MU - t).abs().max() > 0.5


@given(st.floats(0, 400), st.integers(1, 9), st.integers(2, 9))
def test_an_even_thickness_is_retrieved_at_any_size(thickness, rows, columns):
    intensities = torch.full((2, rows, columns), math.exp(-MU * thickness))
    found = retrieve(intensities, OPTICS, PIXEL) / MU
    assert found.shape == intensities.shape and (found - thickness).abs().max() < 1e-3


def test_it_agrees_with_algotom(rng):
    """Without padding algotom's filter is Paganin's. It is periodic, so the border is air."""
    intensities = torch.ones(200, 260)
    intensities[70:-70, 70:-70] = 0.9 + 0.05 * torch.randn(60, 120, generator=rng)
    ratio = (2 * math.pi * OPTICS.length_mm / PIXEL[0]) ** 2
    theirs = -np.log(fresnel_filter(intensities.numpy(), ratio, 2, pad=0, apply_log=False))
    assert retrieve(intensities, OPTICS, PIXEL).numpy() == pytest.approx(theirs, abs=2e-5)
    assert np.ptp(theirs) > 0.09


@pytest.mark.parametrize("function", [propagate, retrieve])
def test_gradients_pass_a_numerical_check(function, rng):
    x = 0.5 + 0.1 * torch.rand(2, 5, 6, generator=rng, dtype=torch.float64)
    assert torch.autograd.gradcheck(lambda x: function(x, OPTICS, PIXEL), x.requires_grad_())


def test_gradients_through_projection_and_propagation_pass_a_numerical_check(rng):
    geometry = Geometry.covering((12, 12), 0.018, beam="parallel", views=9, bins=14)
    weights = torch.randn(9, 1, 14, generator=rng)

    def value(mu):
        return (propagate(project(mu, geometry)[:, None], OPTICS, (0.018, 0.018)) * weights).sum()

    mu = (5 * torch.rand(12, 12, generator=rng)).requires_grad_()
    (gradient,) = torch.autograd.grad(value(mu), mu)
    for direction in torch.randn(5, 12, 12, generator=rng):
        change = (value(mu + 0.1 * direction) - value(mu - 0.1 * direction)) / 0.2
        assert change.item() == pytest.approx((gradient * direction).sum().item(), rel=0.01)


def test_padding_goes_from_each_edge_to_the_mean_of_both():
    padded = blended(torch.tensor([[2.0, 9, 6]]), 5, -1)[0]
    w = (1 + np.cos(np.pi * np.arange(5) / 8)) / 2
    assert padded.tolist() == pytest.approx(
        [*(2 * w + 6 * (1 - w))[::-1], 2, 9, 6, *(6 * w + 2 * (1 - w))]
    )
    assert torch.equal(blended(torch.tensor([[2.0], [9], [6]]), 5, -2)[:, 0], padded)


def test_a_region_of_interest_keeps_its_contrast_and_has_no_bright_rim():
    plain = Geometry((96, 96), 1.0, np.arange(150) * np.pi / 150, 96, 1.0)
    discs = [phantoms.Disc(72), phantoms.Disc(10, 15, -10, 200)]
    rays, truth = torch.tensor(phantoms.line_integrals(discs, plain)), phantoms.render(discs, plain)
    images = fbp(rays, plain), fbp(rays, replace(plain, padding=48, interior=True))
    cut, padded = ((image.numpy() / 0.0192 - 1) * 1000 for image in images)
    radius = np.hypot(*plain.pixel_positions())
    near = np.hypot(*(np.array(plain.pixel_positions()) - [[[15]], [[-10]]]))
    assert padded[near < 7].mean() - padded[(near > 13) & (near < 16)].mean() == pytest.approx(
        200, rel=0.1
    )
    assert (padded - truth)[radius < 46].std() < 0.3 * (cut - truth)[radius < 46].std()
    assert (padded[radius > 48] == -1000).all()
