# @package model
# One greedy module of paper A. Rates are per example: the cost is summed over the batch.
module: ???          # da, daic, da-settling, rbm, srbm, or the dotted name of your own class
width: 1000
batch_size: 50       # the authors update after each example
pretrain_lr: 0.001
pretrain_epochs: 30  # for each layer
alpha: 0.25          # the share of inputs set to 0; RBMs ignore it
masking: exact       # exact: round(alpha n) inputs; independent: each with probability alpha
l1: 0.0              # L1 decay of W and V during pre-training
iterations: 10       # how long the codes of da-settling and srbm settle
init_gain: 1.0       # W and V start uniform in ±init_gain / sqrt(larger dimension)
