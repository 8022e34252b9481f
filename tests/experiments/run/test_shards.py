"""How work is dealt out: to shards, to GPUs, and to runs that know nothing of each other."""

from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frequencyct.experiments import devices, load
from frequencyct.experiments.commands.session import Session
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.run.cluster import sharding, slurm, supervisor
from frequencyct.experiments.store.plan import Cell

TRAINED = "method=fbp,noise2inverse", "budget=smoke", "dataset.slices_per_patient=null"


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 1000)), min_size=1), st.integers(1, 9))
def test_shards_hold_each_job_once_in_whole_groups_and_are_balanced(drawn, count):
    jobs = [Cell(group, cost, str(k)) for k, (group, cost) in enumerate(drawn)]
    shards = sharding.balanced(jobs, lambda job: job.scan, lambda job: job.variant, count)
    assert sorted(job for shard in shards for job in shard) == sorted(jobs) and all(shards)
    groups = {job.scan for job in jobs}
    assert sum(len({job.scan for job in shard}) for shard in shards) == len(groups)
    loads = [sum(job.variant for job in shard) for shard in shards]
    dearest = max(sum(job.variant for job in jobs if job.scan == group) for group in groups)
    assert len(shards) == min(count, len(groups)) and max(loads) - min(loads) <= dearest


@pytest.fixture
def orders(monkeypatch):
    """What each launch would hand to its shards."""
    found = []

    def note(folder, plan, snapshot, own):
        found.append(own)
        raise RuntimeError("noted")

    monkeypatch.setattr(supervisor, "write", note)
    return found


def test_a_dear_slice_gets_a_shard_to_itself(sweep, orders, data, write_dicom, body):
    write_dicom(data / "large.dcm", body, PatientID="large")
    sweep("method=bm3d", "dataset.slices_per_patient=null", "shards=2", code=1)
    assert sorted(len(order.jobs) for order in orders[0]) == [1, 6]


@pytest.mark.parametrize(
    ("arguments", "devices", "sharing"),
    [
        (["shards=5"], ["cuda:0", "cuda:1"], 1),
        (["hydra.launcher.n_jobs=4"], ["cuda:0", "cuda:1"] * 2, 2),
        (["hydra.launcher.n_jobs=3", "device=cuda:1"], ["cuda:1"] * 3, 3),
        (["hydra.launcher.n_jobs=3", "device=cpu"], ["cpu"] * 3, 1),
    ],
)
def test_joblib_gives_each_gpu_its_workers(sweep, orders, monkeypatch, arguments, devices, sharing):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    sweep("hydra/launcher=joblib", "dataset.slices_per_patient=null", *arguments, code=1)
    assert [(one.device, one.sharing) for one in orders[0]] == [(d, sharing) for d in devices]


def test_a_shared_gpu_is_other_hardware(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "A100")
    assert devices.hardware(torch.device("cuda"), 3) == "A100, shared by 3 workers"


@pytest.mark.parametrize("numbers", [(2, 0, 1), (1, 2, 3)])
def test_separate_shards_do_everything_once_and_the_last_reports(sweep, splits, outcome, numbers):
    sweep(*TRAINED, out="whole")
    outputs = []
    for number in numbers:
        assert not Path("out/metrics.csv").exists()
        outputs.append(sweep(*TRAINED, "--shard", f"{number}/3"))
    assert "".join(outputs).count("fit on ct's training set") == 1
    assert "".join(outputs).count(" dB in ") == 12 and outcome("out") == outcome("whole")
    assert "0 to run" in sweep(*TRAINED, "--shard", "77/100")


def test_a_shard_fails_for_its_own_cells_only(sweep, plugin):
    mine = *plugin("assert scan.geometry.shape == (32, 32)", "return scan.image"), "method=mine"
    sweep(*mine, "--shard", "1/2", code=1)
    sweep(*mine, "--shard", "0/2")
    assert list(load("out").rows.status) == ["ok", "failed"]


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ("--shard 3/2", "I from 0 to N-1"),
        ("--shard 0/0", "I from 0 to N-1"),
        ("--shard /4", "I from 0 to N-1"),
        ("--shard 0/2 hydra/launcher=joblib", "drop hydra/launcher"),
        ("--detach", "needs hydra/launcher=submitit_slurm"),
        ("cpu_partition=cpu", "needs hydra/launcher=submitit_slurm"),
        ("hydra/launcher=submitit_slurm", "login node"),
    ],
)
def test_a_mistake_in_how_to_launch(sweep, monkeypatch, arguments, mend):
    monkeypatch.setenv("PATH", "")
    assert mend in sweep(*arguments.split(), code=2)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "on_cpu"),
    [([], True), (["partition=big"], False), (["gpus_per_node=1"], False), (["gres=tmp:1"], True)],
)
def test_a_gpu_is_asked_for_only_where_there_is_one(monkeypatch, arguments, on_cpu):
    monkeypatch.setattr(slurm, "require_installed", lambda: None)
    monkeypatch.setattr(
        slurm, "_ask", lambda *_: "small* (null)\nbig (null)\nbig gpu:a100:4(S:0)\n"
    )
    overrides = ["hydra/launcher=submitit_slurm", *(f"hydra.launcher.{one}" for one in arguments)]
    assert Session(overrides, Paths()).launcher.on_cpu == on_cpu
