# For stains that have no labels. docs/stains.md says when `train` chooses it.
format_version: 1
network: compact-grey
patches:
  scar_share: 0.25
geometry:
  zoom: [0.45, 1.5]
colour:
  random_dyes: 0.5
  reweighing: 0.35
  exposure: 0.4
self_training:
  share: 0
