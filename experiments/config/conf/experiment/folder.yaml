# Every axial CT slice under --data.
method: [fbp, fbp-tuned, lowpass, gaussian, bilateral, wavelet, tv, nlm, bm3d,
         blind2unblind, neighbor2neighbor, noisier2noise, noise2sim, noise2inverse,
         neighbor2inverse, proj2proj, sdcnn, supervised, fakenoisenet,
         noise2detail, zsn2n, pixel2pixel, filter2noise, flicking, dip, frequencyct, adaptct]
dose: [0.25, 0.1]
tables:
  1: {title: Scores}
  cost: {title: "Time, parameters and memory", layout: cost}
