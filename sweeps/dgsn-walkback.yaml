title: "Paper B, figure 6: the number of walkbacks"
scale: paper

fixed:
  model: dgsn
  model.validate_every: 5

grids:
  - &walkbacks
    data: [mnist-basic, mnist-rot]
    model.walkbacks: [6, 7, 8, 9, 10]
  - {<<: *walkbacks, data: mnist-back-image, model.visible: clamped}

figures:
  figure6:
    number: Figure 6
    title: Error against the number of walkbacks
    note: >-
      No published curve is drawn: the paper gives these errors only in its plot,
      and we have not read them off.
    x: model.walkbacks
    measures: [test_error, valid_error, train_error]
  reconstructions:
    number: Reconstructions
    title: Inputs, then their reconstruction after each walkback
    pictures: [walkback]
