"""The emulator catches each mistake that it claims to, and with a GPU, CUDA refuses the same."""

import copy

import numpy as np
import pytest
import torch

from frequencyct import calls

MISTAKES = {
    "mixed devices": lambda x: x + torch.ones(4),
    "a network left on the CPU": lambda x: torch.nn.Linear(4, 1)(x),
    "a result that meets the CPU": lambda x: torch.cat([x.sin()[:2], torch.ones(2)]),
    "GPU indices into a CPU tensor": lambda x: torch.ones(4)[x.long()],
    "numpy": lambda x: x.numpy(),
    "asarray": np.asarray,
    "a CPU generator": lambda x: torch.rand(4, generator=torch.Generator(), device=x.device),
    "a CPU generator in place": lambda x: x.normal_(generator=torch.Generator()),
}
WAITS = {
    "item": lambda x: x.sum().item(),
    "branch": lambda x: bool(x.sum() > 0),
    "tolist": lambda x: x.tolist(),
    "cpu": lambda x: x.cpu(),
    "mask": lambda x: x[x > 0],
    "nonzero": lambda x: x.nonzero(),
    "upload": lambda x: torch.ones(4).to(x.device),
    "new_tensor": lambda x: x.new_tensor([1.0, 2.0]),
    "CPU indices": lambda x: x[[0, 2]],
    "copy_": lambda x: x.copy_(torch.ones(4)),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_device_mistake_raises(mistake, cuda):
    MISTAKES[mistake](torch.ones(4))
    with pytest.raises((RuntimeError, TypeError), match="device"):
        MISTAKES[mistake](torch.ones(4, device=cuda))


def test_a_mistake_in_a_backward_pass_raises(cuda):
    x = torch.ones(4, device=cuda, requires_grad=True)
    x.register_hook(lambda gradient: gradient * torch.ones(4))
    with pytest.raises(RuntimeError, match="same device"):
        x.square().sum().backward()


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_raises_only_where_it_is_forbidden(wait, cuda):
    x = torch.ones(4, device=cuda)
    WAITS[wait](x)
    torch.cuda.set_sync_debug_mode("error")
    x * torch.tensor(2.0) + torch.ones(4).to(cuda, non_blocking=True)
    with pytest.raises(RuntimeError, match=r"waits|synchroniz"):
        WAITS[wait](x)


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_during_a_capture_raises(wait, emulator):
    x = torch.ones(4, device="cuda")
    with pytest.raises(RuntimeError, match="captured"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        WAITS[wait](x)


def test_a_graph_repeats_the_kernels_of_the_current_device_and_no_python(emulator):
    here, there = torch.zeros(1, device="cuda"), torch.zeros(1, device="cuda:1")
    graph, increments = torch.cuda.CUDAGraph(), iter([1, 10, 100])
    with torch.cuda.graph(graph):
        here.copy_(here + next(increments))
        there += 1
    for _ in range(3):
        graph.replay()
    assert (here.item(), there.item()) == (3, 1)


def test_copies_and_loaded_tensors_are_on_the_right_device(cuda):
    x = torch.ones(4, device=cuda)
    assert copy.deepcopy(x).is_cuda and x.cpu().is_cpu and x.is_cuda
    assert calls.unpickled(calls.pickled(x), "cpu").is_cpu
    assert calls.unpickled(calls.pickled(x.cpu()), cuda).device == x.device
