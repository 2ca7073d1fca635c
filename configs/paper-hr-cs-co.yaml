# HR-CS-CO as in Nisar & Lampert (2024). docs/methods.md lists the departures.
format_version: 1
method: hr-cs-co
network: unet-hr
init: random
mpp: 0.506
keep: best
budget:
  epochs: 150
patches:
  size: 508
  batch: 128
  per_stain: 15000
views:
  least_crop: 0.2
  blur: 2.0
  stain_factor: 0.25
  stain_bias: 0.05
  distortion: 0.0
  shuffle: 0.0
head:
  hidden: 4096
  output: 256
cross_stain:
  share: 0.6667  # 100 epochs
  batch: 32
contrastive_weight: 0.05
optimizer:
  name: adam
  learning_rate: 1.0e-3
  weight_decay: 1.0e-6
  warmup: 0.0
  decay: plateau
