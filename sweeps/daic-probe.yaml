title: "Paper A, figures 6 and 7: the codes of five greedy modules"
scale: paper

fixed:
  model: probe
  model.alpha: 0.25

grids:
  - data: mnist-rot
    model.module: [rbm, srbm, da, da-settling, daic]
    model.iterations: [10, 30]
    model.width: [500, 750, 1000, 1500, 2000]
    model.pretrain_epochs: [15, 50]
    model.pretrain_lr: [0.0003, 0.001, 0.003, 0.01]
  - data: ocr-letters
    model.module: [rbm, srbm, da, da-settling, daic]
    model.iterations: [10, 30]
    model.width: [250, 500, 750, 1000]
    model.pretrain_epochs: [5, 15]
    model.pretrain_lr: [0.0003, 0.001, 0.003, 0.01]

figures:
  figure6:
    number: Figure 6
    title: Test error of a linear classifier on the codes
    x: model.width
    published: larochelle2009, figure 6
  figure7:
    number: Figure 7
    title: Mean absolute correlation between code units
    x: model.width
    where: {model.module: [da, daic]}
    measures: [test_correlation]
    select: valid_correlation
    published: larochelle2009, figure 7
