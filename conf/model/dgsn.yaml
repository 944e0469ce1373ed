# The discriminative generative stochastic network, with the settings of paper B.
# `X or auto` is X on the papers' data at widths 1000 to 3000, and elsewhere follows the data (docs/defaults.md).
preset: auto               # paper: X everywhere
name: dgsn
family: dgsn
variant: dgsn              # or the dotted name of your own subclass
width: 2000 or auto
depth: 3                   # the top layer has one unit per class: 784-N-N-10
walkbacks: ${denoiselab.times:2,${.depth}}  # K
sigma: 0.1 or auto         # standard deviation of the noise before and after each hidden rectifier
class_sigma: 0.0 or auto   # the same for the class layer
class_gradient: rectified or auto  # straight-through: a class unit learns even while it is off
visible: fed-back or auto  # what the next walkback sees. fed-back: the reconstruction; clamped: the input
unit: one-path             # one-path: one rectifier for the inputs from below and above; two-path: one each
init_scale: 0.01 or auto   # standard deviation of the initial weights
lambda_schedule: annealed  # annealed: from 1 to lambda_end at the last epoch; static: lambda_end throughout
lambda_end: 0.0066         # 0.99 ^ 500
lr: 0.1 or auto
lr_decay: 0.99 or auto     # for each epoch
momentum: 0.9
batch_size: 100 or auto
epochs: 500 or auto
validate_every: 1 or auto  # epochs; the last one is always validated
