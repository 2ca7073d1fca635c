# The CycleGAN of Nisar & Lampert (2024). It is meant for a GPU.
format_version: 1
method: cyclegan
network: resnet-gan
mpp: 0.506
budget:
  epochs: 50
patches:
  size: 508
  batch: 1
  per_stain: 5000
loss:
  cycle_weight: 10.0
  identity_weight: 5.0
  structure_weight: 0.0
  late_factor: 0.5
pool: 50
optimizer:
  name: adam
  learning_rate: 2.0e-4
  weight_decay: 0.0
  warmup: 0.0
  decay: late-linear
