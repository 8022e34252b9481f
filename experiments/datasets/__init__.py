"""Which slices a sweep runs on: folders, the paper's datasets, splits and real pairs."""
