title: Readings that the papers leave open
scale: paper

grids:
  - &dgsn
    data: [mnist-rot, rectangles]
    model: dgsn
    model.unit: [one-path, two-path]
    model.class_sigma: [0, 0.1]
    model.validate_every: 5
  - {<<: *dgsn, data: mnist-back-rand, model.visible: clamped}

  - data: mnist-rot
    model: sdaic
    model.decoder_bias: [copy, zero]
    model.batch_size: [10, 50]
    model.pretrain_epochs: 150
    model.pretrain_lr: 0.0005
    model.lr: 0.025

tables:
  dgsn:
    number: Unit and class noise
    title: Validation error of the dGSN, by its unit and the noise in its class layer
    where: {model: dgsn}
    columns: [model.unit, model.class_sigma]
    measures: valid_error
  sdaic:
    number: Decoder bias and batch
    title: Validation error of SDAIC-3, by its decoder bias and batch size
    where: {model: sdaic}
    columns: [model.decoder_bias, model.batch_size]
    measures: valid_error
