# Lesions in a phantom and in real slices. Without --data, the real one is the demo's.
dataset: [task-phantom, folders]
dataset.slices_per_patient: 1
dataset.lesion_hu: 25
dose: 0.1
seed: range(8)
simulation: {photons: 5e5}
method: [fbp, fbp-tuned, bm3d, zsn2n, frequencyct, adaptct]
tables:
  task: {title: Detecting a lesion, layout: task}
  fbp:
    title: FBP by dose
    layout: task
    dose: [0.025, 0.05, 0.1, 0.25, 1.0]
    keeps: dose
    variants:
      FBP: {method: fbp}
