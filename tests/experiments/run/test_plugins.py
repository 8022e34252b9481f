"""A plugin of three files, with weights and NumPy code, as its author would use it."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from frequencyct import registry, sources
from frequencyct.experiments import load
from frequencyct.experiments.run.cluster import supervisor

FILES = {
    "mine/rival.py": """
import sys
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from frequencyct import Denoiser
from rival_filters import convolve

@dataclass(frozen=True)
class Rival(Denoiser):
    name = "rival"
    weights: Path = Path(__file__).with_name("weights.npy")
    shift: float = 0.0

    def denoise(self, scan, rng):
        return convolve(scan.image.numpy(), np.load(self.weights)) + self.shift
""",
    "mine/rival_filters.py": """
import sys
from pathlib import Path
from scipy import ndimage
sys.path.insert(0, str(Path(__file__).parents[1] / "library"))
from rival_constants import OFFSET

def convolve(image, kernel):
    return ndimage.convolve(image, kernel) + OFFSET
""",
    "library/rival_constants.py": "OFFSET = 0\n",
}
ARGUMENTS = "--plugin", "mine/rival.py", "method=fbp,rival"


@pytest.fixture(autouse=True)
def rival(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    np.save("mine/weights.npy", np.ones((1, 1)))
    yield
    restart()


def restart():
    """Forget what a new process would not know."""
    for name in ("rival_filters", "rival_constants"):
        sys.modules.pop(name, None)
    registry._run_file.cache_clear()
    sources._source_files.cache_clear()


def shift():
    results = load("out")
    return float(np.mean(results.image(1) - results.image(0)))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("mine/rival.py", "+ self.shift", "+ 7"),
        ("mine/rival_filters.py", "+ OFFSET", "+ 7"),
        ("library/rival_constants.py", "0", "7"),
    ],
)
def test_editing_any_of_its_files_computes_its_cells_and_no_others(sweep, file, old, new):
    sweep(*ARGUMENTS)
    restart()
    Path("mine/notes.py").write_text("unrelated = 1")
    assert "4 cells, 0 to run" in sweep(*ARGUMENTS)
    restart()
    Path(file).write_text(FILES[file].replace(old, new))
    assert "4 cells, 2 to run" in sweep(*ARGUMENTS) and shift() == pytest.approx(7, abs=1e-3)


def test_so_does_changing_its_weights(sweep, monkeypatch):
    monkeypatch.setattr("frequencyct.keys._SETTLED_SECONDS", -1)
    sweep(*ARGUMENTS)
    np.save("mine/weights.npy", np.full((1, 1), 1.01))
    assert "4 cells, 2 to run" in sweep(*ARGUMENTS)
    assert load("out").image(1) == pytest.approx(1.01 * load("out").image(0), abs=1e-3)


@pytest.mark.parametrize("launcher", ["submitit_local", "joblib"])
def test_workers_in_other_processes_give_the_same_images(sweep, splits, launcher):
    methods = "method=rival,noise2inverse", "methods.rival.shift=0,5", "budget=smoke"
    sweep(*ARGUMENTS, *methods, "--debug", out="here")
    sweep(*ARGUMENTS, *methods, f"hydra/launcher={launcher}", "shards=2")
    here, there = load("here"), load("out")
    assert list(there.rows.cell) == list(here.rows.cell) and len(there.rows) == 6
    for row in there.rows.index:
        np.testing.assert_allclose(there.image(row), here.image(row), atol=0.1)


def test_check_takes_a_file_or_a_name(cli):
    assert "NOTICE fan beam: changes the image" in cli("check", "mine/rival.py")
    output = cli("check", "mine/rival.py", "methods.rival.shift=30", code=1)
    assert "FAILED odd sizes: mean HU: water moved by +30.0 HU" in output
    assert "Passed." in cli("check", "tv", "budget=fast")
    assert "Did you mean tv" in cli("check", "tvv", code=2)
    assert "methods.tv.FIELD" in cli("check", "tv", "strength=1", code=2)
    assert "not a Python file" in cli("check", "absent.py", code=2)
    Path("broken.py").write_text("import absent_library")
    assert "absent_library" in cli("check", "broken.py", code=2)


def test_jobs_run_a_plugin_as_it_was_at_the_start(sweep, monkeypatch):
    write = supervisor.write

    def edit_meanwhile(*arguments):
        write(*arguments)
        Path("mine/rival.py").unlink()
        Path("mine/rival_filters.py").write_text("raise SystemExit")
        Path("library/rival_constants.py").write_text("OFFSET = 7")

    monkeypatch.setattr(supervisor, "write", edit_meanwhile)
    assert "4 done" in sweep(*ARGUMENTS) and shift() == 0


def test_a_plugin_that_a_worker_cannot_load_costs_no_other_cell(sweep):
    crash = f"import os\nif os.getpid() != {os.getpid()}: os._exit(3)\n"
    Path("library/rival_constants.py").write_text(crash + "OFFSET = 0")
    assert "2 done, 0 missing, 0 skipped, 2 failed" in sweep(*ARGUMENTS, code=1)
