# @package model
defaults:
  - greedy
  - _self_

family: stack
depth: 3
decoder_bias: copy         # copy: c starts at the bias b of the layer below; zero: at 0
global_epochs: 0           # of unsupervised fine-tuning of the whole stack, before the supervised one
global_lr: 0.0001
finetune_batch_size: null  # of supervised fine-tuning; null: batch_size. Smaller batches allow higher rates
lr: 0.01 or auto           # of supervised fine-tuning
epochs: 100 or auto        # at most
patience: 30 or auto       # epochs without a better validation result before a trial stops
validate_every: 1 or auto  # epochs; the last one is always validated
