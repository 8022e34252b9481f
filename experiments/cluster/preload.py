"""What every worker needs, loaded once by the process that they are forked from."""

import torch._dynamo  # The first optimiser would load it.

import frequencyct.experiments.cluster.supervisor

__all__ = ["frequencyct", "torch"]
