title: Every table and figure of both papers, with narrow networks and short schedules
scale: reduced

include: [papers]

changes:
  - set: {data.source: rebuilt, model.preset: paper}

  - where: {model: [svm-rbf, svm-poly]}
    set: {data.train_rows: 3000, model.C: [1, 10], model.degree: [2, 5]}

  # Stacks
  - where: {model: [sda, sdaic, dbn, saa, mlp]}
    set:
      model.width: 256
      model.pretrain_lr: 0.002
      model.finetune_batch_size: null
      model.lr: [0.01, 0.025]
      model.epochs: 20
      model.patience: 30
  - where: {model: [sda, sdaic, dbn, saa]}
    set: {model.pretrain_epochs: 15}
  - where: {model: [sda, sdaic, dbn], data: ocr-letters}
    set: {model.alpha: 0.25, model.pretrain_epochs: 5, model.epochs: 8}
  - where: {model: dbn, data: mnist-back-rand}  # the faster rate collapses three layers
    set: {model.pretrain_lr: [0.0003, 0.002]}
  - where: {model.global_epochs: [4, 15]}
    set: {model.global_epochs: 2}
  - where: {sweep: [dgsn-table1, dgsn-mnist]}
    set: {seed: [0, 1]}

  # Single greedy modules
  - where: {sweep: daic-probe}
    set:
      model.width: [64, 128, 256]
      model.iterations: 10
      model.batch_size: 50
      model.pretrain_lr: [0.002, 0.008]
      model.pretrain_epochs: 15
  - where: {sweep: daic-probe, data: ocr-letters}
    set: {model.pretrain_epochs: 5}
  - where: {sweep: daic-filters}
    set: {model.width: 500, model.batch_size: 32}

  # The dGSN: with few epochs it needs larger initial weights and a higher rate.
  - where: {model: dgsn}
    set:
      model.width: 128
      model.init_scale: 0.03
      model.lr: 0.2
      model.lr_decay: 0.95
      model.lambda_end: 0.01
      model.epochs: 25
  - where: {sweep: dgsn-lambda}
    set: {model.lambda_end: [0.01, 0.1, 0.5, 0.9]}
  - where: {sweep: dgsn-walkback}
    set: {model.walkbacks: [6, 8, 10]}
  - where: {sweep: dgsn-noise}
    set: {model.sigma: [0, 0.1, 0.2, 0.3]}
  - where: {sweep: dgsn-size}
    set: {model.width: [64, 128], model.lr: [0.05, 0.2]}  # shallow networks collapse at the higher rate
  - where: {sweep: dgsn-mnist}
    set: {model.epochs: 12}

  # A tenth of the other sets' rows, so more epochs.
  - where: {data: rectangles, model: [dbn, saa, mlp, dgsn]}
    set: {model.epochs: 80, model.lr_decay: 0.99}
