"""``frequencyct bench speed``: our code and the best alternative, side by side in one run."""

import math
import os
import platform

import numpy as np
import torch
from rich import box
from rich.table import Table
from skimage.transform import resize
from torch import nn

from frequencyct import Scan, create, score, tomography
from frequencyct.baselines.pixel2pixel import PATCH, pixel_bank
from frequencyct.experiments import console, measure
from frequencyct.experiments.bench.timing import plain_published_step, seconds
from frequencyct.experiments.datasets.gather import Demo
from frequencyct.methods.frequencyct import FrequencyCT
from frequencyct.simulate import simulate_scan
from frequencyct.simulate.lung import PIXEL_MM
from frequencyct.tomography import Optics, odl_projector, phase
from frequencyct.units import hu_to_mu

_DOSE, _PHOTONS = 0.1, 5e5
_BANK, _BLOCK, _WINDOW = 20, 32, 40
_PROJECTIONS = 32


def run(size: int, views: int, bins: int, repeats: int, device_name: str) -> None:
    device = measure.choose_device(device_name)
    odl_projector.require_installed()
    series = Demo().series
    hu = resize(series.hu[0], (size, size))
    pixel_mm = series.pixel_mm[0] * series.shape[0] / size
    scan = simulate_scan(
        hu, pixel_mm, _DOSE, photons=_PHOTONS, views=views, bins=bins, device=device
    )
    geometry, sinogram = scan.geometry, scan.sinogram
    mu = hu_to_mu(torch.tensor(hu, device=device))
    mu_array, sinogram_array = mu.cpu().numpy(), sinogram.cpu().numpy()
    method = create("frequencyct")
    console.out.print(
        f"The demo's abdominal slice at {size}x{size}; fan beam, {views} views x {bins} bins. "
        f"{measure.device_name(device)}, {platform.machine()}, {torch.get_num_threads()} threads "
        f"on {os.cpu_count()} cores, torch {torch.__version__}. "
        f"Median of {repeats} after a warm-up."
    )

    def denoise() -> torch.Tensor:
        fresh = Scan(sinogram, geometry, "simulated")
        return torch.as_tensor(method.denoise(fresh, torch.Generator().manual_seed(0)))

    block = scan.image[:_BLOCK, :_BLOCK]
    fringes = 1 + 0.05 * torch.randn(_PROJECTIONS, size // 2, size, device=device)
    odl = "ODL on ASTRA's CPU code"
    table = Table("Work", "Ours (s)", "Alternative", "Its time (s)", "Ratio", box=box.SIMPLE)
    for work, ours, alternative, theirs, times in (
        (
            "projection",
            lambda: tomography.project(mu, geometry),
            odl,
            lambda: odl_projector.project(mu_array, geometry),
            1,
        ),
        (
            "FBP",
            lambda: tomography.fbp(sinogram, geometry),
            odl,
            lambda: odl_projector.fbp(sinogram_array, geometry),
            1,
        ),
        (
            f"retrieval of {_PROJECTIONS} projections of {size // 2}x{size}",
            lambda: phase.retrieve(fringes, Optics(), (PIXEL_MM, PIXEL_MM)),
            "algotom's filter, which uses one thread",
            lambda: _algotom_retrieval(fringes),
            1,
        ),
        ("frequencyct, fast", denoise, "one published step", plain_published_step(sinogram), 1),
        (
            f"pixel2pixel's bank of {_BANK}",
            lambda: pixel_bank(scan.image, _BANK),
            f"unfolding every window, scaled up from one {_BLOCK}x{_BLOCK} block",
            lambda: _unfolded_bank(block),
            size**2 / _BLOCK**2,
        ),
    ):
        console.err.print(f"Timing {work} ...")
        a, b = seconds(ours, device, repeats), seconds(theirs, device, repeats) * times
        table.add_row(work, f"{a:.3f}", alternative, f"{b:.3f}", f"{b / a:.1f}x")
    console.out.print(table, soft_wrap=False)
    lowpass = create("lowpass").denoise(scan, torch.Generator())
    console.out.print(
        f"The published budget takes {FrequencyCT.budgets['published']['steps']} such steps, each "
        "on the whole sinogram, here in plain float32 torch. A fast slice is a smaller job: at "
        f"{_DOSE:.0%} dose and {_PHOTONS:,.0f} photons it scores "
        f"{score(denoise(), hu).psnr:.2f} dB, "
        f"where fbp scores {score(scan.image, hu).psnr:.2f} and lowpass "
        f"{score(lowpass, hu).psnr:.2f}."
    )


def _algotom_retrieval(intensities: torch.Tensor) -> None:
    """With its window made once, and less padding than ours."""
    from algotom.prep.filtering import fresnel_filter, make_fresnel_window

    ratio = (2 * math.pi * Optics().length_mm / PIXEL_MM) ** 2
    window = make_fresnel_window(*intensities.shape[1:], ratio, 2)
    for one in intensities.cpu().numpy():
        np.log(fresnel_filter(one, ratio, 2, window, len(one) // 2, apply_log=False))


def _unfolded_bank(block: torch.Tensor) -> torch.Tensor:
    """Pixel2Pixel's bank by the obvious route, which holds every patch of every window at once."""
    margin = _WINDOW // 2 + PATCH // 2
    padded = nn.functional.pad(block[None, None], (margin, margin - 1) * 2, "reflect")
    patches = nn.functional.unfold(padded, PATCH).view(1, PATCH**2, _BLOCK + _WINDOW - 1, -1)
    windows = nn.functional.unfold(patches, _WINDOW).view(PATCH**2, _WINDOW**2, -1)
    distances = (windows - windows[:, _WINDOW // 2 * (_WINDOW + 1), None]).square().sum(0)
    best = distances.topk(_BANK, 0, largest=False).indices
    return windows[PATCH**2 // 2].gather(0, best).view(-1, *block.shape)
