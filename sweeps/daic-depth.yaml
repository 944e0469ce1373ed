title: "Paper A: SDAIC with one, two and three layers"
scale: paper

grids:
  - data: mnist-rot
    model: sdaic
    model.depth: [1, 2, 3]
    model.width: 1000
    model.alpha: [0.1, 0.25]
    model.pretrain_epochs: [50, 150]
    model.pretrain_lr: [0.00025, 0.0005, 0.001]
    model.finetune_batch_size: 10
    model.lr: [0.05, 0.1, 0.15]
    model.epochs: 60
    model.patience: 60  # high rates start slowly and end best

tables:
  depth:
    number: Depth series
    title: Test error against depth
    published: larochelle2009, depth
