"""Keeping a plugin's process-wide settings, such as torch's default dtype, from other code."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

Values = dict[str, Any]


def _attribute(owner: object, name: str) -> tuple[Callable[[], Any], Callable[[Any], object]]:
    return lambda: getattr(owner, name), lambda value: setattr(owner, name, value)


def _set_default_device(device: torch.device) -> None:
    """None removes the hook that any other value puts around every call of torch."""
    torch.set_default_device(None if device.type == "cpu" else device)


_SETTINGS: dict[str, tuple[Callable[[], Any], Callable[[Any], object]]] = {
    "dtype": (torch.get_default_dtype, torch.set_default_dtype),
    "device": (torch.get_default_device, _set_default_device),
    "gradients": (torch.is_grad_enabled, torch.set_grad_enabled),
    "anomalies": (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    "threads": (torch.get_num_threads, torch.set_num_threads),
    "determinism": (torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    "mkldnn": _attribute(torch.backends.mkldnn, "enabled"),
    "cudnn": _attribute(torch.backends.cudnn, "enabled"),
    "cudnn benchmark": _attribute(torch.backends.cudnn, "benchmark"),
    "cudnn determinism": _attribute(torch.backends.cudnn, "deterministic"),
    "floating-point errors": (np.geterr, lambda errors: np.seterr(**errors)),
    "folder": (Path.cwd, os.chdir),
}
SET_ON_LOADING: dict[type, Values] = {}
"""For each plugin's class, what `undone` found while it was imported and constructed."""


@contextmanager
def undone() -> Iterator[Values]:
    """Undo what the block sets. When it ends, the mapping that it was given holds that."""
    before, changes = _current(), Values()
    try:
        yield changes
    finally:
        changes.update(_changes(before, _current()))
        _apply({name: before.get(name) for name in changes})


@contextmanager
def of_plugin(plugin: object) -> Iterator[None]:
    """Run a plugin's code under the settings of its loading, and undo whatever it sets."""
    with undone():
        _apply(SET_ON_LOADING.get(type(plugin), {}))
        yield


class Saved:
    """The settings of the moment at which it is made, for our code that a plugin calls back."""

    def __init__(self) -> None:
        self._values = _current()

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Run a block under the saved settings, and then restore the current ones."""
        with undone():
            _apply(_changes(_current(), self._values))
            yield


def _current() -> Values:
    """Environment variables have a $ before their names."""
    variables = {f"${name}": value for name, value in os.environ.items()}
    return {name: get() for name, (get, _) in _SETTINGS.items()} | variables


def _changes(old: Values, new: Values) -> Values:
    return {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}


def _apply(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if name in _SETTINGS:
            _SETTINGS[name][1](value)
        elif value is None:
            os.environ.pop(name[1:], None)
        else:
            os.environ[name[1:]] = value
