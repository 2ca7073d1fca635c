# Table 1 of Kupferschmidt et al. (2021), at a small and equal budget: about an hour.
# glomkeras study benchmarks/sources.yaml --dataset DATA_FOLDER/patches/pcam --out DIR
# For the paper's own, use the configs paper-jigsaw, paper-rotation and paper-classifier, with no
# steps or settings.
format_version: 1
dataset: pcam
methods:
  imagenet:
    train: &train {steps: 150, settings: [patches.size=64]}
  random:
    train: {<<: *train, init: random}
  jigsaw-pcam:
    source: pcam-unlabelled
    pretrain: &jigsaw
      method: jigsaw
      init: random
      steps: 400
      settings: [network=compact-fixed, patches.size=64]
    train: *train
  jigsaw-colon: {source: colon, pretrain: *jigsaw, train: *train}
  jigsaw-tinyimagenet: {source: tinyimagenet, pretrain: *jigsaw, train: *train}
  jigsaw-textures: {source: textures, pretrain: *jigsaw, train: *train}
  rotation-pcam:
    source: pcam-unlabelled
    pretrain: &rotation {<<: *jigsaw, method: rotation}
    train: *train
  rotation-colon: {source: colon, pretrain: *rotation, train: *train}
  rotation-tinyimagenet: {source: tinyimagenet, pretrain: *rotation, train: *train}
  rotation-textures: {source: textures, pretrain: *rotation, train: *train}
grids:
  - {labels: [100, 1000], seeds: [0, 1, 2]}
