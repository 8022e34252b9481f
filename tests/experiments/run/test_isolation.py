"""What one plugin does, or a stranger's store holds, reaches no other method and no table."""

import errno
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from frequencyct.errors import one_line
from frequencyct.experiments import load
from frequencyct.experiments.run import progress, resources
from frequencyct.tomography import sampling

TRAINED = "method=noise2inverse", "budget=smoke", "--debug"


@pytest.mark.parametrize("how", [(), ("--debug",)])
def test_a_plugins_settings_reach_no_other_method(how, sweep, plugin, outcome):
    """It sets some on import, in its constructor and in its call, and relies on the first."""
    mine = plugin(
        "assert torch.get_default_dtype() == torch.float64",
        "assert not (torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32)",
        "torch.set_grad_enabled(False), np.seterr(all='raise')",
        "return scan.image",
        "\n    def __post_init__(self): torch.set_grad_enabled(False)",
    )
    mine[1].write_text(mine[1].read_text() + "\ntorch.set_default_dtype(torch.float64)\n")
    sweep("method=zsn2n", "budget=smoke", *how, out="alone")
    sweep(*mine, "method=mine,zsn2n", "budget=smoke", "shards=2", *how)
    assert outcome("alone").items() <= outcome("out").items()
    assert torch.get_default_dtype() == torch.float32 and torch.is_grad_enabled()


def test_even_a_patch_of_the_library_stays_in_the_plugins_process(sweep, plugin, outcome):
    mine = plugin("type(scan).to_hu = lambda self, mu: mu", "return scan.image + 0")
    mine[1].write_text(
        mine[1].read_text().replace("type(scan).to_hu =", "scan.image; type(scan).fbp =")
    )
    sweep(out="alone")
    sweep(*mine, "method=mine,fbp,lowpass", "dataset.patients=[007]")
    assert len(outcome("alone").items() & outcome("out").items()) == 2


@pytest.mark.parametrize(
    "result", ["(scan.image + 1024) / 4096", "scan.image + 1024", "scan.image.T"]
)
def test_a_result_in_other_units_is_no_score(result, sweep, plugin):
    told = sweep(*plugin(f"return {result}"), "method=fbp,mine", "dataset.patients=[007]", code=1)
    assert "does not match the scan" in told and list(load("out").rows.status) == ["ok", "failed"]


def test_a_plugin_that_hangs_is_named_and_then_stopped(sweep, plugin, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.5)
    mine = plugin("import time", "time.sleep(600 * self.shift)", "return scan.image")
    arguments = "method=mine,fbp", "methods.mine.shift=1,0", "dataset.patients=[007]"
    told = sweep(*mine, *arguments, "time_limit_min=0.08", code=1)
    assert "Still running: mine shift=1 on 007 slice 2, dose 0.1, for 0:00:0" in told
    rows = load("out").rows
    assert list(rows.status) == ["failed", "ok", "ok"] and "time_limit_min=0.08" in rows.reason[0]
    assert not list(Path("out/store").rglob("*.running"))


def test_a_huge_message_is_one_short_line_in_the_tables_and_whole_in_the_record(sweep, plugin):
    fault = "raise ValueError('no /home/Jane Roe/secret/best.pth\\n' + 'x' * 3_000_000)"
    sweep(*plugin(fault), "method=fbp,mine", code=1)
    for file in (*Path("out/tables").iterdir(), Path("out/metrics.csv"), Path("out/report.html")):
        assert file.stat().st_size < 200_000 and "Jane" not in file.read_text()
    results = load("out")
    assert results.rows.reason[1].startswith("ValueError: no best.pth xxx")
    assert len(results.store.cells.record(results.rows.cell[1])["trace"]) > 3_000_000


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("No such file: '/data/a b/c.pt'", "No such file: 'c.pt'"),
        (r"cannot open C:\Users\roe\w.pt", "cannot open w.pt"),
        ("from ~/runs/x.h5, or ../y/z.h5", "from x.h5, or z.h5"),
        ("3/4 of the views, in 1/mm and/or HU", "3/4 of the views, in 1/mm and/or HU"),
    ],
)
def test_a_reason_loses_its_folders_and_nothing_else(text, line):
    assert one_line(text) == line


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_another_users_fit_is_fitted_again_and_never_loaded(sweep, splits, monkeypatch):
    monkeypatch.setenv("FREQUENCYCT_SECRET", "a colleague's")
    sweep(*TRAINED, "dataset.patients=[007]")
    results = load("out")
    (fit,), fits = results.plan.fits, results.store.fits
    signature = fits.array(fit.key, "model")[:32].tobytes()
    trap = np.frombuffer(signature + pickle.dumps(Trap()), np.uint8)
    for user in ("a colleague's", "mine"):
        monkeypatch.setenv("FREQUENCYCT_SECRET", user)
        if user != "mine":
            fits.write(fit.key, fits.record(fit.key), {}, model=trap)
            torch.save(([Trap()], 1.0, []), fits.checkpoint(fit.key))
        told = sweep(*TRAINED, f"dataset.slices_per_patient={2 + (user == 'mine') * 3}")
        assert "after 1 fit" in told and not Path("sprung").exists()
    assert "fit" not in sweep(*TRAINED, "dataset.slices_per_patient=4").partition("\nTable")[0]


def test_a_strangers_checkpoint_is_not_loaded(sweep, monkeypatch):
    sweep("method=zsn2n", "budget=smoke", "--debug")
    cells, key = load("out").store.cells, load("out").rows.cell[0]
    cells.forget(key, wholly=True)
    torch.save(([Trap()], 1.0), cells.checkpoint(key))
    assert "1 to run" in sweep("method=zsn2n", "budget=smoke", "--debug")
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    "command", ["report out", "export out --to full", "denoise ct full/ct --method fbp"]
)
def test_a_full_disk_is_told_with_its_folder(command, sweep, cli, monkeypatch):
    sweep("--debug")

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    told = cli(*command.split(), code=2)
    assert "No space left on device: '" in told and ("full" if "full" in command else "out") in told


def test_the_projectors_temporaries_are_no_methods_gpu_memory(monkeypatch):
    """A stand-in for CUDA's counters: the method holds 30 MB at most, and the projector 800."""
    memory = {"now": 0, "peak": 0}

    def allocate(size):
        memory["peak"] = max(memory["peak"], memory["now"] + size)

    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: memory["now"])
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda device: memory["peak"])
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda device: memory.update(peak=0))
    monkeypatch.setattr(sampling, "run_in_torch", lambda *arguments: allocate(800e6))
    meta = torch.empty(4, 5, device="meta")
    with resources.measured(torch.device("cuda")) as cost:
        allocate(30e6)
        sampling.Sampling(meta[:2], meta, 5).gather(meta[..., None])
        allocate(10e6)
    assert cost.own_memory_mb == 30
