# A patch classifier, in minutes on a CPU. docs/classifying.md explains each key.
format_version: 1
method: classifier
network: compact-fixed
init: imagenet
keep: last
freeze_encoder: false
budget:
  minutes: 10
patches:
  size: 96
  batch: 16
geometry:
  turns: true
  shift: 0.08
colour:
  probability: 1.0
  stain_factor: 0.25
  stain_bias: 0.05
  jitter: 0.2
  blur: 0.0
  sharpen: 0.0
  noise: 0.0
  random_dyes: 0.0
loss:
  smoothing: 0.1
optimizer:
  name: adam
  learning_rate: 1.0e-3
  weight_decay: 0.05
  warmup: 0.05
  decay: linear
