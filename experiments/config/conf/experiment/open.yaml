# The paper's four tables on slices that need no account, at a laptop's budget.
dataset: open
dose: 0.1
budget: fast
simulation: {photons: 5e5}
method: [fbp, bm3d, blind2unblind, neighbor2neighbor, noisier2noise, noise2sim, noise2detail,
         zsn2n, pixel2pixel, frequencyct, neighbor2inverse, adaptct, lowpass, fbp-tuned,
         gaussian, bilateral, wavelet, tv, nlm]
figures: true
tables:
  1: {title: Methods by dose, dose: [0.25, 0.1]}
  2:
    title: FrequencyCT without and with truncation
    layout: datasets
    variants:
      Truncation off: {method: frequencyct, clamp: null}
      Truncation on: {method: frequencyct}
  3:
    title: FrequencyCT's n and (r1, r2)
    layout: ablation
    method: frequencyct
    parts:
      - methods.frequencyct: {n: [2, 4, 8, 10], radii: [0.5, 0.6]}
      - methods.frequencyct: {n: 4, radii: [[0.3, 0.5], [0.4, 0.5], [0.5, 0.6], [0.6, 0.8]]}
  4: {title: "Time, parameters and memory", layout: cost, dose: [0.1, 0.25]}
