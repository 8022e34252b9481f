"""Resuming an interrupted fit where it stopped."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch

INTERVAL_SECONDS = 30.0

State = dict[str, Any]


class Checkpoints:
    """The latest state of each run of the training loop, counted in order, and of the generators.

    A method's ``fit`` is resumed by calling it again with the same seeds. What it does outside
    the loop is done again, and each run of the loop goes on from its own saved state.
    """

    def __init__(
        self, states: list[State], write: Callable[[list[State]], None], rng: torch.Generator
    ) -> None:
        self._states, self._write, self._rng = states, write, rng
        self._run, self._saved_at = -1, time.monotonic()

    def begin(self) -> State | None:
        """The next run's saved state, if any. The generators are set back to it."""
        self._run += 1
        if self._run == len(self._states):
            return None
        state = self._states[self._run]
        method, python, numpy, cpu, cuda = state["generators"]
        self._rng.set_state(method)
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(cpu)
        if cuda is not None and torch.cuda.is_available():
            torch.cuda.set_rng_state(cuda)
        return state

    def due(self) -> bool:
        """Whether it is time to write another checkpoint."""
        return time.monotonic() - self._saved_at >= INTERVAL_SECONDS

    def save(self, state: State) -> None:
        """Keep the current run's state, and write all states out if that is `due`."""
        cuda = torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None  # type: ignore[no-untyped-call]
        # With a list for NumPy's array, a checkpoint loads with torch.load(weights_only=True).
        numpy = tuple(np.asarray(part).tolist() for part in np.random.get_state())
        shared = random.getstate(), numpy, torch.get_rng_state(), cuda
        self._states[self._run : self._run + 1] = [
            state | {"generators": (self._rng.get_state(), *shared)}
        ]
        if self.due():
            self._write(self._states)
            self._saved_at = time.monotonic()


ACTIVE: ContextVar[Checkpoints | None] = ContextVar("checkpoints", default=None)


@contextmanager
def resumable(
    states: list[State], write: Callable[[list[State]], None], rng: torch.Generator
) -> Iterator[None]:
    """Inside, the training loop starts from ``states``, and at times gives ``write`` new ones."""
    token = ACTIVE.set(Checkpoints(states, write, rng))
    try:
        yield
    finally:
        ACTIVE.reset(token)
