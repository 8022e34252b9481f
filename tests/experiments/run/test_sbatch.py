"""What is submitted to SLURM, and what its tasks do, with scripts in place of SLURM's commands."""

import os
import re
from pathlib import Path

import pytest
import torch

from frequencyct.errors import InputError
from frequencyct.experiments import devices, load

SLURM = "hydra/launcher=submitit_slurm", "shards=1"
EXTRA = "+hydra.launcher.additional_parameters"
COMMANDS = {
    "sinfo": "echo 'gpu* gpu:4'; echo 'cpu (null)'",
    "squeue": "[ ! -e running ] || echo 0",
    "scontrol": "",
    "scancel": "",
    "srun": 'while [ "${1#-}" != "$1" ]; do [ "$1" = --unbuffered ] || shift; shift; done; "$@"',
    # It keeps the script and its SBATCH_ variables. With the file `execute`, it runs the job too.
    "sbatch": """id=$(ls job*.sh 2>/dev/null | wc -l); { cat "$1"; env | grep ^SBATCH_; } >job$id.sh
        if [ -e execute ]; then (sleep 0.5; SLURM_JOB_ID=$id bash "$1"; rm running) >log 2>&1 & fi
        echo "Submitted batch job $id"
    """,
}


@pytest.fixture(autouse=True)
def slurm_commands(monkeypatch):
    Path("bin").mkdir()
    for name, body in COMMANDS.items():
        Path("bin", name).write_text(f"#!/bin/bash\n{body}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


def options(number):
    text = Path(f"job{number}.sh").read_text()
    return re.findall(r"^(?:#SBATCH +|(?=SBATCH_))(.*)", text, re.M)


def about_gpus(number):
    wanted = r"(?i)(--|SBATCH_)([a-z_-]*gpu|gres|tres|constraint|partition)|-[GC] "
    return [option for option in options(number) if re.match(wanted, option)]


def test_arrays_are_submitted_at_once_and_may_be_requeued(sweep, splits):
    arguments = "method=noise2inverse", "budget=smoke", "shards=2", f"{EXTRA}.dependency=afterok:9"
    assert "scancel 0 1" in sweep(*SLURM, *arguments, "--detach")
    assert {"--requeue", "--gres=gpu:1", "--time=60", "--job-name=frequencyct"} <= set(options(0))
    assert {"--requeue", "--array=0-1%2", "--dependency=afterok:9,afterany:0"} <= set(options(1))


def test_a_user_may_forbid_a_requeue(sweep):
    sweep(*SLURM, f"{EXTRA}.no-requeue=true", "--detach")
    assert [option for option in options(0) if "requeue" in option] == ["--no-requeue"]


@pytest.mark.parametrize(
    ("given", "gpus", "left"),
    [
        (f"{EXTRA}.gpus=1", ["--gpus=1"], []),
        (f"{EXTRA}={{gpus_per_socket:1,gpu-bind:x}}", ["--gpu-bind=x", "--gpus-per-socket=1"], []),
        (f"{EXTRA}={{gres:gpu,partition:gpu}}", ["--gres=gpu", "--partition=gpu"], []),
        (f"{EXTRA}.tres-per-task='gres/gpu=1'", ["--tres-per-task=gres/gpu=1"], []),
        (f"{EXTRA}.constraint=a100", ["--constraint=a100", "--gres=gpu:1"], []),
        ("hydra.launcher.gpus_per_node=2", ["--gpus-per-node=2"], []),
        (
            "hydra.launcher.gres='gpu:a100:1,tmp:9G'",
            ["--gres=gpu:a100:1,tmp:9G"],
            ["--gres=tmp:9G"],
        ),
        ("hydra.launcher.setup=['#SBATCH -G 1','module load x']", ["-G 1"], []),
        ("SBATCH_GPUS=1", ["SBATCH_GPUS=1"], []),
        ("SBATCH_PARTITION=gpu", ["--gres=gpu:1", "SBATCH_PARTITION=gpu"], []),
    ],
)
def test_the_cpu_partition_is_asked_for_no_gpu(sweep, monkeypatch, given, gpus, left):
    if given.startswith("SBATCH_"):
        monkeypatch.setenv(*given.split("="))
        given = "seed=0"
    sweep(*SLURM, "method=fbp,bm3d", "cpu_partition=cpu", given, "--detach")
    assert about_gpus(0) == gpus and about_gpus(1) == [*left, "--partition=cpu"]
    assert ("module load x" in Path("job1.sh").read_text()) == ("setup" in given)


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a machine whose CUDA does not work")
def test_a_task_that_was_given_a_gpu_fails_without_cuda_and_says_why(sweep, cli):
    Path("execute").touch()
    Path("running").touch()
    with pytest.raises((AssertionError, RuntimeError)) as fault:
        torch.cuda.init()
    cause = str(fault.value).split(".")[0]
    assert cause in sweep(*SLURM, code=1) and cause in cli("status", "out")
    assert set(load("out").rows.status) == {"missing"}


def test_a_task_without_a_gpu_runs_with_hydras_environment(sweep, plugin):
    Path("execute").touch()
    Path("running").touch()
    mine = plugin("import os", "assert os.environ['NOTE'] == 'shard 0'", "return scan.image")
    note = "+hydra.job.env_set.NOTE='shard ${hydra.job.num}'"
    assert "2 done" in sweep(*SLURM, *mine, "method=mine", "hydra.launcher.partition=cpu", note)


def test_auto_demands_cuda_in_any_job_that_was_given_a_gpu(monkeypatch):
    def too_old():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # NVML counts it all the same.
    monkeypatch.setattr(torch.cuda, "init", too_old)
    with pytest.raises(InputError, match="too old"):
        devices.choose_device("cuda")
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(InputError, match=r"SLURM gave this job a GPU.*too old.*device=cpu"):
        devices.choose_device("auto")
    assert devices.choose_device("cpu").type == "cpu"
