"""The training loop, crops and shared networks. Plugins may use all of it."""

from frequencyct.training.accumulation import accumulated
from frequencyct.training.boost import Boosted, gain_for
from frequencyct.training.crops import (
    Crops,
    apply_to_array,
    crop_shape,
    extend,
    in_parts,
    reoriented,
    trim,
)
from frequencyct.training.loop import build, fit, require_positive
from frequencyct.training.networks import Hourglass, PlainCNN, UNet, pad_to_multiple, start_at_zero
from frequencyct.training.pool import Example, Map, WholeLoss
from frequencyct.training.precision import full_precision
from frequencyct.training.schedules import Schedule
from frequencyct.training.trained import BOOSTED_SMOKE, Model, TrainedDenoiser

__all__ = [
    "BOOSTED_SMOKE",
    "Boosted",
    "Crops",
    "Example",
    "Hourglass",
    "Map",
    "Model",
    "PlainCNN",
    "Schedule",
    "TrainedDenoiser",
    "UNet",
    "WholeLoss",
    "accumulated",
    "apply_to_array",
    "build",
    "crop_shape",
    "extend",
    "fit",
    "full_precision",
    "gain_for",
    "in_parts",
    "pad_to_multiple",
    "reoriented",
    "require_positive",
    "start_at_zero",
    "trim",
]
