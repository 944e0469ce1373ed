# Always the commonest class of the training rows.
defaults:
  - base/baseline
  - _self_

name: majority
method: majority
