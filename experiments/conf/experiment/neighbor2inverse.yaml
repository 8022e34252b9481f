# The studies of Neighbor2Inverse (arXiv:2605.01075), at a size for two cores. A dose of 1 stands
# for its exposure of 200 ms, and 0.075 for 15 ms. docs/phase-contrast.md has the full size.
protocol: clean-fbp-unclipped
dose: 0.075
method: [fbp, gaussian, bilateral, wavelet, tv, bm3d, zsn2n, filter2noise, neighbor2neighbor,
         blind2unblind, proj2proj, sdcnn, noise2inverse]
figures: true
figure: {window: wide}
tables:
  variants:
    title: Neighbor2Inverse's variants
    layout: combined
    converged: true
    dataset: lung
    keeps: dataset
    variants:
      FBP: {method: fbp}
      L_Nei: {method: neighbor2inverse, subsampling: projection, gamma: 0}
      L_reg: {method: neighbor2inverse, subsampling: projection, gamma: 2}
      L_origSino: {method: neighbor2inverse, subsampling: projection, fidelity: origSino}
      L_virtSino: {method: neighbor2inverse, subsampling: projection, fidelity: virtSino}
      Sinogram subsampling: {method: neighbor2inverse, subsampling: sinogram, gamma: 0}
