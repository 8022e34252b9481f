"""Checks on the arguments of Python calls, for values that would silently be taken as others.

Each raises `InputError`. A NumPy or torch scalar counts as the number that it holds.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import InputError


def require_numbers(**values: Any) -> None:
    """Each value must be one real number. Text, None, True and False are not numbers."""
    for name, value in values.items():
        number = _scalar(value)
        if isinstance(number, bool) or not hasattr(number, "__floor__"):
            raise InputError(f"{name} must be a number, got {value!r:.60}")


def whole_number(name: str, value: Any, least: int | None = None) -> int:
    """``value`` as an int. It must be whole, and not below ``least`` if that is given."""
    require_numbers(**{name: value})
    number = _scalar(value)
    if not math.isfinite(number) or number != int(number):
        raise InputError(f"{name} must be a whole number, got {value}")
    if least is not None and number < least:
        raise InputError(f"{name} must be {least} or more, got {value}")
    return int(number)


def require_flags(**values: Any) -> None:
    """Each value must be True or False. Python would take any text, even "no", as true."""
    for name, value in values.items():
        if not isinstance(flag := _scalar(value), int | float) or flag not in (0, 1):
            raise InputError(f"{name} must be True or False, got {value!r:.60}")


def require_instance(name: str, value: object, expected: type) -> None:
    """``value`` must be an instance of the class ``expected``."""
    if not isinstance(value, expected):
        got = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise InputError(f"{name} must be an instance of {expected.__name__}, got {got}")


def real_array(name: str, value: Any) -> NDArray[Any]:
    """An array, a tensor or nested lists as a NumPy array of real numbers. It may share memory."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked values. Give them numbers with .filled(value).")
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        array = np.asarray(array.tolist()) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "iuf":
        got = f"{array.dtype.name} values" if array.ndim else type(value).__name__
        raise InputError(f"{name} must hold real numbers, got {got}")
    return array


def _scalar(value: Any) -> Any:
    return value.item() if hasattr(value, "item") and math.prod(value.shape) == 1 else value
