"""Crops from a set of scans of any size, of which only a few are in memory at once."""

import math
from collections.abc import Callable, Sequence
from itertools import islice

import torch

from frequencyct.errors import Declined

Map = Callable[[torch.Tensor], torch.Tensor]

WholeLoss = Callable[[Map], torch.Tensor]
"""A network's loss on an example that cannot be cropped, as when its output is projected."""

Example = torch.Tensor | WholeLoss
"""Aligned arrays (layers, rows, columns), such as an input and its target, or a `WholeLoss`."""


class Pool:
    """Holds a few examples, and replaces them with those of the next scans every `period` steps.

    Args:
        make: Gives the example of the scan with that index, or None. It may be random.
        order: The scans' indices, in the order of their turns.
        size: The examples held at once.
        reuse: The crops that are cut from an example, on average, before it is replaced.
        crop: A crop's side, or None for the largest that fits every example.
        batch: The crops of each step.
        lack: The reason for declining, if no scan gives an example.
    """

    def __init__(
        self,
        make: Callable[[int], Example | None],
        order: Sequence[int],
        *,
        size: int,
        reuse: int,
        crop: int | None,
        batch: int,
        lack: str,
    ) -> None:
        self._make, self._order, self._size = make, list(order), min(size, len(order))
        self._crop, self._batch, self._lack = crop, batch, lack
        self.period = math.ceil(reuse * self._size / batch)
        self._round, self._examples, self._whole = -1, list[torch.Tensor](), list[WholeLoss]()
        self._sides = [0, 0]

    def cut(self, step: int, rng: torch.Generator) -> torch.Tensor | list[WholeLoss]:
        """That step's crops (batch, layers, rows, columns), or its whole examples.

        A crop's sides are even, so that it splits into 2x2 cells.
        """
        if step // self.period != self._round:
            self._renew(step // self.period)
        if self._whole:
            drawn = torch.randint(len(self._whole), (self._batch,), generator=rng)
            return [self._whole[which] for which in drawn.tolist()]
        height, width = self._sides
        crops = []
        for which, row, column in torch.randint(2**62, (self._batch, 3), generator=rng).tolist():
            example = self._examples[which % len(self._examples)]
            top, left = (
                row % (example.shape[1] - height + 1),
                column % (example.shape[2] - width + 1),
            )
            crops.append(example[:, top : top + height, left : left + width])
        return torch.stack(crops)

    def _renew(self, number: int) -> None:
        self._round, self._examples, self._whole = number, [], []
        start = number * self._size % len(self._order)
        made = map(self._make, self._order[start:] + self._order[:start])
        with torch.no_grad():
            for example in islice((example for example in made if example is not None), self._size):
                if isinstance(example, torch.Tensor):
                    self._examples.append(example)
                else:
                    self._whole.append(example)
        if self._whole:
            return
        if not self._examples:
            raise Declined(self._lack)
        smallest = (min(example.shape[axis] for example in self._examples) for axis in (1, 2))
        self._sides = [min(self._crop or side, side) // 2 * 2 for side in smallest]
