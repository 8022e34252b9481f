import re
from pathlib import Path

import pytest

from frequencyct.experiments import load
from frequencyct.registry import Registry

DOCS = Path(__file__).resolve().parents[2] / "docs"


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


def test_the_methods_page_names_every_method():
    page = (DOCS / "methods.md").read_text()
    assert [name for name in Registry().methods if f"| `{name}` |" not in page] == ["external"]
