from operator import attrgetter

import pytest
import torch

from frequencyct.training import full_precision

cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
NEWER = pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
SETTINGS = [
    *(f"cudnn.{name}" for name in ("allow_tf32", "enabled", "benchmark", "deterministic")),
    *(f"{name}.fp32_precision" for name in ("cudnn", "cudnn.conv", "cudnn.rnn", "cuda.matmul")),
    *(f"mkldnn.{name}.fp32_precision" for name in ("conv", "matmul")),
    "cuda.matmul.allow_tf32",
    "fp32_precision",
]
CHANGES = [
    ("cudnn", "benchmark", True),
    ("cudnn", "allow_tf32", True),
    ("cuda.matmul", "allow_tf32", True),
    pytest.param("cudnn.conv", "fp32_precision", "tf32", marks=NEWER),
    pytest.param("cudnn.conv", "fp32_precision", "ieee", marks=NEWER),
    pytest.param("cudnn", "fp32_precision", "tf32", marks=NEWER),
    pytest.param("cuda.matmul", "fp32_precision", "tf32", marks=NEWER),
    pytest.param("mkldnn.conv", "fp32_precision", "bf16", marks=NEWER),
]


def settings():
    found = {}
    for name in SETTINGS:
        try:
            found[name] = attrgetter(name)(torch.backends)
        except (RuntimeError, AttributeError):
            found[name] = "unreadable"
    return found


@pytest.mark.parametrize(("owner", "setting", "value"), CHANGES)
def test_precision_is_full_whatever_was_set_and_every_setting_comes_back(owner, setting, value):
    at_first = settings()
    with full_precision():
        full = settings()
        setattr(attrgetter(owner)(torch.backends), setting, value)
        changed = settings()
        with full_precision():
            assert settings() == full
            assert not {"tf32", "bf16"} & set(full.values())
            assert not (cudnn.allow_tf32 or matmul.allow_tf32 or cudnn.benchmark)
            assert cudnn.deterministic
        assert settings() == changed
    assert settings() == at_first
