"""``frequencyct bench speed``: each call of the Python API beside the best alternative."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from frequencyct import Scan, create, read_series, score, tomography
from frequencyct.baselines.pixel2pixel import pixel_bank
from frequencyct.experiments import console
from frequencyct.experiments.commands.bench import libraries, output, plain, timing
from frequencyct.experiments.commands.bench.inputs import DOSE, PHOTONS, Case
from frequencyct.experiments.commands.bench.output import Comparison
from frequencyct.simulate import simulate_scan
from frequencyct.simulate.lung import PIXEL_MM
from frequencyct.tomography import Optics, odl_projector, phase
from frequencyct.units import hu_to_mu

_BANK, _BLOCK = 20, 32
_SLICES = _PROJECTIONS = 32
_ODL = "ODL on ASTRA's CPU code"

Call = Callable[[], object]


def run(case: Case, folder: Path, device: torch.device, repeats: int) -> None:
    """Print the time of each Python call. ``folder`` takes the files that are read."""

    def compare(
        work: str, ours: Call, alternative: str, theirs: Call, scale: float = 1
    ) -> Comparison:
        console.err.print(f"Timing {work} ...")
        our_time, their_time = (timing.of_call(call, device, repeats) for call in (ours, theirs))
        return Comparison(work, our_time, alternative, their_time.times(scale))

    # A first call that compiles for seconds would pass for a long one, which is timed just once.
    pixel_bank(torch.rand(_BLOCK, _BLOCK, device=device), _BANK)
    output.comparisons(f"Python calls at {case}", _comparisons(case, folder, device, compare))


def _comparisons(
    case: Case, folder: Path, device: torch.device, compare: Callable[..., Comparison]
) -> Iterator[Comparison]:
    dicom, nifti, hu = folder / "dicom", folder / "volume.nii.gz", case.hu
    case.write_dicom(dicom, _SLICES)
    case.write_nifti(nifti, _SLICES)
    work = f"Reading {_SLICES} DICOM slices"
    yield compare(
        work, lambda: read_series(dicom)[0].hu, "pydicom", lambda: libraries.read_dicom(dicom)
    )
    work = f"Reading {_SLICES} NIfTI slices"
    yield compare(
        work, lambda: read_series(nifti)[0].hu, "nibabel", lambda: libraries.read_nifti(nifti)
    )

    scanner: dict[str, Any] = {"photons": PHOTONS, "views": case.views, "bins": case.bins}
    simulate = partial(simulate_scan, hu, case.pixel_mm, DOSE, device=device, **scanner)
    scan = simulate()
    geometry, sinogram, mu = scan.geometry, scan.sinogram, hu_to_mu(torch.tensor(hu, device=device))
    odl = compare(
        "Simulation", simulate, f"{_ODL}, and NumPy", lambda: libraries.simulate(hu, geometry)
    )
    yield odl
    native = timing.of_call(lambda: simulate(projector="native"), device, 1)
    yield odl._replace(work="Simulation with projector=native", ours=native)
    for work, ours, theirs, given in (
        ("Projection", tomography.project, odl_projector.project, mu),
        ("FBP", tomography.fbp, odl_projector.fbp, sinogram),
    ):
        array = given.cpu().numpy()
        yield compare(work, partial(ours, given, geometry), _ODL, partial(theirs, array, geometry))

    fringes = 1 + 0.05 * torch.randn(_PROJECTIONS, case.size // 2, case.size, device=device)
    yield compare(
        f"Retrieval of {_PROJECTIONS} projections",
        lambda: phase.retrieve(fringes, Optics(), (PIXEL_MM, PIXEL_MM)),
        "algotom",
        partial(libraries.retrieve, fringes.cpu().numpy()),
    )
    pair = scan.image.cpu().numpy(), hu
    yield compare("Scores", lambda: score(*pair), "scikit-image", lambda: libraries.score(*pair))

    method = create("frequencyct")
    yield compare(
        "frequencyct at fast",
        lambda: method.denoise(Scan(sinogram, geometry, "simulated"), torch.Generator()),
        "One published step of 1500, in plain torch",
        plain.published_step(sinogram),
    )
    yield compare(
        f"pixel2pixel's bank of {_BANK}",
        lambda: pixel_bank(scan.image, _BANK),
        f"Unfolding in torch, scaled up from {_BLOCK}x{_BLOCK}",
        lambda: plain.pixel_bank(scan.image[:_BLOCK, :_BLOCK], _BANK),
        case.size**2 / _BLOCK**2,
    )
