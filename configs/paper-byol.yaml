# BYOL as in Nisar & Lampert (2024). docs/methods.md lists the departures.
format_version: 1
method: byol
network: unet-bn
init: random
mpp: 0.506
keep: best
budget:
  epochs: 200
patches:
  size: 508
  batch: 256
  per_stain: 15000
views:
  least_crop: 0.2
  blur: 2.0
  jitter: [0.4, 0.4, 0.2, 0.1]
  grey: 0.5
  distortion: 0.6
  shuffle: 0.6
head:
  hidden: 2048
  output: 256
target_decay: 0.99
best_by: loss
optimizer:
  name: lars
  learning_rate: 0.4
  weight_decay: 1.5e-6
  warmup: 0.025  # 5 epochs
  decay: cosine
