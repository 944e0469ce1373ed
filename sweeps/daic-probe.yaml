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
  # Codes grow sparse, and so less correlated, at rates just short of those that kill units. Only small batches
  # allow such rates. Figure 6 leaves these out, since the other three modules do not get them.
  - &sparse
    data: mnist-rot
    model.module: [da, daic]
    model.width: [500, 750, 1000, 1500, 2000]
    model.batch_size: 4
    model.pretrain_epochs: 15
    model.pretrain_lr: [0.02, 0.03, 0.05, 0.07, 0.1]
  - {<<: *sparse, data: ocr-letters, model.width: [250, 500, 750, 1000], model.pretrain_epochs: 5}

figures:
  figure6:
    number: Figure 6
    title: Test error of a linear classifier on the codes
    x: model.width
    where: {model.batch_size: {above: 4}}
    published: larochelle2009, figure 6
  figure7:
    number: Figure 7
    title: Mean absolute correlation between code units
    x: model.width
    where: {model.module: [da, daic]}
    measures: [test_correlation]
    select: valid_correlation
    published: larochelle2009, figure 7
