# One job of a sweep. Its paths come through the environment: overrides cannot hold every path.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

shard: ???
launch: ${oc.env:FREQUENCYCT_LAUNCH}

hydra:
  mode: MULTIRUN
  output_subdir: null
  job:
    chdir: false
  sweep:
    dir: ${oc.env:FREQUENCYCT_LAUNCH}
