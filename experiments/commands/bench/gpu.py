"""``frequencyct bench gpu``: a GPU's scores beside the CPU's, and FrequencyCT's times on it.

It works on phantoms, and imports neither Hydra, ODL nor ASTRA.
"""

from statistics import mean
from typing import Any

import torch

from frequencyct import Denoiser, Geometry, Scan, score
from frequencyct.errors import require
from frequencyct.experiments import console, devices
from frequencyct.experiments.commands.bench import output, plain, timing
from frequencyct.experiments.run import resources
from frequencyct.methods.frequencyct import FrequencyCT
from frequencyct.registry import Registry
from frequencyct.simulate import phantoms, simulate_scan
from frequencyct.training import full_precision

_FIELD_MM, _RADIUS_MM = 400, 150
_TIMED_STEPS = 30  # Of plain torch, whose steps are all alike.


def run(size: int, views: int, bins: int, repeats: int, device_name: str, budget: Any) -> None:
    """Print each method's PSNR on both devices, and FrequencyCT's times, for one phantom."""
    device, registry = devices.choose_device(device_name), Registry()
    require(
        device.type == "cuda" or device_name == "cpu",
        "torch sees no GPU here. To try the benchmark itself, give --device cpu --budget smoke.",
    )
    pixel_mm = _FIELD_MM / size
    hu = phantoms.render(phantoms.body(_RADIUS_MM), Geometry.covering((size, size), pixel_mm))
    scanner: dict[str, Any] = {"photons": 5e5, "views": views, "bins": bins, "projector": "native"}
    noisy = simulate_scan(hu, pixel_mm, 0.1, device=None, **scanner)
    console.out.print(
        f"A phantom at {size}x{size}, {views} views x {bins} bins, 10% dose. "
        f"{devices.hardware(device)}, torch {torch.__version__}."
    )

    def timed(method: Denoiser, where: torch.device = device) -> tuple[float, float]:
        with resources.measured(where) as cost, full_precision():
            scan = Scan(noisy.sinogram.to(where, copy=True), noisy.geometry, "simulated")
            image = method.denoise(scan, torch.Generator().manual_seed(0))
        return cost.seconds, score(image, hu).psnr

    resources.warm_up(device)
    rows, gaps = [], []
    for name, kind in registry.methods.items():
        if "cpu" not in kind.needs and kind.trained_on != "clean-pairs":
            console.err.print(f"Scoring {name} ...")
            method = registry.create(name, budget, {})
            (_, cpu), (time, gpu) = timed(method, torch.device("cpu")), timed(method)
            gaps.append(gpu - cpu)
            rows.append((name, f"{cpu:.3f}", f"{gpu:.3f}", f"{gaps[-1]:+.3f}", f"{time:.2f}"))
    output.table("PSNR (dB)", ("Method", "CPU", "Device", "Difference", "Its time (s)"), rows)
    console.out.print(f"Mean size of the differences: {mean(map(abs, gaps)):.3f} dB.")

    method = registry.create("frequencyct", budget, {})
    times = sorted(timed(method)[0] for _ in range(repeats))
    console.out.print(f"frequencyct at {budget}: {times[len(times) // 2]:.2f} s a slice.")
    short = {"steps": 2} if budget == "smoke" else {}
    steps = short.get("steps") or FrequencyCT.budgets["published"]["steps"]
    step, count = plain.published_step(noisy.sinogram.to(device)), min(steps, _TIMED_STEPS)
    step()
    slow = timing.of_call(lambda: [step() for _ in range(count)], device, 1).seconds * steps / count
    console.out.print(f"{steps} published steps in plain torch, from {count}: {slow:.1f} s.")
    for half in (False, True):
        time, found = timed(registry.create("frequencyct", "published", short | {"half": half}))
        console.out.print(
            f"frequencyct at published, half={half}: {time:.1f} s, {slow / time:.2f}x, "
            f"{found:.2f} dB."
        )
