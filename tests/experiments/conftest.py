import sys

import pytest
from typer.testing import CliRunner

from frequencyct.experiments.cli import app

TINY = ["simulation.views=48", "simulation.bins=60", "simulation.projector=native", "dose=0.1"]

PLUGIN = """
import random
from dataclasses import dataclass
import numpy as np
import torch
from frequencyct import Declined, Denoiser

@dataclass(frozen=True)
class Mine(Denoiser):
    name = "mine"
    shift: float = 0.0
    note: str = ""

    def denoise(self, scan, rng):
        {body}
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture
def cli():
    def run(*arguments, code=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


@pytest.fixture
def data(tmp_path, write_dicom, body):
    """Patient 007 has five slices, and patient 1e5 has one."""
    small = body[::3, ::3]
    for z in range(5):
        write_dicom(tmp_path / "ct" / f"{9 - z}.dcm", small + 5 * z, z=z, PatientID="007")
    write_dicom(tmp_path / "ct" / "other.dcm", small[:, 2:], PatientID="1e5")
    return tmp_path / "ct"


@pytest.fixture
def splits(data, write_dicom, body):
    """`data` as test/. In train/, t1 has four adjacent slices and a far one, and t2 has one."""
    (data / "test").mkdir()
    for file in data.glob("*.dcm"):
        file.rename(data / "test" / file.name)
    small = body[::3, ::3]
    for z in (0, 2, 4, 6, 50):
        write_dicom(data / "train" / "t1" / f"{z}.dcm", small[:, :28] + z, z=z, PatientID="t1")
    write_dicom(data / "train" / "t2.dcm", small[:, :29], PatientID="t2")
    write_dicom(data / "tune" / "u1.dcm", small[:, :27], PatientID="u1")
    return data


@pytest.fixture
def sweep(cli, data):
    """A tiny sweep of the two middle slices, into ./out."""

    def run(*arguments, out="out", code=0):
        defaults = [*TINY, "method=fbp,lowpass", "dataset.slices_per_patient=1"]
        return cli("sweep", "--data", data, "--out", out, *defaults, *arguments, code=code)

    return run


@pytest.fixture
def plugin(tmp_path):
    """Write the method `mine`, with this body for its denoise. Gives the command's arguments."""

    def write(*lines):
        path = tmp_path / f"plugin{len(list(tmp_path.glob('plugin*.py')))}.py"
        path.write_text(PLUGIN.format(body="\n        ".join(lines)))
        return "--plugin", path

    return write
