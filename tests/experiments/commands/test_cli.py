import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from frequencyct.experiments.config.experiment import compose
from frequencyct.experiments.config.paths import Paths
from frequencyct.registry import Registry


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ("method=frequencct", "Did you mean frequencyct?"),
        ("method=FBP", "Did you mean fbp?"),
        ("metod=fbp", "Did you mean method?"),
        ("simulation.photon=1e5", "Did you mean simulation.photons?"),
        ("methods.zsn2n.step=5", "Did you mean methods.zsn2n.steps?"),
        ("methods.zsn.steps=5", "Did you mean zsn2n?"),
        ("methods.lowpass.radius=wide", "valid number"),
        ("dose=0", "above 0"),
        ("dose=0,25", "above 0"),
        ("dose=25", "25% is dose=0.25"),
        ("dose=nan", "finite"),
        ("seed=0.5", "valid integer"),
        ("budget=quick", "'published', 'fast' or 'smoke'"),
        ("protocol=papr", "Did you mean paper?"),
        ("protocol=paper,full-range", "takes one value"),
        ("device=gpu", "cuda"),
        ("device=cuda:63", "device=cpu"),
        ("split=tune", "needs the folders tune/"),
        ("dataset.slices_per_patient=0", "1 or more"),
        ("simulation.source_mm=50", "Raise source_mm"),
        ("simulation.views=99999999", "at most"),
        ("experiment=dmeo", "Did you mean demo?"),
        ("experiment=demo", "drop --data"),
        ("data=ct", "--data DIR"),
        ("fbp", "option=value"),
        ("method=", "has no value"),
        ("method=fbp, lowpass", "no spaces"),
        ("dose=interval(0,1)", "list the values"),
        ("hydra/launcher=slurn", "basic"),
        ("hydra.launcer.partition=gpu", "launcer"),
        ("--redo bm3d", "fbp, lowpass"),
        ("--plugin absent.py", ".py file"),
        ("--data absent", "absent does not exist"),
        ("--dat ct", "--data"),
        ("seed=range(999999999999)", "Sweep fewer"),
    ],
)
def test_a_mistake_gets_exit_2_and_the_mend_before_any_work(sweep, arguments, mend):
    assert mend in sweep(*arguments.split(), code=2)
    assert not Path("out").exists()


def test_an_empty_folder(cli):
    Path("empty").mkdir()
    assert "Give a folder with DICOM, NIfTI" in cli("sweep", "--data", "empty", code=2)
    assert not Path("runs").exists()


def test_a_damaged_slice_stops_the_sweep_even_if_it_was_not_chosen(sweep, data):
    (data / "9.dcm").write_bytes((data / "9.dcm").read_bytes()[:-100])
    assert "9.dcm is damaged" in sweep(code=2)
    assert not Path("out").exists()


def test_a_sweep_too_large_for_the_disk(sweep, monkeypatch):
    sweep("seed=range(5)")
    needed = sum(file.stat().st_size for file in Path("out/store").rglob("*.np?"))
    usage = shutil.disk_usage(".")._replace(free=needed - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert "give another --out" in sweep("seed=range(5)", out="other", code=2)
    assert not Path("other").exists()
    assert "0 to run" in sweep("seed=range(5)")


def test_missing_astra_names_the_native_projector(sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "astra", None)
    assert "simulation.projector=native" in sweep("simulation.projector=odl", code=2)


def test_a_users_own_files_are_never_overwritten(sweep):
    Path("out").mkdir()
    Path("out/metrics.csv").write_text("mine")
    assert "Choose another --out" in sweep(code=2)
    assert "Change --out" in sweep(out="out/metrics.csv", code=2)
    assert Path("out/metrics.csv").read_text() == "mine"


@pytest.mark.parametrize("command", ["report", "status"])
def test_a_folder_with_no_sweep(cli, command):
    assert "holds no sweep" in cli(command, ".", code=2)


def test_a_plugin_joins_the_experiments_rows(cli, plugin):
    arguments = plugin("return scan.image")
    variants = compose([], Registry(arguments[1:]), Paths()).variants
    assert [variant.method for variant in variants][-2:] == ["adaptct", "mine"]
    assert "options: shift=0" in cli("methods", *arguments)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import frequencyct.experiments.cli", "torch numpy hydra"),
        (
            "import frequencyct.experiments.commands.sweep as s; s.Session([], s.Paths())",
            "numba scipy.stats matplotlib",
        ),
        (
            "import frequencyct; frequencyct.create('bm3d'); frequencyct.simulate.simulate_scan",
            "hydra odl astra bm3d pydicom",
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(code, absent):
    check = f"{code}; import sys; sys.exit(' '.join(set({absent.split()}) & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_gpu_benchmark_needs_no_hydra_odl_or_astra(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Jobs inherit it from a sweep that imported ODL.
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['hydra', 'omegaconf', 'odl', 'astra'])); "
        "from frequencyct.experiments.cli import app; app()"
    )
    options = "bench gpu --device cpu --budget smoke --size 32 --views 48 --bins 48 --repeats 1"
    output = subprocess.check_output([sys.executable, "-c", program, *options.split()], text=True)
    assert "differences: 0.000 dB" in output and "half=True" in output
