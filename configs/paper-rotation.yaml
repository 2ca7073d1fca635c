# Rotation as in Kupferschmidt et al. (2021). docs/methods.md lists the departures.
format_version: 1
method: rotation
network: resnet34
init: random
keep: last
budget:
  epochs: 100
patches:
  size: 96
  batch: 256
  per_stain: 4000
optimizer:
  name: adam
  learning_rate: 1.0e-3
  weight_decay: 1.0e-3
  warmup: 0.0
  decay: constant
