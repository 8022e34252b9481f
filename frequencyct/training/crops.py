"""Crops for training and strips for inference, for networks that do not pad.

Such a network loses ``margin`` samples on each side. The array is extended once by that much, so
a crop gives exactly what the whole array would give there.
"""

from collections.abc import Callable, Sequence

import torch

from frequencyct.training.precision import full_precision

_STRIP_SAMPLES = 2**16  # A strip's activations then stay in a CPU's cache.
_PART_SAMPLES = 2**19


def extend(array: torch.Tensor, margin: int, wrap_rows: bool) -> torch.Tensor:
    """Add ``margin`` samples round the last two axes by repeating the edge, or by wrapping."""
    height, width = array.shape[-2:]
    rows = torch.arange(-margin, height + margin, device=array.device)
    columns = torch.arange(-margin, width + margin, device=array.device)
    rows = rows % height if wrap_rows else rows.clamp(0, height - 1)
    return array.index_select(-2, rows).index_select(-1, columns.clamp(0, width - 1))


def crop_shape(shape: tuple[int, int], crop: int | None, margin: int = 0) -> tuple[int, int]:
    """The (rows, columns) of a network's input: a crop of such an array, and its margin."""
    rows, columns = (min(side, crop or side) + 2 * margin for side in shape)
    return rows, columns


def trim(array: torch.Tensor, margin: int) -> torch.Tensor:
    """Undo `extend`."""
    height, width = array.shape[-2:]
    return array[..., margin : height - margin, margin : width - margin]


def in_parts(array: torch.Tensor, multiple: int = 1) -> Sequence[torch.Tensor]:
    """Split a tall 2-D array into parts that fit in memory. Each has a ``multiple`` of rows."""
    return torch.split(array, multiple * max(_PART_SAMPLES // (multiple * array.shape[1]), 1))


def reoriented(crops: torch.Tensor, rng: torch.Generator, transpose: bool = True) -> torch.Tensor:
    """Mirror and rotate a batch at random. Without ``transpose``, rows stay rows."""
    turns, flip = divmod(int(torch.randint(8, (), generator=rng)), 2)
    turns -= 0 if transpose else turns % 2
    return (crops.flip(-1) if flip else crops).rot90(turns, (-2, -1))


@torch.no_grad()
def apply_to_array(
    network: Callable[[torch.Tensor], torch.Tensor],
    array: torch.Tensor,
    margin: int,
    wrap_rows: bool,
) -> torch.Tensor:
    """The network's output for a whole 2-D array, with the array's shape."""
    extended = extend(array, margin, wrap_rows)[None, None]
    rows = max(8 * margin, _STRIP_SAMPLES // array.shape[1], 1)
    strips = (extended[:, :, top : top + rows + 2 * margin] for top in range(0, len(array), rows))
    with full_precision():
        return torch.cat([network(strip)[0, 0] for strip in strips])


class Crops:
    """The positions of every training step's crops, drawn at once so that no step waits for them.

    Args:
        like: A 2-D array with the shape and device of those that will be cut.
        size: A crop's side, or None for the whole array.
        steps: The number of training steps.
        batch: The number of crops in each step.
        align: Corners and sides are multiples of this.
        focus: A mask of the samples that matter most.
        share: The share of crops that are placed on a sample of ``focus``.
    """

    def __init__(
        self,
        like: torch.Tensor,
        size: int | None,
        steps: int,
        batch: int,
        rng: torch.Generator,
        *,
        align: int = 1,
        focus: torch.Tensor | None = None,
        share: float = 1.0,
    ) -> None:
        shape = torch.tensor(like.shape)
        sides = (shape.clamp(max=size) if size else shape) // align * align

        def below(limits: torch.Tensor) -> torch.Tensor:
            return torch.randint(2**62, (steps, batch, len(limits)), generator=rng) % limits

        corners = below(shape - sides + 1)
        if focus is not None and len(samples := focus.nonzero().cpu()):
            chosen = samples[torch.randint(len(samples), (steps, batch), generator=rng)]
            around = torch.minimum((chosen - below(sides)).clamp(min=0), shape - sides)
            focused = torch.rand(steps, batch, 1, generator=rng) < share
            corners = torch.where(focused, around, corners)
        self._sides: list[int] = sides.tolist()
        self._corners = (corners // align * align).to(like.device)

    def cut(
        self,
        arrays: torch.Tensor,
        step: int | torch.Tensor,
        margin: int = 0,
        layers: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """One step's crops, (batch, channels, side + 2 margin, side + 2 margin).

        ``arrays`` has been extended by ``margin``. It is 2-D, or a stack of channels, from which
        ``layers`` may pick one for each crop.
        """
        height, width = (side + 2 * margin for side in self._sides)
        windows = arrays.unfold(-2, height, 1).unfold(-2, width, 1)
        rows, columns = self._corners[step].view(-1, 2).T
        if layers is not None:
            return windows[layers, rows, columns][:, None]
        return windows.view(-1, *windows.shape[-4:])[:, rows, columns].transpose(0, 1)
