# NNet: one hidden layer and no pre-training.
defaults:
  - base/stack
  - _self_

name: mlp
module: da
depth: 1
pretrain_epochs: 0
