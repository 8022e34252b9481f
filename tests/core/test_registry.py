import importlib
import sys
from pathlib import Path

import pytest

from frequencyct import InputError, keys
from frequencyct.registry import Registry
from frequencyct.sources import code_key

PLUGIN = """
from __future__ import annotations
from dataclasses import dataclass
from pathlib import Path
from frequencyct import Denoiser

@dataclass(frozen=True)
class Mine(Denoiser):
    name = "mine"
    weights: Path | None = None

    def denoise(self, scan, rng):
        import {helper}
        return scan.image
"""


@pytest.fixture(autouse=True)
def restore_the_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    return folder / "mine.py"


def test_the_code_key_follows_local_imports_and_not_the_folder(tmp_path):
    def key(folder, **changes):
        files = {"mine": PLUGIN.format(helper="near"), "near": "from far import x", "far": "x = 1"}
        found = code_key(Registry([write(tmp_path / folder, **files | changes)])["mine"])
        sys.path.pop()  # As if each folder had a run of its own.
        return found

    assert key("a") == key("b") == key("c", unrelated="y = 2")
    assert len({key("a"), key("d", far="x = 2"), key("e", near="import far")}) == 3


def test_a_helper_that_another_module_hides_is_an_error(tmp_path):
    plugin = write(tmp_path, mine=PLUGIN.format(helper="json"), json="")
    with pytest.raises(InputError, match="Rename its own module"):
        code_key(Registry([plugin])["mine"])


def test_two_plugins_never_share_a_helper_by_accident(tmp_path):
    text = PLUGIN.format(helper="helper")
    first = write(tmp_path / "a", mine=text, helper="")
    second = write(tmp_path / "b", mine=text.replace('"mine"', '"other"'), helper="")
    with pytest.raises(InputError, match="Rename its own module"):
        code_key(Registry([first, second])["other"])


def test_an_entry_point_adds_a_method(tmp_path):
    write(tmp_path / "their_package", __init__="", mine=PLUGIN.format(helper="os"))
    (info := tmp_path / "their_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: their-package\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[frequencyct.denoisers]\nmine = their_package.mine:Mine\nbad = their_package.absent\n"
    )
    sys.path.append(str(tmp_path))
    importlib.invalidate_caches()
    registry = Registry()
    assert len(code_key(registry["mine"])) == 32
    assert list(registry.broken) == ["their_package.absent"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mine"', '"my method"', "a name is ASCII letters"),
        ("@dataclass(frozen=True)", "", "put @dataclass"),
        ("def denoise", "def run", "Mine: it needs a `denoise`"),
        ("(Denoiser)", "", "defines no Denoiser"),
        ("(Denoiser)", "(__import__('frequencyct').Metric)", "needs a `compute`"),
        ('"mine"', '"mine"; trained_on = "clean"', "Did you mean clean-pairs"),
    ],
)
def test_a_plugin_that_breaks_the_contract_is_told_how(tmp_path, old, new, message):
    registry = Registry([write(tmp_path, mine=PLUGIN.format(helper="os").replace(old, new))])
    (failure,) = registry.failures()
    assert message in failure and "fbp" in registry.methods and not registry.in_files


def test_two_methods_of_one_name_are_refused(tmp_path):
    with pytest.raises(InputError, match="two methods are named 'fbp'"):
        Registry([write(tmp_path, mine=PLUGIN.format(helper="os").replace('"mine"', '"fbp"'))])


def test_a_plugin_that_cannot_import_stops_no_other_method(tmp_path):
    registry = Registry([write(tmp_path, mine="import absent_library")])
    assert registry["fbp"].name == "fbp"
    with pytest.raises(InputError, match="absent_library"):
        registry["mine"]


def test_a_path_field_stands_for_its_contents(tmp_path):
    registry = Registry([write(tmp_path, mine=PLUGIN.format(helper="os"))])

    def key(name, text):
        (tmp_path / name).write_text(text)
        method = registry.create("mine", "fast", {"weights": str(tmp_path / name)})
        assert isinstance(method.weights, Path)
        return keys.digest(method)

    assert key("a.pt", "1") == key("b.pt", "1") != key("a.pt", "2")
    with pytest.raises(InputError, match="does not exist"):
        registry.create("mine", "fast", {"weights": str(tmp_path / "absent.pt")})


def test_keys_ignore_spelling_and_order():
    assert keys.digest({"a": 5e5, "b": [0.5, 1]}) == keys.digest({"b": (0.5, 1.0), "a": 500000})
    assert len({keys.digest(value) for value in (1, "1", True, [1], 1.0000001)}) == 5
