# denoiselab sweep custom data.path=FILE
# `auto` is the value that suits the file's size (docs/defaults.md), and auto*2 is twice that.
title: Every family on your data

fixed:
  data: file
  seed: folds  # one for each fold of a small table
  model.preset: paper  # for the settings that are not named here
  model.width: auto
  model.batch_size: auto
  model.epochs: auto
  model.validate_every: auto
  model.patience: auto
  model.init_gain: auto

grids:
  - model: majority
  - model: logistic
    model.C: [0.1, 1, 10]
  - model: boosting
    model.leaves: [4, 31]
  - model: svm-rbf
    data.train_rows: auto
    model.gamma: [auto*0.03, auto*0.1, auto*0.3, auto, auto*3, auto*10]
    model.C: [1, 10, 100, 1000]
  - model: svm-poly
    data.train_rows: auto
    model.degree: [2, 3]
    model.gamma: auto*0.2
    model.C: [0.1, 1, 10, 100]
  - model: mlp
    model.lr: [auto*0.3, auto, auto*2]
  - model: [dbn, saa, sda, sdaic]
    model.depth: 2
    model.pretrain_epochs: auto
    model.pretrain_lr: [auto*0.5, auto*2]
    model.lr: [auto*0.3, auto, auto*2]
  - model: dgsn
    model.visible: [clamped, fed-back]
    model.init_scale: auto
    model.sigma: [auto, auto*2]
    model.class_sigma: auto
    model.class_gradient: straight-through
    model.lr: [auto*0.5, auto]
    model.lr_decay: auto

tables:
  comparison:
    title: Error of each family, with the settings that did best on the validation rows
    rows: [network]
    columns: [data]
    measures: [test_error, valid_error]
    note: >-
      `denoiselab predict best FILE` applies the setting that did best on validation data, or the best baseline
      if that is within a standard error of it. On a small file, the seeds are folds, and differences within the intervals are chance.

figures:
  filters:
    title: First-layer filters of the selected trials
    pictures: [filters]
    panels: [data, network]
