# HR-CS-CO on the compact encoder, in minutes on a CPU. docs/pretraining.md explains each key.
format_version: 1
method: hr-cs-co
network: compact-hr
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
  stain_factor: 0.25
  stain_bias: 0.05
  blur: 1.0
  distortion: 0.0
  shuffle: 0.0
head:
  hidden: 1024
  output: 128
cross_stain:
  share: 0.3
  batch: 16
contrastive_weight: 0.05
optimizer:
  name: adam
  learning_rate: 1.0e-3
  weight_decay: 0.05
  warmup: 0.05
  decay: cosine
