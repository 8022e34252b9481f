# The studies of Neighbor2Inverse, at a size for two cores.
experiment: neighbor2inverse-full
budget: fast
dataset.size: 256
tables:
  lung:
    methods: {noise2inverse.steps: 8000, supervised.steps: 8000, fakenoisenet.steps: 8000}
