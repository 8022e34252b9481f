import codecs
from pathlib import Path

import pandas as pd
import pytest
import yaml

from frequencyct.experiments import load

SCANNER = "simulation.views=48", "simulation.bins=60", "simulation.projector=native", "dose=0.001"
OFFSET = (
    "assert scan.geometry.shape == (32, 27), 'not the tuning patient'",
    "return scan.image + 60 + self.shift",
)


@pytest.fixture
def tune(cli, splits):
    def run(*arguments, code=0):
        return cli("tune", "--data", splits, "--out", "tuned", *SCANNER, *arguments, code=code)

    return run


def settings():
    return yaml.safe_load(Path("tuned/settings.yaml").read_text())["methods"]


def test_equal_trials_on_the_tuning_patients_find_the_known_best(tune, plugin, cli):
    mine = plugin(*OFFSET, "\n    search_space = {'shift': (-100.0, 20.0), 'note': ['a', 'b']}")
    arguments = *mine, "method=fbp,mine,lowpass", "--trials", 14
    assert "fbp has nothing to tune" in tune(*arguments)
    trials = pd.read_csv("tuned/trials.csv")
    assert trials.method.value_counts().to_dict() == {"mine": 14, "lowpass": 14}
    assert trials.settings[trials.trial == 1].isna().all()
    assert settings()["mine"]["shift"] == pytest.approx(-60, abs=25)
    assert set(load("tuned").rows.patient) == {"u1"} and "0 missing" in cli("status", "tuned")
    first, again = Path("tuned/settings.yaml").read_text(), tune(*arguments)
    assert again.count(" 0 to run") == 14 and Path("tuned/settings.yaml").read_text() == first


def test_a_sweep_takes_the_settings_and_gets_the_best_trials_score(tune, sweep):
    tune("method=tv,lowpass", "methods.tv.domain=sinogram", "--trials", 4)
    trials = pd.read_csv("tuned/trials.csv")
    assert trials.settings[trials.method == "tv"].str.contains("domain=sinogram").all()
    arguments = "--settings", "tuned/settings.yaml", "method=tv,lowpass", "split=tune", "dose=0.001"
    sweep(*arguments)
    best = trials.groupby("method").psnr.max().to_dict()
    assert load("out").rows.set_index("method").psnr.to_dict() == pytest.approx(best)
    sweep(*arguments, "methods.lowpass.radius=0.9")
    assert load("out").rows.variant[1] == "radius=0.9"
    assert "tuned at budget=fast" in sweep(*arguments, "budget=published", code=2)


def test_a_trained_method_is_fitted_for_each_trial_on_the_training_patients(tune):
    assert tune("method=noise2inverse", "budget=smoke", "--trials", 2).count("after 1 fit") == 2
    plan = load("tuned").plan
    assert {one.split for one in plan.slices} == {"train", "tune"} and len(plan.fits) == 2


def test_failed_trials_are_counted_and_never_chosen(tune, plugin):
    lines = (
        "assert self.note != 'fails'",
        "return scan.image",
        "\n    search_space = {'note': ['fails', 'refused', 'fine']}",
        "\n    def __post_init__(self):\n        if self.note == 'refused': raise ValueError('no')",
    )
    assert "trials failed" in tune(*plugin(*lines), "method=mine", "--trials", 8)
    assert settings() == {"mine": {}}
    assert set(pd.read_csv("tuned/trials.csv").reason.dropna().str[:9]) == {
        "Assertion",
        "methods.m",
    }
    broken = plugin("1 / 0", "\n    search_space = {'shift': (0, 3)}")
    assert "no trial went well" in tune(*broken, "method=mine,lowpass", "--trials", 2, code=1)
    assert list(settings()) == ["lowpass"]


@pytest.mark.parametrize(
    ("arguments", "space", "message"),
    [
        (["split=test"], "{}", "only split=tune"),
        (["method=fbp"], "{}", "no method has an option to tune"),
        (["method=lowpass", "budget=fast,smoke"], "{}", "one budget"),
        (["method=mine"], "{'shfit': (0, 1)}", "Did you mean shift"),
        (["method=mine"], "{'shift': (2, 1)}", "(low, high) range or a list"),
    ],
)
def test_mistakes_cost_no_work(tune, plugin, arguments, space, message):
    mine = plugin("return scan.image", f"\n    search_space = {space}")
    assert message in tune(*mine, *arguments, code=2) and not Path("tuned").exists()


def test_a_folder_without_tuning_patients_is_refused(cli, data):
    assert "needs the folders tune/ and test/" in cli("tune", "--data", data, code=2)
    assert "needs --data" in cli("tune", code=2)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_settings_as_windows_saves_them(sweep, saved):
    Path("s.yaml").write_bytes(saved("# é\nmethods:\n  lowpass:\n    radius: 7e-1\n  tv:\n"))
    sweep("--settings", "s.yaml")
    assert load("out").rows.variant[1] == "radius=0.7"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods:\n\tlowpass: {}", "line 2"),
        ("methods: {lowpass: {radius: 1, radius: 2}}", "radius is given twice"),
        ("method: {}", "Did you mean methods"),
        ("methods: {lowpas: {radius: 1}}", "Did you mean lowpass"),
        ("methods: {lowpass: {radius: '0,5'}}", "valid number"),
        ("- methods.lowpass.radius=1", "must hold lines such as"),
        ("", "it is empty"),
    ],
)
def test_bad_settings_name_the_cause(sweep, text, message):
    Path("s.yaml").write_text(text)
    assert message in sweep("--settings", "s.yaml", code=2)


def test_a_named_dataset_is_tuned_on_its_tuning_patients(cli, archives):
    arguments = "experiment=paper", "dataset=lidc", "method=lowpass", "--trials", 2
    cli("tune", "--data", archives, *SCANNER, *arguments)
    assert set(load("runs/tune").rows.patient) == {"LIDC-IDRI-0003"}
