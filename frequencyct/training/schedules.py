"""Factors on the learning rate, by the fraction of the steps that are done."""

import math
from collections.abc import Callable
from typing import Literal

Schedule = Literal[
    "cosine",
    "linear",
    "warm-linear",
    "constant",
    "halve-late",
    "halve-midway",
    "halve-thrice",
    "halve-fifths",
    "late-linear",
    "cosine-ramps",
    "one-cycle",
]


def _cosine(done: float) -> float:
    return (1 + math.cos(math.pi * min(max(done, 0), 1))) / 2


SCHEDULES: dict[Schedule, Callable[[float], float]] = {
    "cosine": _cosine,
    "linear": lambda done: 1 - done,
    "warm-linear": lambda done: min(1, 0.04 + done / 0.05) * (1 - done),
    "constant": lambda done: 1,
    "halve-late": lambda done: 1 if done < 0.75 else 0.5,
    "halve-midway": lambda done: 1 if done < 0.5 else 0.5,
    "halve-thrice": lambda done: 0.5 ** max(int(6 * done) - 2, 0),
    "halve-fifths": lambda done: 0.5 ** int(5 * done),
    "late-linear": lambda done: min(1, (1 - done) / 0.7),
    "cosine-ramps": lambda done: (1 - _cosine(done / 0.1)) * _cosine((done - 0.7) / 0.3) ** 2,
    "one-cycle": lambda done: (1 - 0.96 * _cosine(done / 0.3)) * _cosine((done - 0.3) / 0.7),
}
