"""Datasets as plugins."""

import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest

from frequencyct import Dataset, InputError, Patient, testing
from frequencyct.experiments import load
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.datasets.gather import gather
from frequencyct.registry import Registry

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "dataset.py"
TABLE = "id,split,images,low_dose\nMRN1,test,a.nii,a-low.nii\nMRN2,train,b.nii,\n"
ARRAYS = """
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from frequencyct import Dataset, Patient

@dataclass(frozen=True)
class Arrays(Dataset):
    name, public = "arrays", True
    file: Path = Path("volume.npy")

    def patients(self, folders):
        yield Patient("open-1", np.load(self.file, mmap_mode="r"), pixel_mm=3, spacing_mm=2)
"""


@pytest.fixture
def study(save, scan_of, anatomy):
    save("ct/a.nii", [*scan_of("a", 2), np.full((64, 64), -1000)])
    save("ct/a-low.nii", [anatomy("a", z, 40) for z in range(3)])
    save("ct/b.nii", scan_of("b", 2))
    Path("ct/patients.csv").write_text(TABLE)
    return "--plugin", shutil.copy(EXAMPLE, "study.py"), "--data", "ct"


def test_the_example_is_scored_under_pseudonyms_with_its_splits_and_pairs(run, study):
    output = run(*study, "dataset=study", "dose=0.1,real", "method=fbp", "dataset.patients=MRN1")
    rows = load("out").rows
    assert set(rows.dataset) == {"study"} and set(rows.dose) == {0.1, "real"}
    assert set(rows.slice) == {0, 1} and rows.patient.str.startswith("patient-").all()
    stored = b"".join(file.read_bytes() for file in Path("out").rglob("*.*") if file.is_file())
    assert "MRN" not in output and b"MRN1" not in stored


def test_its_training_patients_are_checked_for_copies(dataset, study):
    plugins = {"plugins": [Path("study.py")]}
    (pick,) = dataset("dataset=study", **plugins).training(False)
    assert pick.series.patient_id == "MRN2"
    shutil.copy("ct/a.nii", "ct/b.nii")
    with pytest.raises(InputError, match="hold the same slice"):
        dataset("dataset=study", **plugins).training(False)


def test_arrays_need_no_data_folder_and_fields_stand_beside_the_usual_options(scan_of):
    Path("arrays.py").write_text(ARRAYS)
    np.save("stored.npy", scan_of("a", 3) + 1024)
    chosen = {"arrays": {"file": "stored.npy", "hu_offset": -1024, "slices_per_patient": 1}}
    (found,) = gather(["arrays"], Paths(), "test", chosen, Registry([Path("arrays.py")]))["arrays"]
    (pick,) = found.scored(False)
    assert (pick.series.patient, pick.indices, pick.stack(1)) == ("open-1", [1], [0, 1, 2])
    assert np.array_equal(pick.series.hu, scan_of("a", 3))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("patient\nMRN1\n", "KeyError: 'id'"),
        (TABLE + "MRN1,train,b.nii,\n", "MRN1 is in both test and train"),
        (TABLE + "MRN3,tset,b.nii,\n", "Did you mean test?"),
        (TABLE + "MRN3,test,MRN3.nii,\n", "MRN3.nii does not exist"),
    ],
)
def test_one_that_raises_gets_one_message_and_the_others_go_on(run, study, table, cause):
    Path("ct/patients.csv").write_text(table)
    output = run(*study, "dataset=study,demo", "method=fbp", "dose=0.1", "--dry-run", code=1)
    assert output.count(cause) == 1 and "Dataset study failed" in output and "1 cell" in output


def test_the_built_in_datasets_are_in_the_registry_and_pass_the_checks(archives, monkeypatch):
    named = {"mayo2016", "mayo2020", "lidc", "ctspine1k", "open"}
    assert Registry().datasets.keys() == {*named, "demo", "task-phantom", "lung"}
    monkeypatch.chdir(archives)
    for name in ("demo", "task-phantom", "lidc", "ctspine1k"):
        assert {finding.status for finding in testing.check(name)} == {"ok"}


def test_check_passes_the_example_and_catches_a_random_split(cli, study, monkeypatch):
    @dataclass(frozen=True)
    class Shuffled(Dataset):
        name = "shuffled"

        def patients(self, folders):
            return [Patient(str(k), "a.nii", rng.choice(["test", "train"])) for k in range(20)]

    rng = random.Random(0)
    monkeypatch.chdir("ct")
    assert "Passed" in cli("check", "../study.py")
    with pytest.raises(AssertionError, match="use a seed"):
        testing.check(Shuffled)


def test_an_array_in_a_closed_hdf5_file_is_named_as_the_cause(scan_of):
    class Closed(Dataset):
        name = "closed"

        def patients(self, folders):
            with h5py.File("a.h5", "w") as file:
                yield Patient("a", file.create_dataset("hu", data=scan_of("a")), pixel_mm=3)

    with pytest.raises(AssertionError, match="HDF5 file is closed"):
        testing.check(Closed)


def test_fields_are_set_on_the_command_line_and_in_a_file(dataset, scan_of):
    Path("study").mkdir()
    Path("arrays.py").write_text(ARRAYS)
    np.save("study/a.npy", scan_of("a", 3))
    Path("study/a.yaml").write_text("dataset: arrays\ndatasets: {arrays: {file: a.npy}}")
    paths = {"data": (), "plugins": [Path("arrays.py")]}
    for found in (
        dataset("dataset=arrays", "datasets.arrays.file=study/a.npy", **paths),
        dataset(experiment=Path("study/a.yaml"), **paths),
    ):
        assert [pick.indices for pick in found.scored(False)] == [[0, 1, 2]]
