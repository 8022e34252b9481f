import os
import shutil
import signal
import sys
import time
import zlib
from contextlib import suppress
from functools import partial
from importlib.resources import files
from itertools import product
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import psutil
import pytest
from pydicom.uid import generate_uid
from scipy import ndimage
from typer.testing import CliRunner

from frequencyct import read_series
from frequencyct.experiments import load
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


@pytest.fixture
def run(cli):
    """A tiny sweep with no data or methods of its own, into ./out."""

    def sweep(*arguments, code=0):
        return cli("sweep", "--out", "out", *TINY[:3], *arguments, code=code)

    return sweep


@pytest.fixture(scope="session")
def anatomy():
    """A real abdominal slice in 64x64 pixels, turned by another angle for each name."""
    (series,) = read_series(files("data_store") / "data" / "explicit_VR-UN.dcm")
    small = series.hu[0].reshape(64, 8, 64, 8).mean((1, 3))

    def make(name, z=0, noise=0):
        seed = zlib.crc32(name.encode())
        turned = ndimage.rotate(small, seed % 3600 / 10, reshape=False, order=1, cval=-1000)
        grain = np.random.default_rng([seed, z, noise]).normal(0, noise, small.shape)
        return np.round(turned + z + grain).clip(-1024)

    return make


@pytest.fixture(scope="session")
def archives(tmp_path_factory, write_dicom, anatomy):
    """The paper's four datasets, with the folders and headers that their users get."""
    root = tmp_path_factory.mktemp("archives")

    def series(folder, name, patient, kind, noise=0, backwards=False, **tags):
        own = {
            "StudyInstanceUID": generate_uid(entropy_srcs=[patient]),
            "SeriesInstanceUID": generate_uid(entropy_srcs=[patient, kind]),
            "PixelSpacing": [6, 6],
        }
        for k, z in enumerate(range(3)[:: -1 if backwards else 1], 1):
            hu = anatomy(patient, z, noise) + 50 * ("D45" in kind) + 20 * ("1mm" in kind)
            write_dicom(root / folder / name.format(k), hu, z=3 * z, **own | tags)

    sets = ("3", "B30f", "", "{d}_3mm/{p}/{d}_3mm"), ("3", "D45f", "_SHARP", "{p}/{d}_3mm_sharp")
    sets += (("1", "B30f", "", "1mm B30/{c}_1mm/{p}/{d}_1mm"),)
    sets += (("1", "D45f", "_SHARP", "{p}/{d}_1mm_sharp"),)
    for patient, (mm, kernel, sharp, folder) in product(("L067", "L096", "L333", "L506"), sets):
        for dose, code, noise in (("full", "FD", 0), ("quarter", "QD", 20)):
            name = f"{patient}_{code}_{mm}{sharp}"
            series(
                "challenge/" + folder.format(d=dose, p=patient, c=code),
                name + "_1.CT.0002.000{}.2015.12.22.18.09.40.IMA",
                f"{patient} of 2016",
                f"{code} {mm}mm {kernel}",
                noise,
                backwards=bool(noise),
                PatientID="Anonymous",
                PatientName=name,
                ReferringPhysicianName="Roe^Richard",
                SliceThickness=mm,
                ConvolutionKernel=kernel,
                Exposure=200,
            )
    for patient, folders in {
        "C121": ("1.000000-Full Dose Images-92811", "1.000000-Low Dose Images-00959"),
        "C012": ("CT_1.2.3", "CT_1.2.4"),
        "C002": ("2.000000-Full dose images-1", "1-Low dose images-2"),
        "L506": ("1.000000-Full Dose Images-1", "1.000000-Low Dose Images-2"),
        "C050": ("1.000000-Full Dose Images-1",),
    }.items():
        study = f"tcia/manifest-1/LDCT-and-Projection-data/{patient}/12-23-2021-NA-NA-61870"
        for folder, kind, noise in zip(folders, ("Full Dose", "Low dose"), (0, 80), strict=False):
            tags = {"PatientID": patient, "SeriesDescription": f"{kind} Images"}
            series(f"{study}/{folder}", "1-00{}.dcm", patient, kind, noise, bool(noise), **tags)
        tags = {"PatientID": patient, "SeriesDescription": "Full dose projections"}
        series(f"{study}/302-Full dose projections-5", "1-{}.dcm", patient, "raw", 300, **tags)
    for number in (1, 2, 3, 4, 700):
        patient = f"LIDC-IDRI-{number:04}"
        folder = f"tcia/LIDC-IDRI/{patient}/01-01-2000-NA-NA-30178/3000566.000000-NA-03192"
        series(folder, "1-00{}.dcm", patient, "ct", PatientID=patient, SliceThickness=2.5)
        (root / folder / "069.xml").write_text("<LidcReadMessage/>")
        shutil.copy(root / folder / "1-001.dcm", root / folder / "1-009.dcm")
        radiograph = {"Modality": "DX", "SOPClassUID": "1.2.840.10008.5.1.4.1.1.1.1"}
        series(f"{folder}/../../other", "{}.dcm", patient, "dx", PatientID=patient, **radiograph)
    names = [f"COLONOG/1.3.6.1.4.1.9328.50.4.000{k}" for k in (1, 2, 3)]
    for name in (*names, "HNSCC-3DCT-RT/HN_P001", "MSD-T10/liver_7"):
        hu = np.stack([anatomy(name, z) for z in range(3)]).T[::-1, ::-1].astype(np.int16)
        for place, array in ((f"volumes/{name}", hu), (f"labels/{name}_seg", hu.clip(0, 1))):
            (path := root / f"hub/raw_data/{place}.nii.gz").parent.mkdir(
                parents=True, exist_ok=True
            )
            nibabel.save(nibabel.Nifti1Image(array, np.diag([6.0, 6, 3, 1])), path)
    return root


@pytest.fixture
def start(data):
    """`sweep` as a process of its own, in its own group. Its output goes to ./log."""
    started = []

    def run(*arguments, out="out"):
        command = [Path(sys.executable).with_name("frequencyct"), "sweep", "--data", data]
        with Path("log").open("a") as log:
            own = [*command, "--out", out, *TINY, *arguments]
            # A shell's background jobs ignore Ctrl-C, and their children would too.
            heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
            streams = {"stdout": log, "stderr": log}
            started.append(psutil.Popen(own, **streams, start_new_session=True, preexec_fn=heed))
        return started[-1]

    yield run
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)
        return found

    return wait


@pytest.fixture(scope="session")
def outcome():
    """Every cell's image and scores, and metrics.csv has each once."""

    def read(out):
        results, written = load(out), pd.read_csv(Path(out, "metrics.csv"))
        assert written.cell.is_unique and list(written.cell) == list(results.rows.cell)
        rows = results.rows.itertuples()
        return {r.cell: (results.image(r).tobytes(), r.psnr, r.ssim, r.rmse) for r in rows}

    return read
