"""The fit loop, crops and shared networks. Plugins may use all of it."""

from frequencyct.training.boost import Boosted, gain_for
from frequencyct.training.crops import Crops, apply_to_array, crop_shape, extend, trim
from frequencyct.training.loop import Schedule, build, fit, require_positive
from frequencyct.training.networks import Hourglass, PlainCNN, UNet, pad_to_multiple
from frequencyct.training.pool import Example, Map, WholeLoss
from frequencyct.training.trained import Model, TrainedDenoiser

__all__ = [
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
    "apply_to_array",
    "build",
    "crop_shape",
    "extend",
    "fit",
    "gain_for",
    "pad_to_multiple",
    "require_positive",
    "trim",
]
