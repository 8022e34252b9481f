# Tables 1 to 4 of FrequencyCT (arXiv:2605.10583). The last three methods are not in the paper.
budget: published
method: [fbp, bm3d, blind2unblind, neighbor2neighbor, noisier2noise, noise2sim, noise2detail,
         zsn2n, pixel2pixel, frequencyct, neighbor2inverse, lowpass, fbp-tuned]
figures: true
tables:
  1:
    title: Methods by dataset and dose
    parts:
      - {dataset: mayo2016, dose: [0.25, 0.1]}
      - {dataset: lidc, dose: 0.25}
      - {dataset: mayo2020, dose: real}
      - {dataset: [ctspine1k, lidc], dose: 0.1}
  2:
    title: FrequencyCT without and with truncation
    layout: datasets
    variants:
      Truncation off: {method: frequencyct, clamp: null}
      Truncation on: {method: frequencyct}
    parts:
      - {dataset: [mayo2016, lidc, ctspine1k], dose: 0.1}
      - {dataset: mayo2020, dose: real}
  3:
    title: FrequencyCT's n and (r1, r2)
    layout: ablation
    method: frequencyct
    dataset: mayo2016
    dose: 0.1
    parts:
      - methods.frequencyct: {n: [2, 4, 8, 10], radii: [0.5, 0.6]}
      - methods.frequencyct: {n: 4, radii: [[0.3, 0.5], [0.4, 0.5], [0.5, 0.6], [0.6, 0.8]]}
  4:
    title: Time, parameters and memory
    layout: cost
    parts:
      - {dataset: [mayo2016, lidc], dose: [0.1, 0.25]}
      - {dataset: ctspine1k, dose: 0.1}
      - {dataset: mayo2020, dose: real}
