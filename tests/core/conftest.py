import pytest
import torch

from .cuda_emulator import emulated_cuda


@pytest.fixture
def emulator():
    with emulated_cuda():
        yield


@pytest.fixture(params=["emulated", pytest.param("real", marks=pytest.mark.gpu)])
def cuda(request):
    """A test that asks for this device runs under the emulator, and on a GPU if there is one."""
    if request.param == "emulated":
        request.getfixturevalue("emulator")
    yield torch.device("cuda")
    torch.cuda.set_sync_debug_mode("default")
