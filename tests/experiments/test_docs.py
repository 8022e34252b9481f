import re
from pathlib import Path

import pandas as pd
import pytest

from frequencyct.experiments import load
from frequencyct.experiments.config.experiment import compose
from frequencyct.experiments.config.paths import Paths
from frequencyct.registry import Registry

DOCS = Path(__file__).resolve().parents[2] / "docs"
RESULTS = DOCS.parent / "results"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_notebook_example():
    pytest.importorskip("astra")
    names = {}
    exec(examples("python.md")[0], names)
    assert names["after"].psnr > names["before"].psnr + 3


def test_the_plugin_example_and_loading_its_results(sweep, capsys):
    Path("view_average.py").write_text(examples("plugins.md")[0])
    arguments = "method=view-average", "methods.view-average.weight=0.1,0.25"
    sweep("--plugin", "view_average.py", *arguments, out="runs/demo")
    exec(examples("python.md")[1])
    assert capsys.readouterr().out.count("view-average") == 4


def test_the_examples_check_passes(monkeypatch):
    Path("view_average.py").write_text(examples("plugins.md")[0])
    monkeypatch.syspath_prepend(Path.cwd())
    names = {}
    exec(examples("plugins.md")[1], names)
    names["test_view_average"]()


def test_the_trained_example(sweep, splits, cli):
    Path("learnt.py").write_text(examples("plugins.md")[2])
    assert "Passed" in cli("check", "learnt.py")
    sweep("--plugin", "learnt.py", "method=learnt", "budget=smoke")
    assert list(load("out").rows.fit_scope) == ["training-set"] * 2


def test_the_external_example(sweep, cli):
    sweep(out="runs/first")
    cli("export", "runs/first")
    exec(examples("external.md")[0], {})
    sweep("method=external", "methods.external.folder=results", out="runs/first")
    assert list(load("runs/first").rows.status) == ["ok", "ok"]


def test_the_phase_contrast_example():
    names = {}
    exec(examples("phase-contrast.md")[0], names)
    assert 0.1 < names["thickness_mm"].mean() < 0.5 and names["noise"].std() > 100


def test_the_methods_page_names_every_method():
    page = (DOCS / "methods.md").read_text()
    assert [name for name in Registry().methods if f"| `{name}` |" not in page] == ["external"]


@pytest.mark.parametrize(
    ("number", "tables"), list(enumerate([["1", "cost"], ["1", "radius"], ["1"], ["1", "cost"]]))
)
def test_the_experiment_examples(data, run, monkeypatch, number, tables):
    monkeypatch.delenv("DATA", raising=False)
    texts = re.findall(r"```yaml\n(.*?)```", (DOCS / "experiments.md").read_text(), re.DOTALL)
    Path("study.yaml").write_text(texts[0])
    Path("example.yaml").write_text(texts[number])
    more = ["--data", data] * (number == 1)
    assert "to run" in run("--experiment", "example.yaml", *more, "--dry-run")
    paths = Paths([data], experiment=Path("example.yaml"))
    assert [table.name for table in compose([], Registry(), paths).tables] == tables


def test_every_link_leads_to_a_file_and_heading():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md", RESULTS / "README.md"):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            text = "" if target.is_dir() else target.read_text(errors="replace")
            headings = [re.sub(r"[^\w -]", "", one.lower()) for one in re.findall("# (.*)", text)]
            assert not anchor or anchor in [one.replace(" ", "-") for one in headings], page


def test_the_readmes_table_is_that_of_the_published_cells():
    cells = pd.read_csv(RESULTS / "open" / "metrics.csv").query("variant.isna()")
    means = cells.pivot_table("psnr", "dose", "method")
    header, *rows = re.findall(
        r"^\| (?:Dose|\d+%) .*", (DOCS.parent / "README.md").read_text(), re.M
    )
    assert len(rows) == 2
    for row in rows:
        dose, *shown = map(float, re.findall(r"[\d.]+", row))
        found = means.loc[dose / 100, re.findall("`(.*?)`", header)]
        assert shown == pytest.approx(list(found), abs=0.005)
