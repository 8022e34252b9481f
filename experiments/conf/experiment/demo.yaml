# @package _global_
# Real slices that ship in the pydicom-data package.
data: demo
overrides:
  - method=fbp,lowpass,bm3d,zsn2n,frequencyct
  - dose=0.1
  - simulation.photons=5e5
