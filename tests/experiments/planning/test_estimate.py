"""The GPU memory that a dry run tells."""

import re

import pytest


def memory(output, method):
    return re.search(rf"^\s*{method} .*?(\S+ GB|none|unknown)\s*$", output, re.M)[1]


def test_a_dry_run_tells_each_methods_gpu_memory(sweep, plugin):
    arguments = "method=fbp,gaussian,mine,noisier2noise", "methods.noisier2noise.batch=1000"
    output = sweep(*plugin("return scan.image"), *arguments, "--dry-run")
    found = [memory(output, name) for name in ("fbp", "gaussian", "mine")]
    assert "GPU memory" in output and found == ["0.8 GB", "none", "unknown"]
    # 1000 crops of 32x32, in about a dozen layers of 16 channels.
    step = float(memory(output, "noisier2noise")[:-3]) - 0.8
    assert step == pytest.approx(1000 * 32**2 * 12 * 16 * 4 / 1e9, rel=0.3)


def test_phase_contrast_counts_every_row_of_the_projections(cli):
    arguments = "dataset=lung", "dataset.size=256", "method=zsn2n", "budget=published"
    output = cli("sweep", *arguments, "--dry-run")
    assert 3 < float(memory(output, "zsn2n")[:-3]) < 6  # One row would need 0.9 GB.
