import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from frequencyct.experiments import load

AWKWARD = r"<b>a_b%|c*&#{~^\ü肺"


def test_figures_are_the_mean_and_deviation_with_equal_weight_for_each_patient(sweep):
    sweep("seed=0,1,2", "dose=0.25,0.1", "dataset.slices_per_patient=2")
    rows, table = load("out").rows, pd.read_csv("out/tables/table1.csv")
    markdown = Path("out/tables/table1.md").read_text()
    assert len(table) == 4 and "3 slices of 2 patients" in markdown
    for line in table.itertuples():
        own = rows[(rows.method == line.method) & (rows.dose == line.dose)]
        for name, factor in (("psnr", 1), ("ssim", 100), ("rmse", 1)):
            by_slice = own[name].to_numpy().reshape(3, 3).mean(1) * factor
            weights = np.array([0.25, 0.25, 0.5])  # The first patient has two slices.
            mean = weights @ by_slice
            expected = mean, np.sqrt(weights @ (by_slice - mean) ** 2 / (1 - weights @ weights))
            assert (getattr(line, name), getattr(line, f"{name}_std")) == pytest.approx(expected)
            assert "{:.2f} ± {:.2f}".format(*expected) in markdown
    best = table.groupby("dose", sort=False).agg({"psnr": "max", "ssim": "max", "rmse": "min"})
    assert re.findall(r"\*\*([\d.]+)", markdown) == [f"{x:.2f}" for x in best.to_numpy().flat]


def test_swept_scanners_get_their_own_columns(sweep):
    sweep("simulation.beam=fan,parallel", "simulation.photons=1e5,1e6")
    titles = re.findall(
        r"(ct, 10% dose [^:|\n]*)(?:: PSNR|\n)", Path("out/tables/table1.md").read_text()
    )
    assert len(set(titles)) == 4 and titles[-1] == "ct, 10% dose beam=parallel photons=1000000"


def test_a_method_that_does_nothing_or_loses_to_a_control_is_pointed_out(sweep, plugin):
    sweep(*plugin("return scan.image + 90"), "method=fbp,mine")
    markdown = Path("out/tables/table1.md").read_text()
    assert "the control fbp has a higher PSNR than mine" in markdown
    assert markdown.count("output nearly equals input in 2 of 2 cells") == 1


@pytest.fixture
def awkward_sweep(run, plugin, data, write_dicom, body):
    write_dicom(data / "formula.dcm", body[::3, ::3] + 1, PatientID="=1+1")
    Path("mine.yaml").write_text("method: [fbp, mine]\nvariants: {'=<b>_%|[1]': {method: lowpass}}")
    data = data.rename("- [a]_%")
    options = f"methods.mine.note='{AWKWARD}'", "dose=0.5,0.25,0.1"
    run("--data", data, *plugin("return scan.image"), "--experiment", "mine.yaml", *options)


def test_names_stay_text(awkward_sweep):
    html = MarkdownIt("js-default", {"html": True}).render(Path("out/tables/table1.md").read_text())
    assert r"<td>mine note=&lt;b&gt;a_b%|c*&amp;#{~^\ü肺</td>" in html
    assert "<td>=&lt;b&gt;_%|[1]</td>" in html and "<li>" not in html
    assert set(pd.read_csv("out/metrics.csv", dtype=str).patient) == {"007", "1e5", "'=1+1"}
    for file in Path("out").rglob("*.csv"):
        table = pd.read_csv(file, dtype=str)
        assert "'=<b>_%|[1]" in set(table.variant) and set(table.dataset) == {"'- [a]_%"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_with_no_package(awkward_sweep):
    inputs = "".join(rf"\input{{out/tables/{name}}}" for name in ("table1", "cost", "statistics"))
    document = rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}"
    Path("paper.tex").write_text(document)
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, stdin=subprocess.DEVNULL)
