# The compact network, in minutes on a CPU. docs/training.md explains each key.
format_version: 1
network: compact
init: shipped
mpp: 4.0
splits: [train]
validation: auto
keep: last
freeze_encoder: false
rounds: [0.2, 0.5]
budget:
  minutes: 10
patches:
  size: 96
  batch: 8
  glomerulus_share: 0.7
  glass_share: 0.04
  paste_share: 0.5
geometry:
  probability: 1.0
  shift: 0.4
  zoom: [0.6, 1.3]
  elastic: 0.0
colour:
  probability: 0.8
  stain_factor: 0.35
  stain_bias: 0.05
  jitter: 0.2
  blur: 0.7
  sharpen: 1.0
  noise: 4.0
  random_dyes: 0.25
loss:
  dice_weight: 1.0
self_training:
  share: 0.75
  confidence: 0.9
optimizer:
  name: adam
  learning_rate: 2.0e-3
  weight_decay: 0.05
  warmup: 0.03
  decay: linear
