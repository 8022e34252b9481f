"""The two kinds of file that users type: an experiment, and a list of slices."""

import codecs
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydicom import dcmread

from frequencyct.experiments import load
from frequencyct.experiments.config.experiment import compose
from frequencyct.experiments.config.paths import Paths
from frequencyct.registry import Registry

STUDY = """\
data: ../ct
dose: 0.25, 0.1
dataset:
  patients: [007, 1e5]
  slices_per_patient: 1
simulation: {photons: 5e5}
method: [fbp, off]
variants:
  off: {method: lowpass, radius: 1.5}
  "narrow, très":
    method: lowpass
    radius: 3e-1
"""


def composed(text, *arguments):
    Path("mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return compose(arguments, Registry(), Paths(data=[Path()], experiment=Path("mine.yaml")))


def test_a_file_with_named_variants(cli, data):
    Path("studies").mkdir()
    Path("studies/study.yaml").write_text(STUDY)
    scanner = "simulation.views=48", "simulation.bins=60", "simulation.projector=native"
    cli("sweep", "--experiment", "studies/study.yaml", *scanner)
    results = load("runs/study")
    assert list(results.rows.variant[:3]) == ["", "off", "narrow, très"]
    assert set(results.rows.patient) == {"007", "1e5"} and set(results.rows.dose) == {0.25, 0.1}
    assert results.plan.variants[2].fields == {"radius": 0.3}
    assert "off is lowpass radius=1.5" in Path("runs/study/tables/table1.md").read_text()
    again = "--experiment", "studies/study.yaml", "method=lowpass", "methods.lowpass.radius=0.3"
    assert "4 cells, 0 to run" in cli("sweep", *again, *scanner)


def test_a_name_with_several_rows_is_explained_once(cli):
    Path("mine.yaml").write_text("variants: {soft: {method: wavelet, domain: image}}")
    scanner = "simulation.views=48", "simulation.bins=60", "simulation.projector=native"
    rows = "method=soft", "methods.wavelet.strength=2,3"
    cli("sweep", "--experiment", "mine.yaml", "--out", "out", *rows, *scanner)
    table = Path("out/tables/table1.md").read_text()
    assert "| soft strength=2 |" in table and "| soft strength=3 |" in table
    assert "soft is wavelet domain=image." in table.splitlines()


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + STUDY.replace("\n", "\r\n").encode(),
        STUDY.encode("utf-16"),
        f"---\n{STUDY}\n\n# The end\n",
        STUDY.replace("simulation: {photons: 5e5}", "simulation.photons: 500000"),
        STUDY.replace("[007, 1e5]", "007,1e5").replace("0.25, 0.1", "\n  - 0.25\n  - 0.10"),
    ],
)
def test_it_means_the_same_however_it_is_saved(saved):
    assert composed(saved) == composed(STUDY)


def test_a_list_is_a_sweep_unless_its_option_takes_it():
    text = "method: frequencyct\nmethods: {frequencyct: {n: [2, 8], radii: [0.3, 0.4]}}"
    assert [
        (v.fields["n"], v.fields["radii"]) for v in composed(text).tables[0].rows for v in v[:1]
    ] == [
        (2, [0.3, 0.4]),
        (8, [0.3, 0.4]),
    ]


def test_variants_alone_stand_beside_fbp_and_join_a_built_in_experiment():
    variant = "variants: {wide: {method: frequencyct, channels: 32, budget: smoke}}"
    titles = [row.variant.title for row in composed(variant).tables[0].rows]
    assert titles == ["fbp budget=fast", "wide budget=smoke"]
    tables = composed(f"experiment: paper\n{variant}").tables
    assert [len(one.rows) for one in tables] == [14, 2, 8, 14]


