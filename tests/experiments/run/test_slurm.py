"""On a real SLURM. They run only inside .ci/slurm, so that none reaches a user's own cluster."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from frequencyct.experiments import load

pytestmark = pytest.mark.skipif(
    "FREQUENCYCT_TEST_SLURM" not in os.environ, reason="run it with .ci/slurm"
)

ON_GPUS = "hydra/launcher=submitit_slurm", "hydra.launcher.partition=gpu"
SLURM = *ON_GPUS, "hydra.launcher.gres=gpu:1", "device=cpu"  # Its GPUs are stand-ins.
OUT = "F sp,a=é ü"
WAITS = (
    "import os, time",
    "if os.path.exists('hold') and scan.geometry.shape == (32, 30):",
    "    open(f'pid{os.getpid()}-{os.environ[\"SLURM_JOB_ID\"]}', 'w').close()",
    "    while os.path.exists('hold'): time.sleep(0.02)",
    "return scan.image + torch.rand((), generator=rng) + np.random.rand()",
)


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def tasks(array, what="%T"):
    return ask("squeue", "-h", "-r", "-t", "all", "-j", array, "-o", what)


@pytest.fixture(autouse=True)
def one_thread():
    """As a task has, since the thread count changes how sums are rounded."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def held(until):
    """The process and the task of the cell that waits while the file `hold` is there."""
    Path("hold").touch()

    def wait():
        file = until(lambda: next(Path().glob("pid*"), None))
        file.unlink()
        pid, job = file.name[3:].split("-")
        return int(pid), job

    return wait


def test_detached_arrays_give_a_serial_runs_images(sweep, cli, splits, plugin, until, outcome):
    mine = plugin(*WAITS, "\n    needs = ('cpu',)")
    arguments = *mine, "method=fbp,mine,zsn2n,noise2inverse", "budget=smoke"
    arguments += ("dataset.slices_per_patient=null",)
    sweep(*arguments, out="serial")
    output = sweep(*arguments, *SLURM, "cpu_partition=cpu", "--detach", out=OUT)
    mine[1].write_text("raise SystemExit('an edit after the submission')")
    fits, cells, cpu = re.findall(r"SLURM job (\d+)", output)
    assert tasks(cells, "%P,%b,%E") == [f"gpu,gres:gpu:1,afterany:{fits}(unfulfilled)"] * 2
    assert tasks(cpu, "%P,%b,%E") == ["cpu,N/A,(null)"] * 2
    assert "have not ended" in cli("status", OUT) and not Path(OUT, "metrics.csv").exists()
    until(lambda: "have not ended" not in cli("status", OUT))
    assert "24 done" in cli("report", OUT) and outcome(OUT) == outcome("serial")
    assert set(tasks(f"{fits},{cells},{cpu}")) == {"COMPLETED"}


def test_a_task_that_is_killed_midway_and_a_rerun(sweep, start, plugin, held, until, outcome):
    arguments = *plugin(*WAITS), "method=fbp,mine", "dataset.slices_per_patient=1"
    driver = start(*arguments, *SLURM)
    _, job = held()
    until(lambda: list(load("out").rows.status).count("ok") == 3)  # Its ID may be the array's too.
    ask("scancel", "--signal=KILL", job)
    assert driver.wait(120) == 1
    assert list(load("out").rows.status) == ["ok", "ok", "ok", "missing"]
    Path("hold").unlink()
    assert "4 cells, 1 to run" in sweep(*arguments, *SLURM)
    sweep(*arguments, out="serial")
    assert outcome("out") == outcome("serial")


def test_a_timeout_and_a_preemption_requeue_and_resume(start, plugin, held):
    arguments = *plugin(*WAITS), "method=fbp,mine", "dataset.patients=1e5"
    driver = start(*arguments, *SLURM)
    ask("scancel", "--signal=USR2", held()[1])  # What SLURM sends as the time limit nears.
    ask("scontrol", "requeue", held()[1])
    _, job = held()
    Path("hold").unlink()
    assert driver.wait(120) == 0, Path("log").read_text()
    assert "Restarts=2" in ask("scontrol", "show", "job", job)
    assert Path("log").read_text().count("fbp on 1e5") == 1


def test_a_cell_that_dies_fails_its_job_and_ctrl_c_cancels(start, plugin, held, until):
    arguments = *plugin(*WAITS), "method=mine,fbp", "dataset.patients=1e5"
    driver = start(*arguments, *SLURM)
    pid, job = held()
    os.kill(pid, signal.SIGKILL)
    assert driver.wait(120) == 1 and tasks(job) == ["FAILED"]
    assert list(load("out").rows.status) == ["failed", "ok"]
    driver = start(*arguments, *SLURM)
    pid, job = held()
    driver.send_signal(signal.SIGINT)
    assert driver.wait(60) == 130
    until(lambda: tasks(job) == ["CANCELLED"] and not psutil.pid_exists(pid))
    assert list(load("out").rows.status) == ["missing", "ok"]


def test_the_example_script(sweep, data, monkeypatch, outcome):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    script = Path(__file__).parents[3] / "docs" / "sweep.sbatch"
    scanner = "simulation.views=48", "simulation.bins=60", "simulation.projector=native"
    arguments = "method=fbp,lowpass", "dose=0.1", "device=cpu", "dataset.slices_per_patient=null"
    ask(
        "sbatch",
        "--wait",
        "--array=0-1",
        script,
        "--data",
        data,
        "--out",
        "out",
        *scanner,
        *arguments,
    )
    sweep(*arguments, out="serial")
    assert outcome("out") == outcome("serial")


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a machine whose CUDA does not work")
def test_a_task_fails_if_its_gpu_does_not_work(sweep):
    output = sweep(*ON_GPUS, "shards=1", code=1)
    (array,) = re.findall(r"SLURM job (\d+)", output)
    assert "SLURM gave this job a GPU, but" in output and tasks(array) == ["FAILED"]


def test_a_partition_that_is_not_there(sweep):
    assert "It has cpu, gpu" in sweep(SLURM[0], "hydra.launcher.partition=gpus", code=2)
