# Jigsaw on the compact encoder, in minutes on a CPU. docs/pretraining.md explains each key.
format_version: 1
method: jigsaw
network: compact
init: imagenet
mpp: 4.0
keep: last
budget:
  minutes: 10
patches:
  size: 96
  batch: 32
  per_stain: 4000
hidden: 512
permutations: 100
tile_share: 0.85
optimizer:
  name: adam
  learning_rate: 1.0e-3
  weight_decay: 0.05
  warmup: 0.05
  decay: cosine
