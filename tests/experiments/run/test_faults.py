"""Whatever befalls a sweep, no finished cell is lost or counted twice."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil
import pytest

from frequencyct.experiments import load
from frequencyct.experiments.run.cluster import supervisor
from frequencyct.training import checkpoints

RANDOM = "return scan.image + torch.rand((), generator=rng) + np.random.rand()"
WAITS = (
    "import os, time; open(f'pid{os.getpid()}', 'w').close()",
    "while os.path.exists('hold'): time.sleep(0.02)",
    RANDOM,
)


def workers():
    return [int(file.name[3:]) for file in Path().glob("pid*")]


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def finished(out="out"):
    return {file: file.stat().st_mtime_ns for file in Path(out).glob("store/cells/*/*.json")}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("os.kill(os.getpid(), 15)", "killed by signal 15"),
        ("__import__('ctypes').string_at(0)", "Segmentation fault"),
        ("os._exit(0)", "exit code 0"),
        ("np.ones(2**60, 'b')", "MemoryError"),
    ],
)
def test_a_cell_that_kills_its_process_costs_no_other(sweep, plugin, fault, cause):
    mine = plugin(
        "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
        f"if os.path.exists('fault') and scan.geometry.shape == (32, 32): {fault}",
        "return scan.image",
    )
    Path("fault").touch()
    sweep(*mine, "method=mine,fbp", code=1)
    rows = load("out").rows
    assert list(rows.status) == ["failed", "ok", "ok", "ok"] and cause in rows.reason[0]
    Path("fault").unlink()
    assert "4 cells, 1 to run" in sweep(*mine, "method=mine,fbp")


def test_sigkill_at_twenty_random_moments(sweep, plugin, start, until, outcome):
    """Of the worker, in its work or its writing; and twice of every process at once."""
    mine = plugin(WAITS[0], RANDOM)
    arguments = *mine, "method=fbp,mine", "seed=range(100)", "dataset.slices_per_patient=1"
    sweep(*arguments, out="whole")
    chance, kept = random.Random(0), {}
    for _ in range(2):
        driver = start(*arguments)
        for kill in range(10):
            for pid in workers():
                Path(f"pid{pid}").unlink()
            pid = until(lambda: next(filter(alive, workers()), None))
            time.sleep(chance.uniform(0, 0.05))
            if kill < 9:
                os.kill(pid, signal.SIGKILL)
            else:
                os.killpg(driver.pid, signal.SIGKILL)
            until(lambda pid=pid: not alive(pid))
        driver.wait()
        results = load("out")
        done = set(results.rows.query("status == 'ok'").cell)
        assert kept.items() <= finished().items() and len(kept) < len(done) < 400
        kept = {file: stamp for file, stamp in finished().items() if file.stem in done}
    assert f"400 cells, {400 - len(kept)} to run" in sweep(*arguments)
    assert outcome("out") == outcome("whole")


@pytest.mark.parametrize(
    ("launcher", "number"),
    [
        ("basic", signal.SIGKILL),
        ("joblib", signal.SIGTERM),
        ("submitit_local", signal.SIGINT),
    ],
)
def test_a_signal_to_the_command_stops_its_workers(start, plugin, until, launcher, number):
    Path("hold").touch()
    driver = start(*plugin(*WAITS), "method=fbp,mine", f"hydra/launcher={launcher}", "shards=2")
    until(workers)
    family = [one.pid for one in driver.children(recursive=True)]
    driver.send_signal(number)
    assert driver.wait(60) == (-9 if number == signal.SIGKILL else 130)
    until(lambda: not any(map(alive, family + workers())))
    assert set(load("out").rows.status) == {"ok", "missing"}


def test_two_sweeps_on_one_folder_at_once(start, sweep, plugin, until, outcome):
    arguments = *plugin(*WAITS), "method=mine,fbp,noise2inverse", "budget=smoke", "seed=0,1,2"
    arguments += "dataset.training_patients=007", "dataset.slices_per_patient=1"
    Path("hold").touch()
    both = start(*arguments), start(*arguments)
    until(lambda: len(workers()) == 2)
    Path("hold").unlink()
    assert [driver.wait(120) for driver in both] == [0, 0], Path("log").read_text()
    sweep(*arguments, out="alone")
    assert outcome("out") == outcome("alone") and not list(Path("out").rglob("*.partial"))


def test_a_sweep_never_forgets_what_another_has_finished(sweep):
    sweep()
    results = load("out")
    key = results.rows.cell[0]
    results.store.cells.forget(key, wholly=False)
    results.store.cells.fail(key, {"status": "failed"})
    assert results.store.cells.record(key)["status"] == "ok"


@pytest.fixture
def small_disk():
    Path("disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", place := Path("disk").absolute()]
    if os.name != "posix" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    yield
    subprocess.run(["umount", "--lazy", place], check=True)


def test_a_full_disk(sweep, plugin, small_disk, outcome, monkeypatch):
    mine = plugin(
        "import os",
        "if os.getenv('FILL') and scan.geometry.shape == (32, 30):",
        "    free = __import__('shutil').disk_usage('disk').free",
        "    open('disk/ballast', 'wb').write(bytes(free - 2000))",
        RANDOM,
    )
    monkeypatch.setenv("FILL", "1")
    output = sweep(*mine, "method=mine,fbp", out="disk/out", code=1)
    assert "stopped early: [Errno 28] No space left on device: '" in output and "disk/out" in output
    assert list(load("disk/out").rows.status) == ["ok", "ok", "missing", "ok"]
    assert not list(Path("disk").rglob("*.partial"))
    monkeypatch.delenv("FILL")
    Path("disk/ballast").unlink()
    assert "1 to run" in sweep(*mine, "method=mine,fbp", out="disk/out")
    sweep(*mine, "method=mine,fbp")
    assert outcome("disk/out") == outcome("out")


def test_a_long_cell_goes_on_from_where_it_was_stopped(sweep, monkeypatch, outcome):
    from frequencyct.baselines import zsn2n

    arguments = "method=zsn2n", "budget=smoke", "dataset.patients=007", "--debug"
    sweep(*arguments, out="whole")
    loss, calls = zsn2n.pair_loss, []

    def interrupted(*given):
        calls.append(None)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return loss(*given)

    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(zsn2n, "pair_loss", interrupted)
    sweep(*arguments, code=130)
    sweep(*arguments)
    assert len(calls) == 11 and outcome("out") == outcome("whole")


def test_work_that_every_time_limit_cuts_off_is_given_up(sweep, monkeypatch):
    supervise = supervisor.supervise

    def requeued(folder, number):
        for _ in range(3):
            with (
                mock.patch.object(supervisor, "_run", side_effect=SystemExit),
                suppress(SystemExit),
            ):
                supervise(folder, number)
        return supervise(folder, number)

    monkeypatch.setattr(supervisor, "supervise", requeued)
    assert "raise hydra.launcher.timeout_min" in sweep(code=1)
    assert list(load("out").rows.status) == ["failed", "ok", "ok", "ok"]


def test_the_process_that_workers_are_forked_from_never_starts_cuda():
    program = "import torch; torch.cuda._lazy_init = None; "
    program += "import frequencyct.experiments.run.cluster.preload"
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
