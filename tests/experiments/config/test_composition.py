"""What Hydra's users expect of an experiment file: ${...}, a defaults list, and --cfg job."""

import time
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from frequencyct.errors import InputError
from frequencyct.experiments import load
from frequencyct.experiments.commands.show_config import show_config
from frequencyct.experiments.config.composition import BUILT_INS
from frequencyct.experiments.config.experiment import compose, define
from frequencyct.experiments.config.paths import Paths
from frequencyct.registry import Registry

MINE = Paths(experiment=Path("mine.yaml"))


def write(**files):
    """A double underscore in a name stands for a slash."""
    for name, text in files.items():
        path = Path(name.replace("__", "/") + ".yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def composed(text, *arguments):
    write(mine=text)
    return compose(arguments, Registry(), MINE)


def doses(experiment):
    return {table.name: [column.dose for column in table.columns] for table in experiment.tables}


INTERPOLATED = """
who: 007
count: 5e5
scanner: {views: 90, photons: "${count}"}
dose: 0.2
dataset: demo
dataset.patients: ["${who}", 1e5]
figure.patient: ${dataset.patients[1]}
simulation: ${scanner}
method: lowpass
variants:
  r=0.5: {method: lowpass, radius: "${dose}"}
tables:
  1:
    title: ${dataset} at ${dose}, ${simulation.views} views, ${budget}, \\${x}
  2:
    dose: ["${dose}", 1]
    keeps: dose
"""


@pytest.mark.parametrize(
    ("arguments", "same"),
    [
        ([], ("007", 0.2, 90, "fast")),
        (["who=1e3", "dose=0.3", "simulation.views=45", "budget=smoke"], ("1e3", 0.3, 45, "smoke")),
    ],
)
def test_interpolation_equals_writing_the_values_out(arguments, same):
    who, dose, views, budget = same
    plain = f"""
    dose: {dose}
    budget: {budget}
    dataset.patients: [{who}, 1e5]
    figure.patient: 1e5
    simulation: {{views: {views}, photons: 500000}}
    method: lowpass
    variants: {{r=0.5: {{method: lowpass, radius: {dose}}}}}
    tables: {{1: {{title: x}}, 2: {{dose: [{dose}, 1]}}}}
    """
    found = composed(INTERPOLATED, *arguments)
    assert found.tables[0].title == f"demo at {dose}, {views} views, {budget}, ${{x}}"
    found.tables[0] = replace(found.tables[0], title="x")
    assert found == composed(plain) and found.selections[""]["patients"] == [who, "1e5"]


def test_interpolation_sees_sweeps_the_environment_and_the_built_in(monkeypatch):
    monkeypatch.setenv("DOSES", "0.5,0.2")
    assert doses(composed("dose: ${oc.env:DOSES}"))["1"] == [0.5, 0.2]
    assert doses(composed("dose: ${oc.env:UNSET,0.3}"))["1"] == [0.3]
    assert doses(composed("dose: ${oc.env:UNSET}", "dose=0.4"))["1"] == [0.4]
    assert doses(composed("dose: ???", "dose=${oc.env:DOSES}"))["1"] == [0.5, 0.2]
    text = "tables: {1: {title: '${dose} ${simulation.photons}', dose: '${dose}'}}"
    assert composed(text).tables[0].title == "0.1 5e5"
    assert composed(text, "dose=0.5,0.2").tables[0].title == "[0.5, 0.2] 5e5"
    assert doses(composed("low: [0.1, 0.2]\ndose: ['${low}', 1]"))["1"] == [0.1, 0.2, 1]
    assert composed("seed: ${n}\nn: range(3)").seeds == [0, 1, 2]


def test_paths_start_from_the_file_that_they_are_written_in(monkeypatch):
    monkeypatch.setenv("LOW", "/scans/a, b=(1)")
    Path("shared/results").mkdir(parents=True)
    write(
        shared__base="data: ct\nlow_dose: ${oc.env:LOW}/q\nmethods.external.folder: results\n"
        "variants: {theirs: {method: external, folder: results}}\nregions: r.yaml",
        studies__mine="defaults: [../shared/base, _self_]\nout: runs/${now:%Y}-${seed}\n"
        "slices: ${data}/list.csv\nregions: null\nmethod: [external, theirs]",
    )
    given = Paths(experiment=Path("studies/mine.yaml"))
    paths = define(["seed=7"], given).paths
    assert [path.resolve() for path in paths.data] == [Path("shared/ct").resolve()]
    assert paths.slices.resolve() == Path("shared/ct/list.csv").resolve()
    assert paths.low_dose == [Path("/scans/a, b=(1)/q")] and paths.regions is None
    assert paths.out == Path(f"studies/runs/{time.strftime('%Y')}-7")
    elsewhere = define([], replace(given, data=[Path("x")])).paths
    assert elsewhere.slices == Path("x/list.csv").absolute()
    folders = {Path(row.overrides["folder"]) for row in compose([], Registry(), given).variants}
    assert folders == {Path("studies/../shared/results")}


def test_a_file_extends_others_in_the_order_of_its_defaults():
    write(
        root="seed: [1, 2]\ndose: 0.9\ndataset: {patients: [007], kernel: B30}",
        base="defaults: [root]\ndose: 0.5\nsimulation.views: 90\nmethod: [fbp, tv]\n"
        "tables: {1: {title: One}, 2: {dose: 0.7}}",
        other="simulation: {bins: 64, views: 45}",
    )
    own = "dose: 0.2\ndataset.kernel: D45\nmethod: nlm\ntables: {2: {title: Two}, 3: }"
    assert composed(f"defaults: [base, other.yaml, _self_]\n{own}") == composed(
        "seed: [1, 2]\ndose: 0.2\ndataset: {patients: [007], kernel: D45}\nmethod: nlm\n"
        "simulation: {views: 45, bins: 64}\n"
        "tables: {1: {title: One}, 2: {dose: 0.7, title: Two}, 3: }"
    )
    assert doses(composed(f"defaults: [_self_, base]\n{own}"))["1"] == [0.5]


@pytest.mark.parametrize(
    "start", ["defaults: [paper]", "defaults: [{experiment: paper}, _self_]", "defaults: base"]
)
def test_a_file_acts_as_overrides_on_the_built_in_that_it_extends(start):
    write(base="experiment: paper")
    found = composed(f"{start}\ndose: 0.5\nmethod: fbp,tv")
    same = compose(["experiment=paper", "dose=0.5", "method=fbp,tv"], Registry(), Paths())
    assert found.tables == same.tables


def test_defaults_adds_to_a_built_ins_tables_and_experiment_replaces_them():
    own = "dose: 0.5\ntables: {4: {dose: 0.3}, more: {}}"
    found = doses(composed(f"defaults: [open, _self_]\n{own}"))
    assert found == {"1": [0.5], "2": [0.1], "3": [0.1], "4": [0.3], "more": [0.5]}
    assert doses(composed(f"experiment: open\n{own}")) == {"4": [0.3], "more": [0.5]}


def test_a_table_or_variant_may_have_the_name_of_an_option():
    (table,) = composed("variants: {dataset: {method: tv}}\ntables: {dataset: {dose: 1}}").tables
    assert (table.name, table.rows[-1].variant.name) == ("dataset", "dataset")


def test_a_file_may_have_the_name_of_the_built_in_that_it_extends():
    write(paper="defaults: [paper, _self_]")
    assert len(compose([], Registry(), Paths(experiment=Path("paper.yaml"))).tables) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults: [loop]", "cycle: mine.yaml -> loop.yaml -> mine.yaml"),
        ("defaults: [mine]", "cycle: mine.yaml -> mine.yaml"),
        ("defaults: [papr]", "no file papr.*Did you mean paper?"),
        ("defaults: [broken]", "broken.yaml: line 2: dose is given twice"),
        ("defaults: [_self_, paper]", "it must come first"),
        ("defaults: [{override hydra/launcher: joblib}]", "on the command line"),
        ("hydra: {launcher: {partition: gpu}}", "on the command line"),
        ("dose: ${dos}", "dose: .*'dos' not found. Set it"),
        ("dose: ${dataset.kernel}", "'dataset.kernel' not found"),
        ("data: ${oc.env:UNSET}", "data: Environment variable 'UNSET' not found"),
        ("dose: ${seed}\nseed: ${dose}", "Recursive interpolation"),
        ("dose: ${seed", r"Write \$\{name\}"),
        ("dose: ???", "dose is .*needs a value"),
        ("dose: [${low}, 1]", "put an interpolation in quotes"),
        ("out: ${hydra:runtime.cwd}", "oc.env:PWD"),
        ("defaults: [paper]\ntables: {1: {parts: {dose: 1}}}", "a list in one file"),
        ("experiment: loop.yaml", r"defaults: \[loop.yaml, _self_\]"),
        ("tables: {methods: {simulation.views: 9, simulation: {views: 8}}}", "given twice"),
        ("unused: 1", "unknown option 'unused'"),
    ],
)
def test_a_mistake_names_its_cause(text, message):
    write(loop="defaults: [mine]", broken="dose: 1\ndose: 2")
    with pytest.raises(InputError, match=message):
        composed(text)