def test_a_files_own_tables():
    text = """
    method: [fbp, tv]
    tables:
      doses: {dose: [0.5, 0.1]}
      radius: {layout: ablation, dose: 0.1, method: lowpass, methods.lowpass.radius: [0.3, 0.5]}
    """
    doses, radius = composed(text, "dose=0.2", "method=nlm").tables
    assert ([c.dose for c in doses.columns], [c.dose for c in radius.columns]) == ([0.2], [0.1])
    assert [row.varying for row in radius.rows] == ["radius=0.3", "radius=0.5"]
    assert [row.variant.method for row in doses.rows] == ["nlm"]


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("", "it is empty"),
        ("dose=0.1", "`name: value`"),
        ("dose: 0.1\ndose: 0.2", "line 2: dose is given twice"),
        ("simulation: {views: 9}\nsimulation.views: 8", "simulation.views is given twice"),
        ("dose:", "dose has no value"),
        ("dose: []", "dose has no value"),
        ("method: null", "method"),
        ("dose: 25%", "valid number"),
        ("doses: 0.1", "Did you mean dose?"),
        ("methods: [fbp, tv]", "Did you mean method?"),
        ("simulation:\n\tviews: 90", "line 2"),
        ("variants: {a: {n: 2}}", "variant a needs `method:`"),
        ("variants: {a: {method: tv, strenght: 2}}", "variant a: unknown option"),
        ("variants: {a: {method: tv, budget: quick}}", "unknown budget"),
        ("variants: {tv: {method: tv}}", "has a method's name"),
        ("method: [mien]\nvariants: {mine: {method: tv}}", "Did you mean mine?"),
        ("tables: {../up: {}}", "small letters"),
        ("tables: {1: {seed: 2}}", "for the whole experiment"),
        ("a: &a [*a]", "holds itself"),
        ("".join(f"a{k}: &a{k} [{f'*a{k - 1},' * 9 * bool(k)}1]\n" for k in range(12)), "100,000"),
        ("# très".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_in_the_file(run, data, text, mend):
    Path("mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert mend in run("--data", data, "--experiment", "mine.yaml", code=2)
    assert not Path("out").exists()


def scored():
    return sorted(set(load("out").rows[["patient", "slice"]].itertuples(index=False, name=None)))


@pytest.mark.parametrize(
    "saved",
    [
        b"patient,slice\n007,4\n1e5,0\n007,0\n",
        codecs.BOM_UTF8
        + b'Patient ; Slice;note\r\n"007";4;caf\xc3\xa9\r\n;;\r\n1e5;0\r\n007;0;\r\n',
        "slice\tpatient\n4\t007\n0\t1e5\n0\t007\n0\t007".encode("utf-16"),
        "\ndataset, patient, slice, note\nct, 007, 4.0, café\nct, 1e5, 0,\nct, 007, 0,\n".encode(
            "cp1252"
        ),
    ],
)
def test_a_slice_list_however_it_is_saved(sweep, saved):
    Path("list.csv").write_bytes(saved)
    sweep("--slices", "list.csv", "method=fbp")
    assert scored() == [("007", 0), ("007", 4), ("1e5", 0)]


def test_metrics_csv_and_uids_are_slice_lists(sweep, data, write_dicom, body):
    write_dicom(data / "formula.dcm", body[::3, ::3] + 1, PatientID="=1+1")
    sweep("dataset.slices_per_patient=2", out="first")
    sweep("--slices", "first/metrics.csv")
    assert load("out").rows.cell.equals(load("first").rows.cell)
    uid = dcmread(data / "6.dcm").SOPInstanceUID
    pd.DataFrame({"patient": ["007"], "sop_instance_uid": [uid]}).to_csv("list.csv", index=False)
    sweep("--slices", "list.csv")
    assert scored() == [("007", 3)]


def test_a_list_moves_its_patients_out_of_training(run, archives, anatomy):
    Path("list.csv").write_text("dataset,patient,slice\nlidc,LIDC-IDRI-0003,2\n")
    arguments = "dataset=lidc,mayo2016", "method=noise2inverse", "budget=smoke", "dose=0.1"
    run("--data", archives, "--slices", "list.csv", *arguments)
    results = load("out")
    assert np.array_equal(results.reference(0), anatomy("LIDC-IDRI-0003", 2))
    assert list(results.rows.dataset) == ["lidc"] + ["mayo2016"] * 6
    assert [one.split for one in results.plan.slices if "0003" in one.patient] == ["test"]


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("007,1", "must name the columns"),
        ("patient,slice", "lists no slice"),
        ("patient,slice\n07,1", "line 2: unknown patient '07'. Did you mean 007?"),
        ("patient,slice\n007,1\n007,5", "line 3: there is no slice 5"),
        ("patient,slice\n007,-1", "whole number from 0"),
        ("patient,slice\n007,1,2", "more fields"),
        ('patient,slice\n"007,1', "unexpected end"),
        ("dataset,patient,slice\nlidc,007,1", "only other datasets"),
        ("dataset,patient,slice\ncat,007,1", "Did you mean ct?"),
    ],
)
def test_a_mistake_in_the_list(sweep, text, mend):
    Path("list.csv").write_text(text)
    assert mend in sweep("--slices", "list.csv", code=2)
