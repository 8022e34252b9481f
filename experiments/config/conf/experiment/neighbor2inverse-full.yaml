# The studies of Neighbor2Inverse (arXiv:2605.01075), for GPUs. On the lung, a dose of 1
# stands for that paper's 200 ms, and 0.075 for 15 ms. The last method is not in the paper.
budget: published
dataset.size: 1024
protocol: clean-fbp-unclipped
dose: 0.075
method: [fbp, gaussian, bilateral, wavelet, tv, bm3d, zsn2n, filter2noise, neighbor2neighbor,
         blind2unblind, proj2proj, sdcnn, noise2inverse, neighbor2inverse, fakenoisenet, supervised,
         adaptct]
methods.neighbor2inverse: {subsampling: projection, gamma: 2}
figures: true
figure: {window: [-1400, 400]}
tables:
  lung:
    title: Methods on phase contrast
    layout: combined
    converged: true
    dataset: lung
    keeps: dataset
    methods.wavelet.domain: image
  clinical:
    title: Methods on clinical slices
    layout: combined
    converged: true
    dataset: open
    dose: 0.1
    simulation: {preset: neighbor2inverse, photons: 5e5}
    parts:
      - {}
      - {method: neighbor2inverse, methods.neighbor2inverse: {subsampling: sinogram, gamma: 0}}
  variants:
    title: Neighbor2Inverse's variants
    layout: combined
    converged: true
    dataset: lung
    keeps: dataset
    variants: &variants
      FBP: {method: fbp}
      L_Nei: &plain {method: neighbor2inverse, subsampling: projection, gamma: 0}
      L_reg: {method: neighbor2inverse, subsampling: projection, gamma: 2}
      L_origSino: &original {method: neighbor2inverse, subsampling: projection, gamma: 0, fidelity: origSino}
      L_virtSino: &virtual {method: neighbor2inverse, subsampling: projection, gamma: 0, fidelity: virtSino}
      Sinogram subsampling: {method: neighbor2inverse, subsampling: sinogram, gamma: 0}
  sparse:
    title: The variants at half the views
    layout: combined
    converged: true
    dataset: lung
    keeps: dataset
    methods: {fbp.view_step: 2, neighbor2inverse.view_step: 2}
    variants: *variants
  weights:
    title: The weight of the fidelity term
    layout: combined
    converged: true
    dataset: lung
    keeps: dataset
    methods.neighbor2inverse.weight: [0.1, 1, 10]
    variants: {L_origSino: *original, L_virtSino: *virtual}
  exposure:
    title: Exposure against the number of views
    layout: combined
    converged: true
    dataset: lung
    keeps: dataset
    dose: [1.0, 0.25, 0.075]
    methods: {fbp.view_step: [1, 2, 3, 4], neighbor2inverse.view_step: [1, 2, 3, 4]}
    variants: {FBP: {method: fbp}, L_Nei: *plain}
