"""The fit loop, crops and shared networks. Plugins may use all of it."""

from frequencyct.training.boost import Boosted, gain_for
from frequencyct.training.crops import Crops, apply_to_array, crop_shape, extend, trim
from frequencyct.training.loop import Schedule, build, fit, require_positive
from frequencyct.training.networks import PlainCNN, UNet, pad_to_multiple
from frequencyct.training.trained import Map, Model, TrainedDenoiser

__all__ = [
    "Boosted",
    "Crops",
    "Map",
    "Model",
    "PlainCNN",
    "Schedule",
    "TrainedDenoiser",
    "UNet",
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
