title: All four model families on two small data sets

fixed:
  data.source: rebuilt
  model.preset: paper
  model.width: [64, 128]
  seed: [0, 1]

grids:
  - &stacks
    data: digits
    model: [sda, sdaic, dbn]
    model.depth: 2
    model.alpha: [0.1, 0.25]
    model.batch_size: 20
    model.pretrain_lr: 0.015
    model.pretrain_epochs: 40
    model.lr: 0.05
    model.epochs: 60
  - <<: *stacks
    data: rectangles
    model.batch_size: 40
    model.pretrain_lr: 0.003
    model.lr: 0.02
    model.epochs: 40

  - &dgsn
    data: digits
    model: dgsn
    model.sigma: [0.05, 0.1]
    model.init_scale: 0.03
    model.lambda_end: 0.01
    model.lr: 0.15
    model.epochs: 120
    model.validate_every: 2
  - <<: *dgsn
    data: rectangles
    model.width: 128
    model.lr: 0.25
    model.epochs: 60
