# One greedy module under a linear least-squares read-out.
defaults:
  - base/greedy
  - _self_

name: probe
family: probe
module: daic
