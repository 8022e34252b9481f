"""Gradient accumulation: a training step that is too large for a GPU is taken in parts."""

from collections.abc import Callable, Iterator

import torch


def accumulated(
    loss: Callable[[torch.Tensor], torch.Tensor],
    crops: torch.Tensor,
    pixels: int | None,
    margin: int | None = None,
) -> Iterator[torch.Tensor]:
    """Yield the loss of each part of a batch, weighted so that the parts sum to ``loss(crops)``.

    `fit` back-propagates each part before it asks for the next, so only one part's activations are
    in memory. The gradient is that of the whole batch, except that batch normalisation takes its
    statistics from each part alone.

    Args:
        loss: The mean loss of some crops.
        crops: The batch, (batch, layers, rows, columns).
        pixels: The most pixels in a part, or None for no limit. A part holds at least one crop,
            unless ``margin`` is given.
        margin: For a network without padding: the samples on each side of a crop that only give
            context. A crop that is too large is then cut into bands with an even number of rows.
    """
    rows, columns = crops.shape[-2:]
    if pixels is None or len(crops) * rows * columns <= pixels:
        yield loss(crops)
        return
    context = 2 * (margin or 0)
    band = rows if margin is None else max(pixels // columns - context, 2) // 2 * 2
    for part in torch.split(crops, crops_at_once((rows, columns), pixels)):
        for top in range(0, rows - context, band):
            piece = part[:, :, top : top + band + context]
            share = len(part) / len(crops) * (piece.shape[2] - context) / (rows - context)
            yield share * loss(piece)


def crops_at_once(shape: tuple[int, int], pixels: int) -> int:
    """How many whole crops of that (rows, columns) go into one part."""
    return max(pixels // (shape[0] * shape[1]), 1)