@pytest.fixture
def printed(capsys):
    """The experiment that comes of giving back what --cfg job prints."""

    def again(arguments, paths):
        capsys.readouterr()
        show_config("job", arguments, paths)
        write(elsewhere__printed=capsys.readouterr().out)
        paths = define([], Paths(experiment=Path("elsewhere/printed.yaml"))).paths
        return compose([], Registry(paths.plugins), paths)

    return again


@pytest.mark.parametrize(
    "arguments",
    [
        *([f"experiment={name}"] for name in sorted(BUILT_INS)),
        [
            "experiment=paper",
            "dose=0.5,real",
            "dataset=lidc",
            "method=fbp",
            "methods.frequencyct.n=2,16",
        ],
        [
            "experiment=paper",
            "table=2,3",
            "dataset.patients=[007,1e5,1_0]",
            "against=fbp",
            "seed=3,4",
        ],
        ["experiment=task", "dose=0.2", "simulation.views=90,45", "datasets.demo.kernel='a,b'"],
        ["experiment=open", "table=3", "methods.frequencyct.channels=8,16", "figure.window=[-9,9]"],
    ],
    ids=" ".join,
)
def test_the_printed_config_makes_the_same_experiment(printed, arguments):
    expected = compose(arguments, Registry(), Paths())
    assert printed(arguments, Paths()) == replace(expected, name="printed")


