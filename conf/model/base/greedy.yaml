# @package model
# One greedy module of paper A. Rates are per example: the cost is summed over the batch.
# `X or auto` is X on the papers' data from width 250, and elsewhere follows the data (docs/defaults.md).
preset: auto                 # paper: X everywhere
module: ???                  # da, daic, da-settling, rbm, srbm, or the dotted name of your own class
width: 1000 or auto
batch_size: 50 or auto       # the authors update after each example
pretrain_lr: 0.001 or auto
pretrain_epochs: 30 or auto  # for each layer
alpha: 0.25 or auto          # the share of inputs set to 0; RBMs ignore it
masking: exact               # exact: round(alpha n) inputs; independent: each with probability alpha
l1: 0.0                      # L1 decay of W and V during pre-training
iterations: 10               # how long the codes of da-settling and srbm settle
init_gain: 1.0 or auto       # W and V start uniform in ±init_gain / sqrt(larger dimension)
input_bias: zero or auto     # where the first layer's c starts. mean: at the log-odds of the mean input
