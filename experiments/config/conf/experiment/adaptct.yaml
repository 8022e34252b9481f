# AdaptCT beside its rivals, and without each of its parts.
dataset: open
dose: 0.1
simulation: {photons: 5e5}
method: [fbp, bm3d, frequencyct, adaptct]
tables:
  doses: {title: By dose, dose: [1.0, 0.25, 0.1, 0.02]}
  scanners:
    title: In parallel beam and at half the views
    parts:
      - simulation.beam: parallel
      - simulation.views: 720
  filter:
    title: With and without resolution recovery
    variants:
      BM3D: {method: bm3d}
      BM3D with the sharp filter: {method: bm3d, window: sharp, strength: 1.3}
      AdaptCT without recovery: {method: adaptct, recover: false}
      AdaptCT: {method: adaptct}
  ablation:
    title: AdaptCT without each of its parts
    variants:
      AdaptCT: {method: adaptct}
      Plain logarithm: {method: adaptct, counts: false}
      Equal damping for all rays: {method: adaptct, adaptive: false}
      No resolution recovery: {method: adaptct, recover: false}
      No reprojection: {method: adaptct, reproject: false}
      No network: {method: adaptct, steps: 0}
      One round of groups: {method: adaptct, rounds: 1}
      No groups: {method: adaptct, rounds: 0}