@pytest.mark.parametrize("arguments", [[], ["method=fbp"], ["method=mine", "dose=0.5,0.6"]])
def test_the_printed_config_of_a_users_file_with_a_plugin(printed, plugin, arguments):
    file = plugin("return scan.image\nprint('imported')")[1]
    write(mine=f"{INTERPOLATED}\nplugins: {file.name}\nmethods.mine.note: ['1e5', 'a,b', très]")
    expected = compose(arguments, Registry([file]), MINE)
    assert printed(arguments, MINE) == replace(expected, name="printed")


def test_cfg_job_writes_nothing_and_its_sweep_has_the_same_cells(sweep, cli, data):
    write(tuned="methods: {lowpass: {radius: 0.3}}")
    before = set(Path().rglob("*"))
    text = sweep("--settings", "tuned.yaml", "--cfg", "job", "--resolve")
    assert set(Path().rglob("*")) == before
    config = yaml.safe_load(text)
    assert (config["dose"], config["seed"], config["simulation"]["views"]) == (0.1, 0, 48)
    write(elsewhere__printed=text)
    cli("sweep", "--experiment", "elsewhere/printed.yaml")
    assert len(load("out").rows) == 4 and "4 cells, 0 to run" in sweep("--settings", "tuned.yaml")


def test_cfg_prints_hydras_options_without_a_cluster(cli):
    slurm = "hydra/launcher=submitit_slurm", "hydra.launcher.partition=gpu"
    config = yaml.safe_load(cli("sweep", *slurm, "--cfg", "all"))
    assert config["hydra"]["launcher"]["partition"] == "gpu" and config["experiment"] == "demo"
    assert list(yaml.safe_load(cli("sweep", "--cfg", "hydra"))) == ["hydra"]
    assert "Did you mean job?" in cli("sweep", "--cfg", "jb", code=2)
