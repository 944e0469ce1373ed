# Each seed draws other labels from MNIST's 50,000 training images. The rest are the unlabelled rows.
title: Learning from few labels

fixed:
  data: mnist
  data.labelled_rows: [100, 600, 3000]
  data.valid_rows: 100  # their labels count too: they choose the epoch, and the SVM's gamma
  seed: [0, 1, 2]

grids:
  - model: svm-rbf
    data.unlabelled: ignore
    model.gamma: [0.01, 0.02, 0.04]
  - &stack
    model: sda
    model.depth: 2
    model.width: 512
    model.alpha: 0.5
    model.pretrain_lr: 0.002
    model.pretrain_epochs: 8
    model.batch_size: 100
    model.epochs: 60
  - {<<: *stack, data.unlabelled: ignore, model.pretrain_epochs: 30}
  - &dgsn
    model: dgsn-plus
    model.width: 256
    model.walkbacks: 3
    model.visible: clamped
    model.corruption_level: 0.6
    model.sigma: 0.2
    model.lambda_schedule: static
    model.lambda_end: 0.3
    model.class_weight: 0.3
    model.lr: 0.4
    model.lr_decay: auto
    model.batch_size: 100
    model.epochs: 12
  - {<<: *dgsn, data.unlabelled: ignore, model.epochs: auto}

tables:
  errors:
    title: Test error by the number of labels, when the unlabelled rows are used and when they are ignored
    rows: [network, data.unlabelled]
    columns: [data.labelled_rows]
    note: Means over three draws of the labels. Validation has 100 more.

figures:
  labels:
    title: Test error against the number of labels, with the unlabelled rows used or ignored
    x: data.labelled_rows
    lines: [network, data.unlabelled]
