# The supervised UNet of Nisar & Lampert (2024). docs/methods.md lists the departures.
format_version: 1
network: unet
init: random
mpp: 0.506
keep: best
rounds: []
budget:
  epochs: 250
patches:
  size: 508
  batch: 8
  glomerulus_share: 0.125  # seven tissue patches for each glomerulus
  glass_share: 0.0
  paste_share: 0.0
geometry:
  probability: 0.5
  shift: 0.4035  # 205 px
  zoom: [0.8, 1.2]
  elastic: 0.5
colour:
  probability: 0.5
  stain_factor: 0.25
  stain_bias: 0.05
  jitter: 0.1
  blur: 1.0
  sharpen: 0.0
  noise: 2.55
  random_dyes: 0.0
loss:
  dice_weight: 0.0
optimizer:
  learning_rate: 1.0e-4
  weight_decay: 0.0
  warmup: 0.0
  decay: step
