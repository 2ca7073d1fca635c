# SimCLR as in Nisar & Lampert (2024). docs/methods.md lists the departures.
format_version: 1
method: simclr
network: unet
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
  jitter: [0.8, 0.8, 0.8, 0.2]
  grey: 0.5
  distortion: 0.6
  shuffle: 0.6
head:
  hidden: 512
  output: 128
temperature: 0.1
optimizer:
  name: lars
  learning_rate: 0.6
  weight_decay: 1.0e-6
  warmup: 0.05  # 10 epochs
  decay: cosine
