# Logistic regression on standardised features.
defaults:
  - base/baseline
  - _self_

name: logistic
method: logistic
