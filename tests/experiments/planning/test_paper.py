"""experiment=paper: its tables, the overrides on them, and the published values beside them."""

import io
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from frequencyct.experiments import load
from frequencyct.experiments.cli import app
from frequencyct.experiments.config.experiment import compose
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.datasets import published
from frequencyct.registry import Registry

QUICK = (
    "experiment=paper",
    "budget=smoke",
    "methods.frequencyct.steps=40",
    "dataset.slices_per_patient=1",
)


@pytest.fixture(scope="module")
def paper(tmp_path_factory, archives):
    """The whole experiment, on datasets under three roots."""
    out = tmp_path_factory.mktemp("paper")
    roots = [f"--data={archives / name}" for name in ("challenge", "tcia", "hub")]
    scanner = "simulation.views=180", "simulation.bins=180", "simulation.projector=native"
    arguments = ["sweep", f"--out={out}", *roots, *QUICK, *scanner]
    # Each of xdist's workers may need it, and a later one starts from the first one's cells.
    run = os.environ.get("PYTEST_XDIST_TESTRUNUID")
    done = out.parent.parent / f"paper-{run}" if run else out / "copy"
    if done.exists():
        shutil.copytree(done, out / "store")
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    with suppress(OSError):
        shutil.copytree(out / "store", out / "copy").rename(done)
    return out


def read(out, name):
    return pd.read_csv(Path(out) / "tables" / f"{name}.csv", dtype={"dose": str})


def grids(*arguments):
    tables = compose(["experiment=paper", *arguments], Registry(), Paths()).tables
    columns = {t.name: [f"{c.dataset} {c.dose}" for c in t.columns] for t in tables}
    return columns, {t.name: [row.variant.title for row in t.rows] for t in tables}


def test_table_1_has_the_papers_columns_and_rows_and_the_extra_ones(paper):
    table = read(paper, "table1")
    assert list(dict.fromkeys(table.dataset + " " + table.dose)) == [
        *("mayo2016 0.25", "mayo2016 0.1", "lidc 0.25"),
        *("mayo2020 real", "ctspine1k 0.1", "lidc 0.1"),
    ]
    theirs = list(published.of("lidc", 0.25).method)
    extra = ["neighbor2inverse", "lowpass", "fbp-tuned"]
    assert list(table[table.dataset == "ctspine1k"].method) == theirs + extra
    assert list(table[table.dose == "real"].method) == [*theirs, *extra, "reproject"]
    assert set(table[table.method != "bm3d"].status) == {"ok"}
    photons = table.groupby("dataset").photons.first()
    assert (photons["mayo2016"], photons["lidc"]) == (2.5e6, 5e5)


def test_a_cell_that_tables_share_runs_once(paper):
    rows = load(paper).rows
    assert rows.cell.is_unique
    own = rows.query("dataset == 'mayo2016' and dose == 0.1 and method == 'frequencyct'")
    assert len(own) == 2 * 8  # The default, no clamp, three other n and three other radii.
    shared = own[own.variant == "steps=40"].psnr.mean()
    counts = [sum(read(paper, f"table{k}").psnr.sub(shared).abs() < 1e-9) for k in (1, 2, 3)]
    assert counts == [1, 1, 2] and len(read(paper, "table3")) == 8


def test_the_layouts_and_captions(paper):
    texts = [(paper / f"tables/table{k}.md").read_text() for k in (1, 2, 3, 4)]
    assert "| Dataset | Truncation off steps=40: PSNR (dB) |" in texts[1]
    assert "the control reproject scores" in texts[1]
    assert r"| frequencyct | n=4 steps=40 | radii=\[0.6,0.8\] |" in texts[2]
    assert "| Parameters (M) |" in texts[3]
    for text in texts:
        for part in ("Mayo2016: 2 slices of 2 test patients", "10% dose of 2,500,000 photons"):
            assert part in text
        assert "Protocol paper" in text and "Budget smoke" in text
    assert "Mayo2016 has 2 patients" in texts[0] and "too few to test" in texts[0]


def test_a_photon_count_is_fitted_outside_the_test_set_and_the_table_says_so(paper):
    text = (paper / "tables/table1.md").read_text()
    assert "FBP row on 12 slices of 4 patients outside the test set" in text
    assert "On CTSpine1K the FBP row was fitted" in text
    assert "500,000 photons a ray (a fit for another scanner or series)" in text
    fbp = read(paper, "table1").query("dataset == 'ctspine1k' and method == 'fbp'")
    assert fbp.psnr.item() == pytest.approx(30.39, abs=1) and fbp.photons.item() != 1e6


def test_published_values_stand_beside_ours(paper):
    table = read(paper, "reproduction").set_index(["dataset", "dose", "title"])
    ours = read(paper, "table1").set_index(["dataset", "dose", "method"]).psnr["lidc", "0.1"]
    row = table.loc["lidc", "0.1", "frequencyct steps=40"]
    assert (row.psnr_published, row.gain_published) == (39.39, 6.29)
    assert row.psnr_difference == pytest.approx(ours["frequencyct"] - 39.39)
    assert row.gain_difference == pytest.approx(ours["frequencyct"] - ours["fbp"] - 6.29)
    assert len(table) == len(published.scores())
    assert (
        table.psnr_published["mayo2016", "0.1", "frequencyct n=8 radii=[0.5,0.6] steps=40"] == 39.72
    )
    assert table.psnr_published["ctspine1k", "0.1", "Truncation off steps=40"] == 34.96
    text = (paper / "tables/reproduction.md").read_text()
    assert text.startswith("## Comparison with the published values: not a reproduction")
    assert "2 of its 10 fixed test patients" in text and "budget=smoke" in text


