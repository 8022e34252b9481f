# One job of a sweep. Its folder comes through the environment: overrides cannot hold every path.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

shard: ???

hydra:
  mode: MULTIRUN
  output_subdir: null
  job:
    chdir: false
  sweep:
    dir: ${oc.env:FREQUENCYCT_LAUNCH,.}
