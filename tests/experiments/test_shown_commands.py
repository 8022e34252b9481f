"""Every command that the docs show, as it is written there, on small files and small settings."""

import re
import shlex
import shutil
import sys
from itertools import product
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import tifffile

from frequencyct import Geometry, calls
from frequencyct.experiments.commands.bench import methods, timing
from frequencyct.experiments.datasets.named import NAMED_DATASETS
from frequencyct.registry import Registry
from frequencyct.simulate import phantoms

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "results" / "README.md", *sorted(ROOT.glob("docs/*.md"))]

ELSEWHERE = (
    r"^(python3 -m venv|pip |pytest)"  # In .ci/run.
    r"|submitit_slurm"  # In test_slurm.py, on a real SLURM.
    r"|frequencyct download"  # In test_download.py, from a mirror.
    r"|bench gpu"  # In test_cli.py, without Hydra.
)
DROPPED = r"^(OMP_NUM_THREADS=1 |\.venv/bin/)| > \S+$| hydra/launcher=joblib"  # In test_plugins.py.
SCANNER = "simulation.views=32 simulation.bins=48 simulation.projector=native"
SWEEP = f"budget=smoke {SCANNER} seed=0 figures=false dataset.slices_per_patient=1 --debug"
LUNG = (
    "dataset.size=32 datasets.lung.patients=[lung-000] datasets.lung.training_patients=[lung-100]"
)
SMALLER = {
    r" (sweep|tune)\b(?!.*(\bmethod=|--experiment))": "method=fbp",
    r" (sweep|tune)\b": SWEEP,
    r" tune ": "--trials 2 method=lowpass",
    r"experiment=open(?!.*method=)": "method=fbp,bm3d,frequencyct",
    r"sweep method=": "method=fbp,frequencyct",  # The demo's slice cannot be made small.
    r"experiment=task": "method=lowpass table=task",
    r"experiment=neighbor2inverse|dataset=lung": LUNG,
    r"figure\.zoom": "figure.zoom=[16,16,8] figures=false",
    r" calibrate .*dataset=lidc": "--to 25 dose=0.1",
    r" calibrate ": f"{SCANNER} --count 2",
    r" denoise ": "--overwrite budget=smoke",
    r" bench\b": "--size 32 --views 33 --bins 48 --slices 2 --repeats 1 --cells 400 --method zsn2n",
}
NAMED = r"experiment=(paper|open|adaptct|neighbor2inverse)|calibrate"
WORDS = {"CHANGE": "protocol=paper", "INPUT": "dicom-folder"}


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shown():
    for page in PAGES:
        options = ""
        for line in "".join(blocks(page, "sh")).splitlines():
            if line.startswith("OPTIONS="):
                options = shlex.split(line)[0].partition("=")[2]
            elif not line.startswith("#"):
                yield from line.replace("$OPTIONS", options).split(" && ")


@pytest.fixture
def files(splits, archives, anatomy, write_dicom, lungs):
    """What the docs' commands name. `splits` is their ct."""
    layout = NAMED_DATASETS["open"]
    for patient, row in layout.rows.items():
        if row["split"] != "test" or patient == "R_006":
            for z, instance in enumerate(sorted(layout.instances(patient))[:2]):
                tags = {"SeriesInstanceUID": row["series"], "SOPInstanceUID": instance}
                file = Path("tcia", row["split"], patient, f"1-{16 + z:03}.dcm")
                hu = anatomy(patient, z)[::2, ::2]
                write_dicom(file, hu, z, PatientID=patient, PixelSpacing=[12, 12], **tags)
    shutil.copytree(archives, "named", ignore=shutil.ignore_patterns("LIDC-IDRI-000[123]"))
    shutil.copytree("tcia", "named/open")
    for folder, noise in (("full", 0), ("quarter", 30), ("dicom-folder", 30)):
        write_dicom(Path(folder, "1.dcm"), anatomy("pair", noise=noise), PixelSpacing=[6, 6])
    volume = np.stack([anatomy("volume", z, 20) for z in range(2)]).astype(np.int16)
    np.save("slices.npy", volume)
    for name in ("volume.nii.gz", "tcia/train/LIDC-IDRI-0001.nii.gz"):
        nibabel.save(nibabel.Nifti1Image(volume.T, np.diag([6.0, 6, 3, 1])), name)

    def counts(geometry, radius):
        integrals = phantoms.line_integrals(phantoms.body(radius), geometry)
        return np.random.default_rng(0).poisson(1e4 * np.exp(-integrals)).astype(np.float32)

    parallel = Geometry.covering((40, 40), 3.0, beam="parallel", arc_degrees=180, views=60, bins=56)
    scans = {"tooth.h5": counts(parallel, 50)[:, None] / 1e4, "stack.h5": lungs[0].given.numpy()}
    for name, data in scans.items():
        with h5py.File(name, "w") as file:
            file["exchange/data"], file["exchange/data_white"] = data, np.ones_like(data[:1])
            file["exchange/theta"] = np.arange(len(data)) * 180 / len(data)
    angles = tuple(np.arange(60) * np.pi / 30)
    fan = counts(Geometry((8, 8), 1, angles, 64, 0.2, 410.66, 553.74), 4)
    Path("scans").mkdir()
    for name in ("counts.tif", "scans/counts.tif"):
        tifffile.imwrite(name, fan)
    for name, value in (("flat.tif", 1e4), ("dark.tif", 0)):
        tifffile.imwrite(name, np.full((2, 64), value, np.float32))
    for name, page, kind in (
        ("scanner.yaml", "projections", "yaml"),
        ("study.yaml", "experiments", "yaml"),
        ("view_average.py", "plugins", "python"),
    ):
        Path(name).write_text(blocks(f"docs/{page}.md", kind)[0])
    Path("optics.yaml").write_text(blocks("docs/phase-contrast.md", "yaml")[0] + "rows: [26, 26]")


def test_every_shown_command_runs(files, cli, monkeypatch):
    pytest.importorskip("astra")

    def in_this_process(command):
        if command[4:]:
            cli(*command[4:], *["--debug"] * (command[4] == "sweep"))
        return timing.Timing(1, 1)

    monkeypatch.setattr(timing, "_run", in_this_process)
    monkeypatch.setattr(methods, "_SIDE", 64)
    for name, budget in product(("frequencyct", "zsn2n", "adaptct"), ("fast", "smoke")):
        monkeypatch.setitem(Registry()[name].budgets, budget, {"steps": 2})
    monkeypatch.setattr(calls, "scale_problem", lambda *_: None)  # Two steps learn no image.
    shutil.copytree(ROOT / "examples", "examples")
    done = set()
    for line in dict.fromkeys(re.sub(DROPPED, "", line) for line in shown()):
        if re.search(ELSEWHERE, line):
            continue
        words = WORDS | {"DIR": "named" if re.search(NAMED, line) else "ct"}
        program, *arguments = (words.get(word, word) for word in shlex.split(line))
        arguments = [word.replace("=PHOTONS", "=4e5") for word in arguments]
        print(line)
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            exec((ROOT / arguments[0]).read_text(), {})
        elif program == "cp":
            shutil.copytree(*arguments[1:])
        else:
            assert program == "frequencyct", line
            more = " ".join(added for kind, added in SMALLER.items() if re.search(kind, line))
            output = cli(*arguments, *more.split())
            assert " cells: 0 done" not in output or "--shard" in line, line
            done.add(arguments[0])
            if arguments[0] == "export":
                exec(blocks("docs/external.md", "python")[0], {})
    assert done >= {"sweep", "report", "denoise", "tune", "calibrate", "check", "export", "bench"}
