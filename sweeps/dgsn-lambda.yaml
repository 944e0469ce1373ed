title: "Paper B, figure 5: the weight of the generative cost"
scale: paper

fixed:
  model: dgsn
  model.validate_every: 5

grids:
  - &schedules
    data: [mnist-basic, mnist-rot]
    model.lambda_schedule: [annealed, static]
    model.lambda_end: [0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99]
  - {<<: *schedules, data: mnist-back-image, model.visible: clamped}

figures:
  figure5:
    number: Figure 5
    title: Error with λ held at a value, or annealed from 1 to it
    note: >-
      No published curve is drawn: the paper gives these errors only in its plot,
      and we have not read them off.
    x: model.lambda_end
    lines: model.lambda_schedule
    measures: [test_error, valid_error, train_error]