def test_only_the_fixed_setting_is_called_a_reproduction(cli, archives):
    pytest.importorskip("astra")
    arguments = "sweep", "experiment=paper", "--data", archives, "table=1", "method=fbp", "dose=0.1"
    arguments += "dataset=mayo2016", "figures=false"
    cli(*arguments)
    assert Path("runs/paper/tables/reproduction.md").read_text().startswith("## Reproduction")
    cli(*arguments, "dataset.patients=L096")
    text = Path("runs/paper/tables/reproduction.md").read_text()
    assert "not a reproduction" in text and "other test patients than the fixed ones" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_table_compiles_and_fits_its_page(paper):
    shutil.copytree(paper / "tables", "tables")
    command = ["pdflatex", "-halt-on-error", "all"]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, cwd="tables")
    log = Path("tables/all.log").read_text(errors="replace")
    assert "Float too large" not in log and "Overfull" not in log


def test_an_absent_dataset_keeps_its_columns_and_no_published_value_fills_them(run, archives):
    lidc = "--data", archives / "tcia" / "LIDC-IDRI"
    output = run(*QUICK, *lidc, "method=fbp,lowpass", "figures=false")
    assert "frequencyct download mayo2020" in output and "0 missing" in output
    table = read("out", "table1").set_index("dataset")
    assert set(table.status["lidc"]) == {"ok"} and set(table.drop("lidc").status) == {"absent"}
    assert table.drop("lidc").psnr.isna().all() and set(read("out", "table3").status) == {"absent"}
    assert read("out", "reproduction").query("dataset != 'lidc'").psnr_ours.isna().all()
    assert "aapm.org" in Path("out/tables/table3.md").read_text()
    assert set(read("out", "table4").dataset) == {"lidc"}
    Path("out/tables/mine.md").write_text("mine")
    run(*QUICK, *lidc, "method=fbp", "table=1", "figures=false")
    kept = {"table1", "table2", "table3", "table4", "reproduction", "statistics", "all", "mine"}
    assert {file.stem for file in Path("out/tables").iterdir()} == kept


def test_with_no_dataset_it_says_how_to_get_each(run, data):
    output = run("experiment=paper", "--data", data, code=2)
    assert output.count("frequencyct download") == 2 and "huggingface" in output


def test_an_axis_changes_only_the_tables_that_vary_it():
    columns, rows = grids()
    now = grids("method=fbp,bm3d")[1]
    assert now == rows | {"1": ["fbp", "bm3d"], "4": ["fbp", "bm3d"]}
    now = grids("dataset=lidc,mayo2020")[0]
    assert now["1"] == ["lidc 0.25", "mayo2020 real", "lidc 0.1"] and now["3"] == columns["3"]
    assert now["2"] == ["lidc 0.1", "mayo2020 real"]
    now = grids("dose=0.5")[0]
    assert {one.split()[1] for one in now["1"]} == {"0.5"} and now["2"] == columns["2"]
    now = grids("methods.frequencyct.n=3,5")[1]
    assert now["1"] == rows["1"] and now["3"][2:] == rows["3"][4:]
    assert [title.split()[1] for title in now["3"][:2]] == ["n=3", "n=5"]


def test_an_option_that_no_chosen_table_varies_reaches_them_all():
    assert grids("table=3", "dataset=lidc", "dose=0.25")[0] == {"3": ["lidc 0.25"]}
    rows = grids("table=2,3", "methods.frequencyct.steps=7")[1]
    assert all("steps=7" in title for title in rows["2"] + rows["3"])


def test_a_plugin_joins_tables_1_and_4(plugin):
    registry = Registry(plugin("return scan.image")[1:])
    tables = compose(["experiment=paper"], registry, Paths()).tables
    assert [one.name for one in tables if one.rows[-1].variant.method == "mine"] == ["1", "4"]


def test_the_open_experiment_has_the_papers_rows():
    ours = compose(["experiment=open"], Registry(), Paths())
    rows = {t.name: [row.variant.title for row in t.rows] for t in ours.tables}
    for table in ("1", "4"):
        for extra in ("adaptct", "gaussian", "bilateral", "wavelet", "tv", "nlm"):
            rows[table].remove(extra)
    assert rows == grids()[1]
    assert {variant.budget for variant in ours.variants} == {"fast"}
    assert {c.simulation["photons"] for t in ours.tables for c in t.columns} == {5e5}


def test_the_open_set_is_never_called_a_reproduction(run, real_data):
    run("experiment=open", "--data", real_data, "table=1", "method=fbp", "figures=false")
    assert "another dataset than the paper's" in Path("out/tables/comparison.md").read_text()
    assert not Path("out/tables/reproduction.md").exists()


def test_the_published_values_are_those_in_the_papers_text(real_data):
    text = (real_data.parent / "papers" / "frequencyct.txt").read_text()
    for row in published.scores().itertuples():
        triple = "{0.psnr:.2f}±{0.psnr_std:.2f}\t{0.ssim:.2f}±{0.ssim_std:.2f}\t{0.rmse:.2f}±"
        assert triple.format(row) in text
    lines = text[text.index("Method\tBM3D") :].splitlines()[:4]
    theirs = pd.read_csv(io.StringIO("\n".join(lines)), sep="\t", index_col=0, na_values="-").T
    assert (theirs.fillna(0).to_numpy() == published.costs().fillna(0).to_numpy()).all()


def test_the_terminal_cuts_off_no_figure(paper, cli):
    shutil.copytree(paper, "out")
    output = cli("report", "out", "figures=false")
    for table in (1, 2, 3):
        for row in (
            read(paper, f"table{table}")
            .dropna(subset="rmse_std")
            .query("method != 'reproject'")
            .itertuples()
        ):
            assert f"{row.rmse:.2f} ± {row.rmse_std:.2f}" in output
