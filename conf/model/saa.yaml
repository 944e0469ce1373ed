# SAA: stacked autoassociators, which see clean inputs.
defaults:
  - base/stack
  - _self_

name: saa
module: da
alpha: 0.0
