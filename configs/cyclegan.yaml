# A stain translator in minutes on a CPU. docs/stains.md explains each key.
format_version: 1
method: cyclegan
network: compact-gan
mpp: 4.0
budget:
  minutes: 2
patches:
  size: 48
  batch: 8
  per_stain: 5000
loss:
  cycle_weight: 2.0
  identity_weight: 0.5
  structure_weight: 2.0
  late_factor: 1.0
pool: 50
optimizer:
  name: adam
  learning_rate: 1.0e-3
  weight_decay: 0.0
  warmup: 0.0
  decay: late-linear
