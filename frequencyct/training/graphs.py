"""Training steps as a CUDA graph. A step on small crops is bound by launching its kernels."""

from collections.abc import Callable

import torch

_WARM_UP = 3  # Steps that run as they are, in which cuDNN and Adam set themselves up.


def available(device: torch.device) -> bool:
    return device.type == "cuda"


def replayed(step: Callable[[], None]) -> Callable[[], None]:
    """``step``, which from its fourth call repeats the kernels that it launched, without Python."""
    graph, stream, calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(), 0  # type: ignore[no-untyped-call]

    def run() -> None:
        nonlocal calls
        calls += 1
        if calls <= _WARM_UP + 1:
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                if calls <= _WARM_UP:
                    step()
                else:  # This records the step, and runs nothing.
                    graph.capture_begin()
                    try:
                        step()
                    finally:
                        graph.capture_end()
            torch.cuda.current_stream().wait_stream(stream)
        if calls > _WARM_UP:
            graph.replay()

    return run
