# The classifier of Kupferschmidt et al. (2021). docs/methods.md lists the departures.
format_version: 1
method: classifier
network: resnet34
init: imagenet
keep: last
budget:
  epochs: 100
patches:
  size: 96
  batch: 64
geometry:
  turns: false
  shift: 0.0
colour:
  probability: 0.0
  random_dyes: 0.0
loss:
  smoothing: 0.0
optimizer:
  name: adam
  learning_rate: 1.0e-3
  weight_decay: 1.0e-3
  warmup: 0.0
  decay: constant
