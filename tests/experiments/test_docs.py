import re
from pathlib import Path

import pytest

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
