"""The numerical precision at which every method runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from typing import Any

import torch

# Where torch 2.9 and later keep an `fp32_precision`. An operation without one inherits its group's.
_GROUPS = ("backends", "backends.cudnn")
_OPERATIONS = (
    "backends.cuda.matmul",
    "backends.cudnn.conv",
    "backends.cudnn.rnn",
    "backends.mkldnn.matmul",
    "backends.mkldnn.conv",
    "backends.mkldnn.rnn",
)


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute convolutions and matrix products in full float32, and restore the settings after.

    On a GPU, torch's default for convolutions is TF32, whose error of 0.1% is 1 HU. cuDNN is also
    held to algorithms that repeat their results. Whatever the code inside does to these settings
    is undone as well.
    """
    cudnn = torch.backends.cudnn
    with ExitStack() as restore:

        def change(owner: Any, setting: str, value: object) -> None:
            restore.callback(setattr, owner, setting, getattr(owner, setting))
            setattr(owner, setting, value)

        if hasattr(torch.backends, "fp32_precision"):
            for names, precision in ((_GROUPS, "none"), (_OPERATIONS, "ieee")):
                for name in names:
                    change(attrgetter(name)(torch), "fp32_precision", precision)
        # Torch raises if these two older settings disagree with the newer ones, so both are set.
        restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        restore.callback(setattr, cudnn, "allow_tf32", _cudnn_allows_tf32())
        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32 = False
        change(cudnn, "enabled", True)
        change(cudnn, "benchmark", False)
        change(cudnn, "deterministic", True)
        yield


def _cudnn_allows_tf32() -> bool:
    """The older setting, read while the newer ones forbid TF32. Torch then raises if it is on."""
    try:
        return bool(torch.backends.cudnn.allow_tf32)
    except RuntimeError:
        return True
