# The studies of Neighbor2Inverse, at a size for two cores.
defaults: [neighbor2inverse-full, _self_]
budget: fast
dataset.size: 256
tables:
  lung:
    methods: {noise2inverse.steps: 8000, supervised.steps: 8000, fakenoisenet.steps: 8000}
