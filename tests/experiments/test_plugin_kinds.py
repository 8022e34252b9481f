"""Metrics and noise models as plugins, and the files in examples/."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from frequencyct import InputError, testing
from frequencyct.experiments import load
from frequencyct.experiments.commands.session import Session
from frequencyct.experiments.config import metrics
from frequencyct.experiments.config.paths import Paths
from frequencyct.registry import NOISE_MODEL, Registry
from frequencyct.simulate import simulate_lung, simulate_scan

EXAMPLES = Path(__file__).parents[2] / "examples"
BOTH = """
from dataclasses import dataclass
import numpy as np
import torch
from frequencyct import Metric, NoiseModel

@dataclass(frozen=True)
class Absolute(Metric):
    name = "mae"
    unit = "HU"
    higher_is_better = False
    factor: float = 1

    def compute(self, image, reference):
        return self.factor * float(np.abs(image - reference).mean())

@dataclass(frozen=True)
class White(NoiseModel):
    name = "white"
    sigma: float = 0.01

    def sample(self, sinogram, geometry, dose, rng):
        return sinogram + self.sigma / dose**0.5 * torch.randn(sinogram.shape, generator=rng)
"""


def both(old="", new=""):
    path = Path(f"both{len(list(Path().glob('both*.py')))}.py")
    path.write_text(BOTH.replace(old, new))
    return "--plugin", path


@pytest.mark.parametrize("name", ["method", "metric", "noise_model"])
def test_each_example_passes_its_checks(name, cli):
    assert "Passed." in cli("check", EXAMPLES / f"{name}.py")


def test_the_examples_run_together(sweep):
    plugins = [
        word
        for name in ("method", "metric", "noise_model")
        for word in ("--plugin", EXAMPLES / f"{name}.py")
    ]
    sweep(
        *plugins,
        "method=fbp,median",
        "metrics=p99",
        "simulation.noise_model=rings",
        "dataset.photons=1e4",
    )
    results = load("out")
    noise = results.scan(0).sinogram[:, :2]  # Air, at a tenth of 10,000 photons.
    assert float(noise.std()) == pytest.approx(1000**-0.5, rel=0.25)
    error = np.abs(results.image(1).clip(-1000, 1000) - results.reference(1).clip(-1000, 1000))
    assert results.rows.p99[1] == pytest.approx(np.percentile(error, 99), rel=1e-5)


def test_a_metric_added_in_report_needs_no_data_and_gets_statistics_marks_and_charts(
    run, cli, write_dicom, anatomy
):
    for k in range(5):
        write_dicom(Path(f"ct/{k}.dcm"), anatomy(str(k)), PatientID=f"p{k}")
    run("--data", "ct", "method=fbp,gaussian", "dose=0.1", "simulation.photons=1e3", "--debug")
    shutil.rmtree("ct")
    images = {file: file.stat().st_mtime_ns for file in Path("out/store").rglob("*.npz")}
    cli("report", "out", *both(), "metrics=psnr,mae", "metrics.mae.factor=0.001")
    assert images == {file: file.stat().st_mtime_ns for file in Path("out/store").rglob("*.npz")}

    rows, results = pd.read_csv("out/metrics.csv"), load("out")
    error = results.image(3).clip(-1000, 1000) - results.reference(3).clip(-1000, 1000)
    assert (
        rows.mae[3] == pytest.approx(np.abs(error).mean() / 1000, rel=1e-5) and "ssim" not in rows
    )
    table = pd.read_csv("out/tables/table1.csv").set_index("method")
    assert table.mae_mark[table.mae.idxmin()] == "best"
    assert f"**{table.mae.min():.3g}" in Path("out/tables/table1.md").read_text()
    assert pd.read_csv("out/tables/statistics.csv").query("metric == 'mae'").p.min() < 0.05
    assert "| MAE (HU) | 95% interval |" in Path("out/tables/statistics.md").read_text()
    data = re.search(r'application/json">(.*?)</script>', Path("out/report.html").read_text())
    assert [chart["metric"] for chart in json.loads(data[1])["charts"]] == ["PSNR", "MAE"]


def test_a_sweeps_metric_is_kept_without_its_plugin_and_follows_its_code(sweep, cli):
    sweep(*both(), "metrics=mae,psnr", "--debug")
    first = load("out").rows.mae
    cli("report", "out")
    assert list(pd.read_csv("out/metrics.csv").mae) == pytest.approx(list(first))
    assert "give --plugin FILE" in cli("report", "out", "protocol=soft-tissue", code=1)
    assert "0 to run" in sweep(*both("self.factor *", "2 *"), "metrics=mae", "--debug")
    assert list(load("out").rows.mae) == pytest.approx(list(2 * first))


def test_a_noise_model_makes_the_scans_which_then_need_no_plugin(sweep, cli, body):
    plugin = both()
    arguments = "simulation.noise_model=poisson-gaussian,white", "noise_models.white.sigma=0.01,0.1"
    sweep(*plugin, *arguments, "method=fbp", "dataset.patients=[007]")
    sweep("method=fbp", "dataset.patients=[007]", out="plain")
    model = Registry([plugin[1]]).build(NOISE_MODEL, "white", {"sigma": 0.1})
    plugin[1].unlink()
    assert "noise model white sigma=0.1" in cli("report", "out", "figures=true")
    results = load("out")
    assert results.rows.cell[0] == load("plain").rows.cell[0]
    assert list(results.rows.noise_model) == ["poisson-gaussian", "white", "white"]
    gap = results.scan(2).sinogram - results.scan(1).sinogram
    assert float(gap.std()) == pytest.approx(0.09 / 0.1**0.5, rel=0.05)
    scanner = {"views": 48, "bins": 60, "projector": "native"}
    same = simulate_scan(results.reference(2), 3.0, 0.1, noise_model=model, **scanner)
    assert torch.equal(same.sinogram, results.scan(2).sinogram)


def test_an_edited_noise_model_draws_again(sweep):
    arguments = "simulation.noise_model=white", "method=fbp", "--debug"
    sweep(*both(), *arguments)
    before = load("out").rows.psnr
    assert "2 to run" in sweep(*both("dose**0.5", "dose**2"), *arguments)
    assert (load("out").rows.psnr < before - 3).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return self.factor", "return 1 / 0", "The metric mae failed: ZeroDivisionError"),
        ("return self.factor", "return image #", "compute must return one number"),
        ("return sinogram +", "return 1 / 0 +", "white failed with ZeroDivisionError"),
        ("return sinogram +", "return sinogram[1:] #", "sample returned shape (47, 60)"),
    ],
)
def test_a_plugin_that_fails_gets_one_message_and_stops_nothing_else(old, new, message, sweep):
    arguments = "metrics=psnr,mae", "simulation.noise_model=poisson-gaussian,white"
    assert message in sweep(*both(old, new), *arguments, "method=fbp", code=1)
    assert pd.read_csv("out/tables/table1.csv").psnr[0] > 20


def test_a_metric_cannot_take_another_columns_name(sweep):
    sweep("--debug")
    for name in set(load("out").indexed) - {"psnr", "ssim", "rmse"}:
        with pytest.raises(InputError, match="another name"):
            metrics.chosen({"metrics": [name]})
    Path("e.yaml").write_text(
        "metrics: [cnr]\nmetrics.cnr.factor: 2\ntables: {1: {layout: combined}}"
    )
    assert "another name" in sweep(*both('"mae"', '"cnr"'), "--experiment", "e.yaml", code=2)


def test_a_printed_config_keeps_the_metrics_and_the_noise_model(cli, data):
    chosen = "metrics=psnr,mae", "metrics.mae.factor=2", "simulation.noise_model=white"
    typed = "--data", data, *both(), *chosen, "noise_models.white.sigma=0.1,0.2"
    Path("e.yaml").write_text(cli("sweep", *typed, "--cfg", "job"))
    experiment = Session([], Paths(experiment=Path("e.yaml"))).experiment
    assert experiment.metrics == {"psnr": {}, "mae": {"factor": 2}}
    assert {column.noise_fields["sigma"] for column in experiment.tables[0].columns} == {0.1, 0.2}


def test_a_class_that_breaks_its_contract_leaves_the_others_in_its_file_usable(sweep):
    plugin = both("higher_is_better = False", "")
    told = sweep(*plugin, "simulation.noise_model=white", "--debug", code=1)
    assert told.count("Absolute: it needs `higher_is_better`") == 1 and "4 done" in told


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("better = False", "better = True", "direction"),
        ("self.factor *", "np.random.default_rng().random() *", "repeatable"),
        ("return sinogram +", "return torch.exp(-sinogram) +", "units"),
        ("generator=rng", "generator=torch.Generator().manual_seed(1)", "seeded"),
    ],
)
def test_check_names_the_fault_of_a_metric_or_a_noise_model(old, new, message, cli):
    assert re.search(f"FAILED .*: {message}: ", cli("check", both(old, new)[1], code=1))


@pytest.mark.parametrize("name", ["psnr", "ssim", "rmse", "poisson-gaussian"])
def test_the_built_ins_pass_the_same_checks(name):
    assert {finding.status for finding in testing.check(name)} == {"ok"}


@pytest.mark.parametrize(
    "options",
    [{"preset": "any-word"}, {"beam": "cone"}, {"view": 9}, {"seed": 0.5}, {"noise_model": "x"}],
)
def test_python_calls_check_their_options(options, body):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", " ")):
        simulate_scan(body, 3.0, **options)


def test_a_lung_holds_no_ground_truth_unless_it_is_asked_for():
    assert simulate_lung(0, 32).clean is None
