"""The fit loop, crops and shared networks. Plugins may use all of it."""

from frequencyct.training.crops import Crops, apply_to_array, extend, trim
from frequencyct.training.loop import Schedule, build, fit, require_positive
from frequencyct.training.networks import PlainCNN

__all__ = [
    "Crops",
    "PlainCNN",
    "Schedule",
    "apply_to_array",
    "build",
    "extend",
    "fit",
    "require_positive",
    "trim",
]
