# @package model
# scikit-learn's defaults.
preset: auto  # no setting here follows the data
family: baseline
method: ???
C: 1.0      # logistic: the inverse of the L2 penalty
lr: 0.1     # boosting: each tree's share,
trees: 100  # the most trees for each class,
leaves: 31  # and the most leaves of a tree
