"""The benchmark's clock, and that each alternative does the same job as our code."""

from pathlib import Path

import numpy as np
import pytest
import torch

from frequencyct import Work, create, read_series, score
from frequencyct.experiments.commands.bench import libraries, timing
from frequencyct.experiments.commands.bench.inputs import DOSE, PHOTONS, Case
from frequencyct.experiments.planning import step_time
from frequencyct.simulate import simulate_scan

CASE = Case(64, 91, 93)


def test_a_command_is_timed_with_its_memory():
    small = timing.of_program("import time; time.sleep(0.3)", (), 0)
    large = timing.of_program("import time; x = b'1' * 10**8; time.sleep(0.6)", (), 0)
    assert small.seconds > 0.3 and large.megabytes - small.megabytes == pytest.approx(100, abs=10)
    with pytest.raises(RuntimeError, match="No such command"):
        timing.of_command("nothing")


def test_a_commands_children_end_before_the_next_timing():
    child = "import time; time.sleep(0.5); open('ended', 'w')"
    parent = "import subprocess, sys; subprocess.Popen([sys.executable, '-c', sys.argv[1]])"
    timing.of_program(parent, (child,), 0)
    assert Path("ended").exists()


def test_the_readers_agree():
    CASE.write_dicom(Path("dicom"), 3)
    CASE.write_nifti(Path("volume.nii.gz"), 3)
    (ours,), (volume,) = read_series("dicom"), read_series("volume.nii.gz")
    stored = libraries.read_dicom(Path("dicom"))
    assert np.array_equal(ours.hu, stored[:, ::-1])  # The demo's header has its rows run upwards.
    assert np.array_equal(volume.hu, libraries.read_nifti(Path("volume.nii.gz")).T)
    assert np.array_equal(stored, volume.hu)


def test_the_script_scores_as_a_sweep_does(rng):
    pytest.importorskip("astra")
    scan = simulate_scan(CASE.hu, CASE.pixel_mm, DOSE, photons=PHOTONS, views=91, bins=93)
    ours = score(create("lowpass").denoise(scan, rng), CASE.hu)
    assert libraries.lowpass_cell(CASE.hu, CASE.geometry)[0] == pytest.approx(ours.psnr, abs=1)


def test_a_steps_operations_are_counted_for_its_whole_size():
    work = Work(0, torch.nn.Conv2d(1, 8, 3, padding=1), 1, (400, 300), 5)
    # Forward, and for the weights' gradient. The input needs none.
    assert step_time.step_operations(work, torch.device("cpu")) == pytest.approx(
        2 * 2 * 72 * 600_000
    )
