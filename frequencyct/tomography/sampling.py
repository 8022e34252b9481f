"""The one sum behind projection and back-projection, and its transpose.

Given *lines* of data and *points* (x, y), each point collects one interpolated sample a line:

    out[point] = sum over lines of  line((a x + b y) / w + c) / w^2,    w = 1 + d x + e y

with (a, b, c, d, e) the line's coefficients. In projection the lines are image rows and the points
are rays. In back-projection the lines are filtered views and the points are pixels.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

import torch

_TAPS_AT_ONCE = 2**23
_AROUND: list[Callable[[], AbstractContextManager[object]]] = [nullcontext]


@contextmanager
def around_temporaries(block: Callable[[], AbstractContextManager[object]]) -> Iterator[None]:
    """Inside, each sum on a GPU runs in such a block. Its arrays are freed when that ends."""
    _AROUND.append(block)
    try:
        yield
    finally:
        _AROUND.pop()


@dataclass(frozen=True)
class Sampling:
    """Points (2, n) and coefficients (lines, 5), for lines of ``width`` samples."""

    points: torch.Tensor
    coefficients: torch.Tensor
    width: int

    def gather(self, lines: torch.Tensor) -> torch.Tensor:
        """(lines, width, lanes) to (n, lanes). A line is zero beyond its ends."""
        values = lines.new_zeros(self.points.shape[1], lines.shape[2])
        padded = lines.new_empty(len(lines), self.width + 3, lines.shape[2])
        padded[:, :1], padded[:, 1:-2], padded[:, -2:] = 0, lines, 0
        self._run(padded, values, transpose=False)
        return values

    def scatter(self, values: torch.Tensor) -> torch.Tensor:
        """The transpose of `gather`."""
        padded = values.new_zeros(len(self.coefficients), self.width + 3, values.shape[1])
        self._run(padded, values.contiguous(), transpose=True)
        return padded[:, 1:-2]

    def _run(self, padded: torch.Tensor, values: torch.Tensor, transpose: bool) -> None:
        if padded.device.type == "cpu":
            from frequencyct.tomography import sampling_cpu

            sampling_cpu.run(self.points, self.coefficients, padded, values, transpose)
        else:
            with _AROUND[-1]():
                run_in_torch(self.points, self.coefficients, padded, values, transpose)


def run_in_torch(
    points: torch.Tensor,
    coefficients: torch.Tensor,
    padded: torch.Tensor,
    values: torch.Tensor,
    transpose: bool,
) -> None:
    """Add the sum into ``values``, or its transpose into ``padded``, on any device."""
    flat = padded.flatten(0, 1)
    for chunk, index, weight in _taps(points, coefficients, padded.shape[1]):
        if transpose:
            flat.index_add_(0, index.flatten(), (weight[..., None] * values[chunk]).flatten(0, 1))
        else:
            values[chunk] += (weight[..., None] * flat[index]).sum(0)


def _taps(
    points: torch.Tensor, coefficients: torch.Tensor, length: int
) -> Iterator[tuple[slice, torch.Tensor, torch.Tensor]]:
    a, b, c, d, e = coefficients.T[..., None]
    line_starts = torch.arange(len(coefficients), device=points.device)[:, None] * length
    step = max(1, _TAPS_AT_ONCE // len(coefficients))
    for start in range(0, points.shape[1], step):
        chunk = slice(start, start + step)
        x, y = points[:, chunk]
        inverse = 1 / (1 + d * x + e * y)
        position = ((a * x + b * y) * inverse + (c + 1)).clamp(0, length - 2)
        index, fraction = position.long() + line_starts, position.frac()
        yield chunk, index, (1 - fraction) * inverse**2
        yield chunk, index + 1, fraction * inverse**2
