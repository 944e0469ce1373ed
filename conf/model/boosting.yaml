# Histogram gradient boosting.
defaults:
  - base/baseline
  - _self_

name: boosting
method: boosting
