"""A cell is computed again when any code or file that made it changes, and at no other time."""

import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from frequencyct import calls, keys, sources, testing
from frequencyct.experiments import load
from frequencyct.experiments.store.plugin_files import PluginFiles
from frequencyct.registry import Registry

READER = """
import functools, importlib, os, subprocess, sys
from dataclasses import dataclass, field
from pathlib import Path
import h5py, numpy as np, torch
from frequencyct import Denoiser

HERE = Path(__file__).parent

def in_c(path):
    with h5py.File(path) as file:
        return float(file["shift"][()])

{top}

@dataclass(frozen=True)
class Reader(Denoiser):
    name = "reader"
    {fields}

    def denoise(self, scan, rng):
        return scan.image + float({value})
"""
# What is at the top of the plugin, its fields, how it gets its number, and the file that has that.
WAYS = {
    "a Path with a text default": ("", "file: Path = 'own/w.npy'", "np.load(self.file)", "w.npy"),
    "a text field": ("", "file: str = 'own/w.npy'", "np.load(self.file)", "w.npy"),
    "beside the plugin": ("", "", "np.load(HERE / ('w' + '.' + 'npy'))", "w.npy"),
    "on import": ("W = np.load(HERE / ('w' + '.' + 'npy'))", "", "W", "w.npy"),
    "in the constructor": (
        "",
        "def __post_init__(self): vars(self)['w'] = np.load(HERE / ('w' + '.' + 'npy'))",
        "self.w",
        "w.npy",
    ),
    "after a change of folder": ("os.chdir(HERE)", "", "np.load('w' + '.' + 'npy')", "w.npy"),
    "import_module": ("", "", "importlib.import_module('late_' + 'one').SHIFT", "late_one.py"),
    "C, a text field": ("", "file: str = 'own/w.h5'", "in_c(self.file)", "w.h5"),
    "C, a list": ("", "files: tuple[str, ...] = ('own/w.h5',)", "in_c(self.files[0])", "w.h5"),
    "C, a folder": ("", "folder: str = 'own/in'", "in_c(self.folder + '/w.h' + '5')", "in/w.h5"),
    "C, a literal": ("", "", "in_c(HERE / 'in' / 'w.h5')", "in/w.h5"),
    "C, an f-string": ("", "dose: int = 10", "in_c(HERE / f'w{self.dose}.h5')", "w10.h5"),
    "C, a variable": ("", "", "in_c(os.environ['THE_WEIGHTS'])", "w.h5"),
    "another program": (
        "",
        "",
        "float(subprocess.check_output(['cat', str(HERE / 'shift')]))",
        "shift",
    ),
}


def save(path, shift):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, shift)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["shift"] = shift
    else:
        path.write_text(f"SHIFT = {shift}" if path.suffix else str(shift))
    time.sleep(0.03)  # What appears during a job counts as the plugin's own output.


def reader(top="", fields="", value="0"):
    Path("own").mkdir(exist_ok=True)
    Path("own/reader.py").write_text(READER.format(top=top, fields=fields, value=value))
    return Path("own/reader.py")


def key_after_a_call(plugin):
    """The part of a cell's key that comes from files, as a sweep would plan it and then run it."""
    method = Registry([plugin]).create("reader", "fast", {})
    files = PluginFiles(Path("store").absolute(), type(method))
    version = files.version()
    with files.noting(method, version):
        calls.denoise(method, testing.make_scan(testing.CASES["odd sizes"]), "0")
    return keys.digest(method, version)


@pytest.mark.parametrize("way", WAYS)
def test_a_file_is_tracked_however_it_is_named(way, monkeypatch):
    *code, name = WAYS[way]
    monkeypatch.setenv("THE_WEIGHTS", "own/w.h5")
    save(Path("own", name), 1.0)
    plugin = reader(*code)
    first = key_after_a_call(plugin)
    Path("own/notes.txt").write_text("unrelated")
    if way != "on import":
        save(Path("own", name), 1.0)  # The same contents again.
    assert key_after_a_call(plugin) == first
    save(Path("own", name), 2.25)
    method = Registry([plugin]).create("reader", "fast", {})
    assert (
        keys.digest(method, PluginFiles(Path("store").absolute(), type(method)).version()) != first
    )
    sys.modules.pop("late_one", None)


def test_a_checkpoint_that_appears_counts_and_so_does_a_newer_one_in_a_folder():
    plugin = reader(value="len(list((HERE / 'runs').iterdir())) + (HERE / 'best.pth').exists()")
    Path("own/runs").mkdir()
    seen = [key_after_a_call(plugin)]
    for name in ("best.pth", "runs/epoch7"):
        save(Path("own", name), 1.0)
        seen.append(key_after_a_call(plugin))
    assert len(set(seen)) == 3 and key_after_a_call(plugin) == seen[-1]


def test_a_training_set_that_the_code_only_names_is_tracked_without_being_read(monkeypatch):
    for k in range(20):
        Path("own/train").mkdir(parents=True, exist_ok=True)
        Path(f"own/train/{k}.h5").write_text("x")
    plugin = reader("def train(k):\n    return in_c(HERE / 'train' / f'{k}.h5')")
    time.sleep(0.03)
    monkeypatch.setattr("frequencyct.experiments.store.plugin_files._contents", None)
    first = key_after_a_call(plugin)
    assert key_after_a_call(plugin) == first
    save(Path("own/train/7.h5"), 1.0)
    assert key_after_a_call(plugin) != first


