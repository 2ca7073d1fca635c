# BYOL on the compact encoder, in minutes on a CPU. docs/pretraining.md explains each key.
format_version: 1
method: byol
network: compact
init: imagenet
mpp: 4.0
keep: best
budget:
  minutes: 10
patches:
  size: 64
  batch: 32
  per_stain: 15000
views:
  least_crop: 0.3
  jitter: [0.4, 0.4, 0.2, 0.1]
  grey: 0.2
  blur: 1.0
  distortion: 0.0
  shuffle: 0.0
head:
  hidden: 1024
  output: 128
target_decay: 0.98
best_by: matching
optimizer:
  name: adam
  learning_rate: 1.0e-3
  weight_decay: 0.05
  warmup: 0.05
  decay: cosine
