"""What every worker needs, loaded once by the process that they are forked from."""

import importlib
import os

# A fork cannot use CUDA once its parent has. With this, an import that asks for a GPU is harmless.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

importlib.import_module("torch._dynamo")  # The first optimiser would load it.
importlib.import_module("frequencyct.experiments.cluster.supervisor")
