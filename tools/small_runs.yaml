# The runs of `make same-results`. They state every setting, so that other defaults change none of them.
each_greedy_module:
  probe: &greedy
    family: probe
    width: 9
    batch_size: 32
    pretrain_lr: 0.02
    pretrain_epochs: 2
    alpha: 0.25
    masking: exact
    l1: 0.0
    iterations: 3
    init_gain: 4.0
  stack: &stack
    <<: *greedy
    family: stack
    depth: 2
    decoder_bias: copy
    global_epochs: 0
    global_lr: 0.01
    lr: 0.03
    epochs: 3
    patience: 30
    validate_every: 1

once:
  sda, global: {<<: *stack, module: da, global_epochs: 1, decoder_bias: zero}
  sda, small batches: {<<: *stack, module: da, finetune_batch_size: 4}
  sdaic, held updates: {<<: *stack, module: daic, depth: 1, width: 512, pretrain_epochs: 0, batch_size: 8, lr: 0.001}
  sda, stopped early: {<<: *stack, module: da, lr: 0.3, epochs: 8, patience: 1}
  sda, members that stop apart: {<<: *stack, module: da, lr: 0.3, epochs: 8, patience: 1, seeds: [5, 6, 7]}
  sdaic in bf16: {<<: *stack, module: daic, precision: bf16}
  sdaic, L1: {<<: *stack, module: daic, l1: 0.002, masking: independent}
  sda, mean bias: {<<: *stack, module: da, input_bias: mean}
  sda, few labels: {<<: *stack, module: da, global_epochs: 1, labelled_rows: 20}  # a setting of the data

  dgsn: &dgsn
    family: dgsn
    variant: dgsn
    width: 9
    depth: 3
    walkbacks: 5
    sigma: 0.1
    class_sigma: 0.0
    visible: fed-back
    unit: one-path
    init_scale: 0.2
    lambda_schedule: annealed
    lambda_end: 0.1
    lr: 0.1
    lr_decay: 0.9
    momentum: 0.9
    batch_size: 32
    epochs: 3
    validate_every: 1
  dgsn, clamped: {<<: *dgsn, visible: clamped, depth: 2, class_sigma: 0.1, validate_every: 2}
  dgsn in bf16: {<<: *dgsn, lr: 0.3, precision: bf16}
  dgsn, two paths: {<<: *dgsn, unit: two-path, lambda_schedule: static}
  dgsn, straight-through: {<<: *dgsn, class_gradient: straight-through}
  dgsn, few labels: {<<: *dgsn, labelled_rows: 20}

  dgsn-plus: &plus
    <<: *dgsn
    variant: dgsn-plus
    class_layer: softmax
    centred: true
    corruption: gaussian
    corruption_level: 0.3
    generative_weight: 10.0
    class_weight: 0.2
    clip: 0.1
    averaging: 0.5
  dgsn-plus in bf16: {<<: *plus, precision: bf16}
  dgsn-plus, laterals: {<<: *plus, laterals: true}
  dgsn-plus, masked: {<<: *plus, corruption: mask, class_layer: rectifier, visible: clamped}
  dgsn-plus, few labels: {<<: *plus, pseudo_label_weight: 1.0, labelled_rows: 20, init_scale: 0.6}

  svm-rbf: &svm {family: svm, kernel: rbf, C: 3.0, gamma: 0.1, degree: 3, coef0: 1.0, refit: false}
  svm-poly, refitted: {<<: *svm, kernel: poly, refit: true}
  logistic: &baseline {family: baseline, method: logistic, C: 1.0, lr: 0.1, trees: 3, leaves: 4}
  boosting: {<<: *baseline, method: boosting}
  majority: {<<: *baseline, method: majority}
