title: "Beyond the papers: dGSN-plus on all nine sets"
scale: paper

fixed:
  model: dgsn-plus
  model.width: [1000, 2000]
  model.laterals: true
  model.class_layer: rectifier
  model.class_weight: 3
  model.sigma: 0.2
  model.lambda_end: 0.0066
  model.lr: 0.1
  model.clip: 0.5
  model.epochs: 500
  model.validate_every: 10
  seed: [0, 1, 2]

grids:
  - &plain
    data: [mnist-basic, mnist-rot]
    model.corruption_level: [0.3, 0.45]
  - {<<: *plain, model.laterals: false}
  - &long {<<: *plain, data: mnist, model.epochs: 250, model.lr_decay: 0.99}
  - {<<: *plain, data: rectangles, model.generative_weight: [10, 100]}
  - &backgrounds
    data: [mnist-back-rand, mnist-back-image, mnist-rot-back-image, rectangles-image]
    model.visible: [fed-back, clamped]
    model.corruption: mask
    model.corruption_level: [0.25, 0.5]
    model.generative_weight: [10, 30]
  - <<: [&softmax {model.class_layer: softmax, model.class_weight: 0.1}, *long]
    data: ocr-letters  # a rectified class layer loses some of the 26 classes
    model.corruption_level: [0.15, 0.25]
  - {<<: [*softmax, *backgrounds]}
  - {<<: [*softmax, *plain]}

tables:
  beyond:
    number: All sets
    title: Test error of dGSN-plus, beside published results
    rows: network
    columns: data
    published:
      - zoehrer2014, table 1
      - zoehrer2014, table 2
      - larochelle2009, table 1
      - vincent2010, other
      - sohn2013, other
      - pezeshki2016, other
      - kamyshanska2013, other
      - salakhutdinov2010, other
    quote: [dGSN-3, SDAIC-3, SDAE-3, PGBM+DN-1, Ladder network (AMLP), Gated softmax, AES, DBM]
  laterals:
    number: Lateral weights
    title: Errors of dGSN-plus with and without lateral weights
    where: {data: [mnist-basic, mnist-rot]}
    rows: data
    columns: model.laterals
    measures: [valid_error, test_error]

figures:
  reconstructions:
    number: Reconstructions
    title: Inputs, then their reconstruction after each walkback
    pictures: [walkback]
