# glomkeras study benchmarks/label_efficiency.yaml --dataset HUBMAP.csv --out DIR
format_version: 1
dataset: hubmap.csv
methods:
  scratch:
    train: {config: supervised, init: random, minutes: 3}
  scratch-hr:  # the layers of hr-cs-co
    train: {config: supervised, init: random, minutes: 3, settings: [network=compact-hr]}
  scratch-18-minutes:
    train: {config: supervised, init: random, minutes: 18}
  imagenet:
    train: {config: supervised, init: imagenet, minutes: 3}
  simclr:
    pretrain: {method: simclr, init: random, minutes: 15}
    train: {config: supervised, minutes: 3}
  byol:
    pretrain: {method: byol, init: random, minutes: 15}
    train: {config: supervised, minutes: 3}
  hr-cs-co:
    pretrain: {method: hr-cs-co, init: random, minutes: 15}
    train: {config: supervised, minutes: 3}
  default:
    train: {init: imagenet, minutes: 15}
grids:
  - {methods: [default, scratch, imagenet, simclr, byol, hr-cs-co], labels: [6, 30], seeds: [0, 1, 2]}
  - {methods: [default, scratch, imagenet, simclr, byol, hr-cs-co], labels: [100%]}
  - {methods: [scratch-hr], labels: [6], seeds: [0, 1, 2]}
  - {methods: [scratch-18-minutes], labels: [6]}
  - {methods: [imagenet, simclr, byol, hr-cs-co], labels: [30], frozen: [true]}
  - {methods: [imagenet, simclr, byol, hr-cs-co], labels: [30], validated: [true]}
