"""From an experiment and its datasets to cells, and to what they will cost."""
