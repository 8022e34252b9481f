"""Table 4's figures, and the estimates before a run. Clocks are read only from edited records."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch

from frequencyct import Geometry, create
from frequencyct.experiments import devices, load
from frequencyct.experiments.planning import estimate
from frequencyct.registry import Registry

TRAINED = "method=noise2inverse", "budget=smoke", "dataset.slices_per_patient=null"


def rewrite(change):
    results = load("out")
    for row in results.rows.itertuples():
        record = results.store.cells.record(row.cell)
        results.store.cells.write_record(row.cell, record | change(row))


def costs():
    return pd.read_csv("out/tables/cost.csv")


def test_time_is_the_fit_and_one_warm_slice(sweep, splits, cli):
    sweep(*TRAINED)
    assert list(load("out").rows["first"]) == [True] + [False] * 5
    rewrite(lambda row: {"seconds": 500 if row.Index == 0 else row.Index, "fit_seconds": 40})
    cli("report", "out")
    assert costs()[["seconds", "fit_seconds", "cells"]].iloc[0].tolist() == [43, 40, 5]


def test_devices_are_never_averaged(sweep, splits, cli):
    sweep(*TRAINED)

    def change(row):
        card = "AAABBC"[row.Index]
        seconds = {"seconds": "ABC".index(card) + 1, "fit_seconds": 10}
        return seconds | {"hardware": card, "fit_hardware": card.replace("C", "A")}

    rewrite(change)
    cli("report", "out")
    assert costs().set_index("hardware").seconds.fillna(0).to_dict() == {"A": 11, "B": 12, "C": 0}
    assert "The fit ran on other hardware" in Path("out/tables/cost.md").read_text()


def test_memory_is_each_methods_own_and_parameters_are_counted(sweep, plugin):
    mine = plugin(
        "held = [torch.ones(250_000) for _ in range(int(self.shift))]",
        "layer = torch.nn.Linear(10, 3)",
        "for _ in range(2): torch.optim.SGD(layer.parameters()).step()",
        "__import__('time').sleep(0.2)",
        "return scan.image",
    )
    sweep(*mine, "method=mine,fbp,zsn2n", "methods.mine.shift=300,100", "budget=smoke")
    table = costs()
    assert list(table.memory_mb[:3]) == pytest.approx([300, 100, 0], abs=20)
    network = create("zsn2n").network()
    assert list(table.parameters) == [33, 33, 0, sum(p.numel() for p in network.parameters())]


def test_a_dry_run_tells_the_cells_and_disk_and_runs_nothing(sweep, plugin):
    mine = plugin("open('ran', 'w').close()", "return scan.image")
    arguments = *mine, "method=fbp,mine,frequencyct", "seed=0,1", "budget=smoke"
    output = sweep(*arguments, "--dry-run")
    assert "12 cells, 12 to run" in output and "more for mine, which no run has timed" in output
    assert "Disk: 366.6 kB more" in output  # 12 records, 6 + 1 images of each size, 2 sinograms.
    assert not Path("out").exists() and not Path("ran").exists()
    sweep(*mine, "method=mine")
    rewrite(lambda row: {"seconds": 5400})
    output = sweep(*mine, "method=mine", "seed=0,1,2", "--dry-run")
    assert "6 cells, 4 to run" in output and "roughly 6.0 hours" in output


def test_published_on_a_cpu_tells_its_cost_first(sweep, monkeypatch):
    monkeypatch.setattr(estimate.Estimator, "_step", lambda self, work: 86400)
    arguments = "method=frequencyct", "methods.frequencyct.steps=2", "device=cpu"
    output = sweep(*arguments, "budget=published", code=1)  # Two steps give no image of the scan.
    assert output.index("roughly 4.0 days") < output.index("budget=fast") < output.index("[1/2")
    assert "budget=fast" in sweep("method=fbp", "device=cpu", "budget=published")
    assert "budget=fast" not in sweep("method=fbp", "device=cpu", "budget=published")


@pytest.mark.parametrize(
    "name",
    [name for name, one in Registry().methods.items() if one.budgets and name != "fakenoisenet"],
)
def test_a_methods_declared_work_is_what_it_does(name, make_scan, rng):
    """In samples through the network, counting a third for those without gradients."""
    method, samples = create(name, "smoke"), []
    work = method.work(make_scan().geometry, alone=True)
    network, channels = work.network, 1
    if name in ("adaptct", "dip"):  # Its own network follows a layer that stands for its input.
        network, channels = network[1], network[0].out_channels
    scan, weight = make_scan(), {"proj2proj": 2, "sdcnn": 3}.get(name, 1)  # For their other work.
    scan.clean = scan

    def count(module, inputs):
        if repr(module) == repr(network) and module.training and inputs[0].shape[1] == channels:
            samples.append(inputs[0][:, 0].numel() / (1 if torch.is_grad_enabled() else 3))

    with torch.nn.modules.module.register_module_forward_pre_hook(count):
        method.denoise(scan, rng)
    assert weight * sum(samples) == pytest.approx(
        work.steps * work.passes * work.shape[0] * work.shape[1], rel=0.2
    )


def test_a_record_names_its_hardware(sweep):
    sweep("method=fbp", "device=cpu")
    record = json.loads(next(Path("out/store/cells").glob("*/*.json")).read_text())
    assert record["hardware"] == devices.hardware(torch.device("cpu"))
    assert f"{torch.get_num_threads()} thread" in record["hardware"]


def test_every_built_in_has_an_estimate():
    geometry, names = Geometry.covering((64, 64), 1.0), set(Registry().methods) - {"external"}
    assert all(create(name, "published").work(geometry, False).seconds > 0 for name in names)