def test_what_a_plugin_writes_itself_makes_nothing_stale():
    top = """
def busy():
    print(os.getpid(), file=open("calls.log", "a"))
    torch.save(torch.rand(()) + os.urandom(1)[0], "best.pt")
    return 0 * torch.load("best.pt")
"""
    plugin = reader(top, value="busy()")
    assert len({key_after_a_call(plugin) for _ in range(3)}) == 1


def test_weights_that_a_failed_call_loaded_are_tracked():
    save(Path("own/w.npy"), 1.0)
    plugin = reader(value="np.load(HERE / ('w' + '.' + 'npy')) + None")
    with pytest.raises(TypeError):
        key_after_a_call(plugin)
    files = PluginFiles(Path("store"), Registry([plugin])["reader"])
    before = files.version()
    save(Path("own/w.npy"), 2.0)
    assert files.version() != before


def test_a_checkpoint_that_is_replaced_between_two_cells_fails_the_second():
    save(Path("own/w.npy"), 1.0)
    method = Registry([reader(value="np.load(HERE / 'w.npy')")]).create("reader", "fast", {})
    files, scan = (
        PluginFiles(Path("store"), type(method)),
        testing.make_scan(testing.CASES["odd sizes"]),
    )
    with files.noting(method, version := files.version()):
        calls.denoise(method, scan, "0")
    save(Path("own/w.npy"), 2.0)
    with pytest.raises(RuntimeError, match=r"w\.npy changed"), files.noting(method, version):
        calls.denoise(method, scan, "0")


def test_a_retrained_checkpoint_gets_new_cells_and_the_old_study_keeps_its_own(sweep):
    def shift(study=None):
        results = load("out", study=study)
        return round(float(np.mean(results.image(1) - results.image(0))), 2)

    top = "@functools.cache\ndef weights():\n    return np.load(HERE / ('w.' + 'npy'))"
    arguments = "--plugin", reader(top, value="weights()"), "method=fbp,reader"
    save(Path("own/w.npy"), 1.0)
    sweep(*arguments)
    assert "0 to run" in sweep(*arguments)
    save(Path("own/w.npy"), 5.0)
    assert "4 cells, 2 to run" in sweep(*arguments) and shift() == 5
    assert shift(load("out").store.studies.all()[0].name) == 1
    save(Path("own/w.npy"), 1.0)
    Path("own").rename("moved")
    assert "0 to run" in sweep("--plugin", "moved/reader.py", *arguments[2:], "--dry-run")


def test_every_module_of_the_core_is_in_every_methods_key(tmp_path):
    """A copy of the package is edited, and a fresh process asks for the keys."""
    package = tmp_path / "site" / "frequencyct"
    for name in ("", "baselines", "simulate"):
        origin = Path(sources._origin(f"frequencyct.{name}".strip("."))).parent
        for file in origin.rglob("*.py"):
            (copy := package / name / file.relative_to(origin)).parent.mkdir(
                parents=True, exist_ok=True
            )
            copy.write_bytes(file.read_bytes())
    program = """
import sys
from pathlib import Path
from frequencyct import registry, sources
assert Path.cwd() in Path(sources.__file__).parents, 'this is not the copy'
methods = registry.Registry().methods
def keys():
    sources.package_key.cache_clear(), sources._source_files.cache_clear()
    return {name: sources.code_key(method) for name, method in methods.items()}
for name in sys.argv[1:]:
    before, file = keys(), Path(sources.__file__).parent / name
    file.write_text(file.read_text() + "\\n# edited")
    print(*(method for method, key in keys().items() if key != before[method]))
"""
    edited = "training/schedules.py", "tomography/filters.py", "baselines/supervised.py"
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-c", program, *edited]
    told = subprocess.check_output(
        command, cwd=package.parent, env=environment, text=True
    ).splitlines()
    every = sorted(Registry().methods)
    assert [sorted(line.split()) for line in told] == [every, every, ["fakenoisenet", "supervised"]]


def test_an_interrupted_denoise_serves_no_other_file_of_the_same_name_size_and_time(
    cli, plugin, body
):
    stop = "if scan.image.max() > 2000 and __import__('os').getenv('STOP'): raise KeyboardInterrupt"
    mine = plugin(stop, "return scan.image")
    for name, shift in (("A", 0), ("B", 40)):
        volume = np.stack([body[::2, ::2] + shift] * 2)
        volume[1, 20, 20] = 2500
        Path(name).mkdir()
        np.save(f"{name}/ct.npy", volume)
        os.utime(f"{name}/ct.npy", (1e9, 1e9))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STOP", "1")
        cli("denoise", "A/ct.npy", "out.npy", "pixel_mm=6", *mine, code=130)
    assert "2 to run" in cli("denoise", "B/ct.npy", "out.npy", "pixel_mm=6", *mine)
    assert np.load("out.npy") == pytest.approx(np.load("B/ct.npy"), abs=1e-3)
