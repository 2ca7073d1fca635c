# python benchmarks/stain_manifests.py DATA_FOLDER DIR
# glomkeras study benchmarks/stains.yaml --dataset DIR/stains.csv --out DIR/study
format_version: 1
dataset: stains.csv
translators:
  masson: {source: PAS, target: Masson, steps: 800}
  silver: {source: PAS, target: PASM, steps: 800}
methods:
  plain:
    train: {config: supervised, init: imagenet, minutes: 3}
  udagan:
    udagan: true
    train: {config: supervised, init: imagenet, steps: 1000}
  augmented:
    train: &augmented {config: all-stains, init: imagenet, steps: 1000}
  augmented+udagan:
    udagan: true
    train: *augmented
  simclr+plain:
    pretrain: &pooled {method: simclr, init: imagenet, steps: 400}
    train: {config: supervised, steps: 1000}
  simclr+udagan:
    udagan: true
    pretrain: *pooled
    train: {config: supervised, steps: 1000}
  simclr+augmented:
    pretrain: *pooled
    train: {config: all-stains, steps: 1000}
  masson-from-simclr:  # the paper's single-stain case: a few outlines in the target stain itself
    dataset: biopsies.csv
    pretrain: *pooled
    train: {config: supervised, stain: Masson, steps: 300}
  masson-from-shipped:
    dataset: biopsies.csv
    train: {config: supervised, stain: Masson, steps: 300}
  silver-from-simclr:
    dataset: biopsies.csv
    pretrain: *pooled
    train: {config: supervised, stain: PASM, steps: 300}
  silver-from-shipped:
    dataset: biopsies.csv
    train: {config: supervised, stain: PASM, steps: 300}
grids:
  - {methods: [plain], labels: [30], seeds: [0, 1, 2], mds1: [false, true]}
  - {methods: [augmented, augmented+udagan, udagan], labels: [30], seeds: [0, 1, 2]}
  - {methods: [augmented], labels: [30], seeds: [0, 1, 2], mds1: [true]}
  - {methods: [plain], labels: [100%], mds1: [false, true]}
  - {methods: [augmented, udagan], labels: [100%]}
  - methods: [masson-from-shipped, silver-from-shipped, masson-from-simclr, silver-from-simclr]
    labels: [10]
  - {methods: [simclr+plain], labels: [30], seeds: [0, 1, 2], mds1: [false, true]}
  - {methods: [simclr+augmented, simclr+udagan], labels: [30], seeds: [0, 1, 2]}
