# @package _global_
# A real slice that ships in the pydicom-data package.
data: demo
overrides:
  - method=fbp,bm3d,zsn2n,pixel2pixel,neighbor2neighbor,neighbor2inverse,frequencyct
  - dose=0.1
  - simulation.photons=5e5
