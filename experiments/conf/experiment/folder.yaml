# @package _global_
# Every axial CT slice under --data.
overrides:
  - method=fbp,lowpass,bm3d,zsn2n,frequencyct
  - dose=0.25,0.1
