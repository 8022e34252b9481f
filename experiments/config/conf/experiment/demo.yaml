# A real slice that ships in the pydicom-data package.
dataset: demo
method: [fbp, bm3d, zsn2n, pixel2pixel, neighbor2neighbor, neighbor2inverse, frequencyct, adaptct]
dose: 0.1
simulation: {photons: 5e5}
tables:
  1: {title: Scores}
  cost: {title: "Time, parameters and memory", layout: cost}
