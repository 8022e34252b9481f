"""What every worker needs, loaded once by the process that they are forked from."""

import importlib
import os
import pkgutil

import torch

from frequencyct import baselines, tomography

# A fork can use neither CUDA nor OpenMP once its parent has. With these, no import starts them.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
torch.set_num_threads(1)

importlib.import_module("torch._dynamo")  # The first optimiser would load it.
importlib.import_module("scipy.signal")
importlib.import_module("frequencyct.experiments.run.cluster.supervisor")
for _found in pkgutil.iter_modules(baselines.__path__, f"{baselines.__name__}."):
    importlib.import_module(_found.name)
tomography.project(torch.zeros(8, 8), tomography.Geometry.covering((8, 8), 1.0, views=8, bins=12))
