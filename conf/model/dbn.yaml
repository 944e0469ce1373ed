# DBN: stacked restricted Boltzmann machines.
defaults:
  - base/stack
  - _self_

name: dbn
module: rbm
