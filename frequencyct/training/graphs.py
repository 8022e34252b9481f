"""Training steps as a CUDA graph. On small crops, launching the kernels takes most of the time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

_WARM_UP = 3  # Ordinary steps before the capture, in which cuDNN and Adam set themselves up.


def available(device: torch.device) -> bool:
    """Whether steps on that device can be replayed."""
    return device.type == "cuda"


@contextmanager
def replayed(step: Callable[[], None], device: torch.device) -> Iterator[Callable[[], None]]:
    """Give a ``step`` that, from its fourth call, repeats its kernels without running Python.

    A graph records only the work of the current GPU, so ``device`` is made current. The graph's
    memory is released at the end.
    """
    with torch.cuda.device(device):
        graph, stream, calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(), 0  # type: ignore[no-untyped-call]

        def run() -> None:
            nonlocal calls
            calls += 1
            if calls <= _WARM_UP:
                stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(stream):
                    step()
                torch.cuda.current_stream().wait_stream(stream)
                return
            if calls == _WARM_UP + 1:
                with torch.cuda.graph(graph, stream=stream):  # This records, and runs nothing.
                    step()
            graph.replay()

        try:
            yield run
        finally:
            graph.reset()
