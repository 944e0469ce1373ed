# The dGSN with changes of our own. docs/beyond.md describes them, and the runs behind these values.
defaults:
  - dgsn
  - _self_

name: dgsn-plus
variant: dgsn-plus
width: 1000 or auto
centred: true                     # layer 1 sees the input less its training mean
corruption: gaussian              # of what layer 1 sees, in training: gaussian, mask or none
corruption_level: 0.3 or auto     # the noise's standard deviation, or the masked share
sigma: 0.2 or auto
laterals: true or auto            # paper A's weights V among the units of each hidden layer
class_layer: softmax              # softmax, with cross-entropy; rectifier, with the paper's squared error
generative_weight: 10.0
class_weight: 0.1 or auto         # a rectifier's squared error needs about 30 times as much
pseudo_label_weight: 0.0 or auto  # of the class cost on unlabelled rows whose prediction is sure
lambda_end: 0.0066 or auto
clip: 0.5 or auto                 # the greatest length of a gradient; 0 for no limit
averaging: 0.1                    # the share of the epochs so far over which the weights are averaged; 0 for none
lr_decay: 0.995 or auto
validate_every: 10 or auto
