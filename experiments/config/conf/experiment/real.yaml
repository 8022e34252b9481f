# The paper's comparison on scans that have no reference. The last three methods are not in it.
dose: measured
dataset: {slices_per_patient: 1}
method: [fbp, bm3d, blind2unblind, neighbor2neighbor, noisier2noise, noise2sim, noise2detail,
         zsn2n, pixel2pixel, frequencyct, neighbor2inverse, adaptct, lowpass]
figures: true
tables:
  quality: {title: Quality without a reference, layout: regions}
  cost: {title: "Time, parameters and memory", layout: cost}
