"""Running jobs: in shards, in processes that may die, here or on a cluster."""
