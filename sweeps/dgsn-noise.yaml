title: "Paper B, figure 7: noise"
scale: paper

fixed:
  model: dgsn
  model.validate_every: 5

grids:
  - &noise
    data: [mnist-basic, mnist-rot]
    model.sigma: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
  - {<<: *noise, data: mnist-back-image, model.visible: clamped}

figures:
  figure7:
    number: Figure 7
    title: Error against the noise in the hidden layers
    note: >-
      No published curve is drawn: the paper gives these errors only in its plot,
      and we have not read them off.
    x: model.sigma
    measures: [test_error, valid_error, train_error]
