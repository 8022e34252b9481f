"""Real pairs as RED-CNN's users keep them."""

from pathlib import Path

import numpy as np
import pytest

from frequencyct import InputError
from frequencyct.experiments import load

UNITS = "pixel_mm=0.7", "hu_scale=4096", "hu_offset=-1024"
OPTIONS = [f"dataset.{option}" for option in UNITS]


@pytest.fixture(autouse=True)
def pairs(in_a_scratch_folder, anatomy):
    Path("ct").mkdir()
    for patient, z in [("L067", 2), ("L067", 3), ("L067", 10), ("L_96", 0)]:
        for name, noise in (("target", 5), ("input", 30)):
            np.save(f"ct/{patient}_{z}_{name}.npy", (anatomy(patient, z, noise) + 1024) / 4096)


def test_they_are_paired_by_patient_and_number(dataset, anatomy):
    found = dataset(*OPTIONS, "dataset.labels=original")
    first, second = found.scored(True)
    assert found.has_pairs and (first.series.patient, second.series.patient) == ("L067", "L_96")
    for series, noise in ((first.series, 5), (first.twin.series, 30)):
        assert np.array_equal(series.hu, [anatomy("L067", z, noise) for z in (2, 3, 10)])
    assert first.series.pixel_mm == (0.7, 0.7) and first.stack(1) == [0, 1]


@pytest.mark.parametrize(("given", "lacking"), [(0, "pixel_mm"), (1, "hu_scale"), (2, "hu_offset")])
def test_nothing_is_guessed(dataset, given, lacking):
    with pytest.raises(InputError, match=lacking):
        dataset(*OPTIONS[:given])


def test_denoise_writes_the_inputs_in_their_own_units(cli, plugin):
    cli("denoise", "ct", "new", *plugin("return scan.image + 8"), *UNITS)
    assert {file.name for file in Path("new").iterdir()} == {
        file.name for file in Path("ct").glob("*_input.npy")
    }
    change = np.load("new/L067_3_input.npy") - np.load("ct/L067_3_input.npy")
    assert change[20:40, 20:40] == pytest.approx(8 / 4096, abs=1e-6)


def test_a_sweep_scores_the_real_pairs_by_default(run):
    run("--data", "ct", "method=fbp", *OPTIONS)
    assert set(load("out").rows.dose) == {"real"}
