"""The parts of ``frequencyct bench`` that share one heading and one set of inputs."""

import os
import platform
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from frequencyct import options
from frequencyct.experiments import console, devices
from frequencyct.experiments.commands.bench import end_to_end, libraries, methods, speed
from frequencyct.experiments.commands.bench.inputs import DOSE, PHOTONS, Case
from frequencyct.experiments.run import resources
from frequencyct.registry import Registry
from frequencyct.tomography import odl_projector


def run(
    parts: Sequence[str],
    cases: Sequence[Case],
    names: Sequence[str],
    slices: int,
    repeats: int,
    device_name: str,
) -> None:
    """Print these parts. Without ``names``, every built-in method that needs no option is timed."""
    device, known = devices.choose_device(device_name), Registry().methods
    built_in = [
        n for n in known if known[n].timed and known[n].__module__.startswith("frequencyct.")
    ]
    for name in names:
        options.require_known("method", name, built_in)
    odl_projector.require_installed()
    resources.warm_up(device)
    tiny = Case(32, 32, 48)
    libraries.lowpass_cell(tiny.hu, tiny.geometry)
    console.out.print(
        f"# Speed\n\n{devices.hardware(device)} of {os.cpu_count()} cores, {platform.machine()}, "
        f"Python {platform.python_version()}, torch {torch.__version__}. The demo's slice, "
        "resized, "
        f"in fan beam at {DOSE:.0%} of {PHOTONS:,.0f} photons. A short run's time is the median of "
        f"{repeats} after a warm-up. MB is a call's own peak, or that of a command's largest "
        "process. ASTRA and algotom use one thread."
    )
    with tempfile.TemporaryDirectory() as scratch:
        folders = {case: Path(scratch, str(case.size)) for case in cases}
        if "speed" in parts:
            for case in cases:
                speed.run(case, folders[case], device, repeats)
        if "methods" in parts:
            for case in cases:
                methods.run(case, folders[case], device, names or built_in)
        if "training" in parts:
            methods.training(cases[len(cases) // 2], device, names or built_in)
        if "commands" in parts:
            end_to_end.run(cases[0], folders[cases[0]], slices, repeats)
