# The discriminative generative stochastic network, with the settings of paper B.
name: dgsn
family: dgsn
variant: dgsn              # or the dotted name of your own subclass
width: 2000
depth: 3                   # the top layer has one unit per class: 784-N-N-10
walkbacks: ${denoiselab.times:2,${.depth}}  # K
sigma: 0.1                 # standard deviation of the noise before and after each hidden rectifier
class_sigma: 0.0           # the same for the class layer
visible: fed-back          # what the next sweep sees. fed-back: the reconstruction; clamped: the input
unit: one-path             # one-path: one rectifier for the inputs from below and above; two-path: one each
init_scale: 0.01           # narrow networks need more: about 0.04 at width 256
lambda_schedule: annealed  # annealed: from 1 to lambda_end at the last epoch; static: lambda_end throughout
lambda_end: 0.0066         # 0.99 ^ 500
lr: 0.1
lr_decay: 0.99             # for each epoch
momentum: 0.9
batch_size: 100
epochs: 500
validate_every: 1          # epochs; the last one is always validated
